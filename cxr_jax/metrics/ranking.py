"""Metrics of how well risks rank the images, whatever the threshold."""

import math

import numpy as np

from cxr_jax.metrics.intervals import (
    TAIL,
    Estimate,
    Measured,
    effective_count,
    exact_binomial,
    independent_images,
    influences,
    mean_of,
    patients_worth,
    share,
    stacked,
)
from cxr_jax.metrics.sample import Cases, Sample

# A rank is worth three decisions where a model is useless, and only one where it either spots a
# disease at once or misses it altogether. This is the cautious guess between them.
_CASES_PER_RANK = 1.5


def tally(cases: Cases) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's place among the distinct risks, highest first, and each place's two counts."""
    distinct, places = np.unique(-cases.risks, return_inverse=True)
    positives = np.bincount(places[cases.present], minlength=len(distinct))
    negatives = np.bincount(places[~cases.present], minlength=len(distinct))
    return places, positives, negatives


def _unbiased_influences(values: np.ndarray, patients: np.ndarray) -> np.ndarray:
    count = len(np.unique(patients))
    return influences(values, patients) * math.sqrt(count / max(count - 1, 1))


def ranked_patients(cases: Cases) -> float:
    """The number of patients that an AUC rests on, which the rarer kind mostly decides."""
    ill, well = cases.patients[cases.present], cases.patients[~cases.present]
    return 1 / (1 / patients_worth(ill) + 1 / patients_worth(well))


def measure_auc(cases: Cases) -> Measured:
    """The AUC of cases of both kinds, with DeLong's variance summed by patient."""
    places, positives, negatives = tally(cases)
    # The share of the other kind that an image is ranked rightly against. A tie counts as half.
    negatives_below = 1 - (negatives.cumsum() - negatives / 2) / negatives.sum()
    positives_above = (positives.cumsum() - positives / 2) / positives.sum()
    of_ill = negatives_below[places[cases.present]]
    of_well = positives_above[places[~cases.present]]
    ill, well = cases.patients[cases.present], cases.patients[~cases.present]
    moves = stacked([_unbiased_influences(of_ill, ill), _unbiased_influences(of_well, well)]).sum(0)
    value = float(of_ill.mean())
    worth = ranked_patients(cases)
    count = effective_count(value, float(moves @ moves), worth, _CASES_PER_RANK * worth)
    return Measured(value, moves, count)


def auc(cases: Cases) -> Estimate:
    return measure_auc(cases).estimate if cases.has_both_kinds else Estimate()


def ranked_columns(sample: Sample) -> list[Cases]:
    """The classes or findings that have an AUC of their own. Two classes share one."""
    columns = [1] if sample.exclusive and sample.classes == 2 else range(sample.classes)
    return [cases for cases in map(sample.cases, columns) if cases.has_both_kinds]


def mean_auc(sample: Sample) -> Estimate:
    parts = [measure_auc(cases) for cases in ranked_columns(sample)]
    return mean_of(parts) if parts else Estimate()


def average_precision(cases: Cases) -> Estimate:
    """The mean of the precision at each positive image's risk."""
    if not cases.has_both_kinds:
        return Estimate()
    places, positives, negatives = tally(cases)
    flagged = (positives + negatives).cumsum()
    precision = positives.cumsum() / flagged
    value = min(float(precision @ positives / positives.sum()), 1.0)

    def from_here_down(terms: np.ndarray) -> np.ndarray:
        return terms[::-1].cumsum()[::-1][places]

    # An image counts in the precision of every positive that it is ranked above or level with.
    as_positive = precision[places] - value + from_here_down(positives * (1 - precision) / flagged)
    as_negative = -from_here_down(positives * precision / flagged)
    by_image = np.where(cases.present, as_positive, as_negative) / positives.sum()
    moves = np.bincount(cases.patients, by_image)
    worth = patients_worth(cases.patients[cases.present])
    return exact_binomial(value, effective_count(value, float(moves @ moves), worth, worth))


def sensitivity_at(cases: Cases, specificity: float) -> Estimate:
    """The best sensitivity of any threshold that keeps this specificity.

    The interval joins two doubts: that of the positives at this threshold, and that of where the
    negatives put the threshold.
    """
    if not cases.has_both_kinds:
        return Estimate()
    ill_risks, well_risks = cases.risks[cases.present], cases.risks[~cases.present]
    ordered = np.concatenate([[-np.inf], np.sort(well_risks), [np.inf]])

    def threshold(share_cleared: float) -> float:
        return ordered[math.ceil(share_cleared * len(well_risks) - 1e-9)]

    found = share(ill_risks > threshold(specificity), cases.patients[cases.present])
    well = cases.patients[~cases.present]
    count = independent_images(well_risks <= threshold(specificity), well)
    # Where the true threshold may lie among the negatives, which may be beyond them all.
    _, lowest, highest = exact_binomial(specificity, count)
    lenient = -np.inf if (1 - specificity) ** count > TAIL else threshold(lowest)
    strict = np.inf if specificity**count > TAIL else threshold(highest)
    below = math.hypot(found.value - found.low, found.value - np.mean(ill_risks > strict))
    above = math.hypot(found.high - found.value, np.mean(ill_risks >= lenient) - found.value)
    return Estimate(found.value, max(found.value - below, 0), min(found.value + above, 1))


def specificity_at(cases: Cases, sensitivity: float) -> Estimate:
    """The best specificity of any threshold that keeps this sensitivity."""
    return sensitivity_at(cases.reversed(), sensitivity)
