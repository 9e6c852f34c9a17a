import numpy as np
import pytest

from cxr_jax import UserError
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import task_for
from cxr_jax.tasks.calibration import Calibration, HeldOut

TASK = task_for(["Normal", "TB"])


def patients(rng, count, prevalence):
    """The logits are those of a model that learnt under class weights, and is too sure."""
    targets = (rng.random(count) < prevalence).astype(np.int32)
    evidence = 3 * (rng.normal(size=count) + 2 * targets - 1)
    return HeldOut(np.outer(evidence, [0, 1]), targets, np.arange(count), "")


def rates(calibration, new):
    called = calibration.decide(TASK, calibration.risks(TASK, new.logits)) == 1
    return {
        "sensitivity": called[new.targets == 1].mean(),
        "specificity": 1 - called[new.targets == 0].mean(),
    }


@pytest.mark.parametrize("rule", ["balanced", "largest"])
def test_risks_follow_the_prevalence_whatever_the_class_weights(rule):
    rng = np.random.default_rng(0)
    calibration = Calibration.fit(TASK, patients(rng, 2000, 0.1), ReportSettings(decision=rule))
    risks = calibration.risks(TASK, patients(rng, 20_000, 0.1).logits)
    assert risks[:, 1].mean() == pytest.approx(0.1, abs=0.015)
    assert calibration.temperature == pytest.approx(1.5, rel=0.15)


@pytest.mark.parametrize("aim", ["sensitivity", "specificity"])
def test_an_aim_is_met_on_average_in_new_patients(aim):
    rng = np.random.default_rng(0)
    report, new = ReportSettings(decision=aim, **{aim: 0.9}), patients(rng, 20_000, 0.5)
    fits = [Calibration.fit(TASK, patients(rng, 50, 0.5), report) for _ in range(200)]
    assert np.mean([rates(fit, new)[aim] for fit in fits]) == pytest.approx(0.9, abs=0.012)


def test_the_balanced_decision_has_the_best_mean_recall_of_a_rare_disease():
    rng = np.random.default_rng(0)
    calibration = Calibration.fit(TASK, patients(rng, 2000, 0.05), ReportSettings())
    best = 0.8413  # both rates, at one deviation from each mean
    reached = rates(calibration, patients(rng, 50_000, 0.5))
    assert np.mean(list(reached.values())) == pytest.approx(best, abs=0.005)


def test_a_threshold_replaces_the_decision_and_keeps_the_risks():
    held_out = patients(np.random.default_rng(0), 200, 0.3)
    stored = Calibration.fit(TASK, held_out, ReportSettings())
    risks, moved = stored.risks(TASK, held_out.logits), stored.at_threshold(TASK, 0.8)
    np.testing.assert_array_equal(moved.risks(TASK, held_out.logits), risks)
    np.testing.assert_array_equal(moved.decide(TASK, risks), risks[:, 1] >= 0.8)
    with pytest.raises(UserError, match="cannot choose among 3 classes"):
        stored.at_threshold(task_for("abc"), 0.8)


def test_an_uncertain_label_moves_no_loss_risk_or_threshold():
    task = task_for([], ["Edema", "Mass"])
    labels = ["Edema", "Mass", "No Finding", "Edema?|Mass"] * 10
    targets = task.targets(labels)
    logits = np.random.default_rng(0).normal(size=targets.shape) + (targets == 1)
    other = np.where(task.known(targets), logits, 50.0)
    np.testing.assert_array_equal(
        task.training_losses(other, targets, 0.0), task.training_losses(logits, targets, 0.0)
    )
    first, second = (
        Calibration.fit(task, HeldOut(each, targets, np.arange(40), ""), ReportSettings())
        for each in (logits, other)
    )
    assert first == second
