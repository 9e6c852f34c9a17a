import numpy as np
import pytest

from cxr_jax.data.examples import Example
from cxr_jax.evaluation.alarms import alarms_of
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.scoring import score
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import task_for
from cxr_jax.tasks.calibration import VALIDATION, Calibration, HeldOut

TWO = task_for(["Normal", "TB"])
THREE = task_for(["Covid", "Normal", "TB"])
FINDINGS = task_for([], ["Edema", "Mass"])
CLEAN = {"findings": [], "probes": {"border": {"alarm": False}, "metadata": {"alarm": False}}}


def site(task, count, seed, skill=2.5, shift=0.0):
    """Targets and logits. `shift` lowers the last class's logit, as another scanner might."""
    rng = np.random.default_rng(seed)
    classes = len(task.classes)
    targets = np.arange(count) % classes if task.exclusive else rng.integers(0, 2, (count, classes))
    logits = rng.standard_normal((count, classes)) + skill * task.membership(targets)
    logits[:, -1] -= shift
    return targets, logits


def fitted(task, count=150, seed=0, **report):
    targets, logits = site(task, count, [seed, 1])
    held_out = HeldOut(logits, targets, np.arange(count), VALIDATION)
    return Calibration.fit(task, held_out, ReportSettings(**report))


def scored(task, calibration, seed=0, count=150, **change):
    targets, logits = site(task, count, [seed, 2], **change)
    examples = [Example(str(row), task.label_of(target)) for row, target in enumerate(targets)]
    risks = calibration.risks(task, logits)
    predictions = Predictions(task, examples, risks, calibration.decide(task, risks))
    return score(predictions, None, calibration.decision, ReportSettings())


def alarms(metrics, scored_on="test", audit=CLEAN, **more):
    context = {"scored_on": scored_on, "focus": "whole", "split": {"ready_made": True}}
    found = alarms_of({**metrics, **context, **more}, audit, nameable={"north"})
    return {alarm["kind"]: alarm for alarm in found}


@pytest.mark.parametrize("task", [TWO, THREE, FINDINGS])
def test_a_collapse_shows_for_a_given_split_an_evaluation_and_a_site(task):
    calibration = fitted(task)
    home, away = scored(task, calibration), scored(task, calibration, skill=0.3)
    assert alarms(home) == {}
    assert "no threshold mends" in alarms(away)["collapse"]["advice"]
    for internal in (home, None, {**away, "alarms": [{"kind": "collapse"}]}):
        assert "collapse" in alarms(away, "other data", internal=internal)
    folds = [{**home, "name": "south"}, {**away, "name": "north"}]
    by_site = alarms(home, "cross-validation", by="site", folds=folds)
    assert by_site["collapse"]["title"].endswith("where 'site' is 'north'")
    folds[1]["name"] = "Some Person"
    assert "Person" not in str(alarms(home, "cross-validation", by="site", folds=folds))


def test_a_threshold_that_does_not_travel_points_to_calibrate():
    calibration = fitted(TWO)
    found = alarms(scored(TWO, calibration, shift=12))
    assert "cxr-jax calibrate" in found["collapse"]["advice"]
    assert "'TB' is never predicted, though 75 of 150" in found["one_class"]["evidence"]
    assert "'TB' is always" in alarms(scored(TWO, calibration, shift=-12))["one_class"]["evidence"]


def test_a_class_among_several_is_counted_against_all_images():
    found = alarms(scored(THREE, fitted(THREE), shift=12))
    assert "'TB' is never predicted, though 50 of 150" in found["one_class"]["evidence"]


def test_a_threshold_of_the_users_own_is_no_collapse():
    calibration = fitted(TWO)
    strict = scored(TWO, calibration.at_threshold(TWO, 0.999))
    assert strict["operating_point"]["sensitivity"] < 0.4
    for internal in (scored(TWO, calibration), None):
        assert alarms(strict, "other data", internal=internal) == {}


def test_luck_in_small_sets_is_no_collapse():
    for seed in range(20):
        assert alarms(scored(TWO, fitted(TWO, 30, seed), seed, count=16)) == {}


@pytest.mark.parametrize(
    ("positives", "report", "is_few"),
    [
        (22, {"decision": "sensitivity", "sensitivity": 0.95}, True),
        (60, {"decision": "sensitivity", "sensitivity": 0.95}, False),
        (22, {"decision": "specificity", "specificity": 0.9}, True),
        (9, {}, True),
        (10, {}, False),
        (4, {"decision": "largest"}, False),
    ],
)
def test_the_patients_that_a_threshold_needs_depend_on_its_aim(positives, report, is_few):
    found = alarms(scored(TWO, fitted(TWO, 2 * positives, **report)), split={"ready_made": False})
    assert ("few_positives" in found) == is_few
    if is_few:
        assert f"rests on {positives} patients" in found["few_positives"]["evidence"]


@pytest.mark.parametrize(
    ("maps", "share", "is_raised"), [(40, 0.305, True), (40, 0.45, False), (3, 0.1, False)]
)
def test_heat_must_favour_the_lungs(maps, share, is_raised):
    heat = {"lung_heat": {"n": maps, "score": share, "chance": 0.3}}
    found = alarms(scored(TWO, fitted(TWO)), heat_maps=heat)
    assert ("heat_outside_lungs" in found) == is_raised
