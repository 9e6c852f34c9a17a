import numpy as np
import pytest

from cxr_jax.data.examples import Example
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.inference.site_calibration import SiteSample, describe_calibration
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import task_for
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.tasks.decision import Decision

TWO = task_for(["Normal", "TB"])


def sample(task, targets, seed=0, old=None, **report):
    """A site at which the last logit is far too low."""
    old = old or Calibration()
    membership = task.membership(targets)
    logits = np.random.default_rng(seed).standard_normal(membership.shape) + 1.5 * membership
    logits[:, -1] -= 5
    examples = [Example(str(row), task.label_of(target)) for row, target in enumerate(targets)]
    risks = old.risks(task, logits)
    before = Predictions(task, examples, risks, old.decide(task, risks))
    return SiteSample(before, logits, old, ReportSettings(**report))


def test_forty_images_mend_a_threshold_and_the_intervals_hold():
    rest = sample(TWO, np.arange(4000) % 2, seed=99)
    accuracies, holds = [], []
    for seed in range(6):
        site = sample(TWO, np.arange(40) % 2, seed)
        fit = site.fit()
        decisions = fit.calibration.decide(TWO, fit.calibration.risks(TWO, rest.logits))
        accuracies.append(np.mean(decisions == rest.before.targets))
        outlook = site.outlook(fit)["TB"]
        low, high = outlook["expected"]["intervals"]["sensitivity"]
        holds.append(low <= decisions[1::2].mean() <= high)
        assert outlook["before"]["sensitivity"] < 0.2
        assert outlook["enough_positive"] > outlook["patients_positive"] == 20
    assert np.mean(accuracies) > 0.8556 - 0.02  # the best possible is Φ(1.5 / √2)
    assert sum(holds) >= 5


def test_a_class_with_too_few_patients_is_refused():
    with pytest.raises(UserError, match="Normal 36, TB 4"):
        sample(TWO, (np.arange(40) < 4).astype(int)).fit()


def test_a_finding_with_too_few_cases_stays_as_it_was():
    task = task_for([], ["Hernia", "Mass"])
    decision = Decision("balanced", cutoffs={"Hernia": 0.02, "Mass": 0.1})
    old = Calibration([2.0, 2.0], bias=[-3.0, -3.0], decision=decision)
    targets = np.column_stack([np.arange(40) < 2, np.arange(40) % 2]).astype(np.int8)
    site = sample(task, targets, old=old)
    fit = site.fit()
    new = fit.calibration
    assert (new.temperature[0], new.bias[0], new.decision.cutoffs["Hernia"]) == (2, -3, 0.02)
    assert new.decision.cutoffs["Mass"] == pytest.approx(0.5, abs=0.01)
    record = {"data": {"images": 40}, "outlook": site.outlook(fit), "unchanged": ["Hernia"]}
    assert list(record["outlook"]) == ["Mass"]
    assert "as they were: Hernia" in " ".join(describe_calibration(record))
