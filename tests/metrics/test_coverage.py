import pytest

from cxr_jax.evaluation.disease import METRICS
from scripts import coverage


def headline(study, rng):
    sample, _ = study.draw(rng)
    return {name: METRICS[name](sample.cases(1)) for name in ("auc", "sensitivity", "specificity")}


@pytest.mark.parametrize("most_images", [1, 5])
@pytest.mark.parametrize("positives", coverage.POSITIVES)
def test_headline_intervals_cover_the_truth_and_are_not_too_wide(positives, most_images):
    study = coverage.Study(positives, most_images)
    for outcome in coverage.simulate(study, 400, headline, population=100_000).values():
        assert outcome.coverage >= 0.93
        assert positives < 30 or outcome.width <= 4 / 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "measure"),
    [
        ("disease", coverage.every_figure),
        ("classes", coverage.every_figure),
        ("findings", coverage.every_figure),
        ("disease", coverage.every_difference),
    ],
)
def test_every_other_interval_covers_the_truth(task, measure):
    study = coverage.Study(10, 5, negatives=50, task=task)
    outcomes = coverage.simulate(study, 300, measure, population=100_000)
    assert min(outcome.coverage for outcome in outcomes.values()) >= 0.93
