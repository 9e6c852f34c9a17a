"""The points of the curves that reports draw, for one disease against the rest."""

from typing import NamedTuple

import numpy as np

from cxr_jax.metrics.intervals import share
from cxr_jax.metrics.ranking import sensitivity_at, tally
from cxr_jax.metrics.sample import Cases

_BAND_POINTS = 51
_MOST_RISK_GROUPS, _FEWEST_RISK_GROUPS, _IMAGES_PER_GROUP = 10, 3, 20


class Roc(NamedTuple):
    """From the origin to (1, 1), with a point for each distinct risk."""

    false_positive_rate: np.ndarray
    sensitivity: np.ndarray
    thresholds: np.ndarray  # the risk from which each point calls the disease


class Band(NamedTuple):
    """The 95% interval of the sensitivity at each false positive rate, one point at a time."""

    false_positive_rate: np.ndarray
    low: np.ndarray
    high: np.ndarray


class PrecisionRecall(NamedTuple):
    recall: np.ndarray
    precision: np.ndarray


class RiskGroups(NamedTuple):
    """Images in groups of about equal size, by rising risk."""

    predicted: np.ndarray  # the mean risk
    observed: np.ndarray  # the share with the disease
    low: np.ndarray
    high: np.ndarray
    n: np.ndarray


class NetBenefit(NamedTuple):
    """True positives for each image, less false ones at the odds of the threshold."""

    thresholds: np.ndarray
    model: np.ndarray
    treat_all: np.ndarray  # treating no one has a net benefit of 0


def roc_curve(cases: Cases) -> Roc:
    """Needs cases of both kinds, as the band and the precision-recall curve do."""
    _, positives, negatives = tally(cases)
    return Roc(
        np.append(0, negatives.cumsum() / negatives.sum()),
        np.append(0, positives.cumsum() / positives.sum()),
        np.append(np.inf, np.unique(cases.risks)[::-1]),
    )


def roc_band(cases: Cases) -> Band:
    rates = np.linspace(0, 1, _BAND_POINTS)
    _, low, high = np.array([sensitivity_at(cases, 1 - rate) for rate in rates]).T
    # A ROC curve never falls, so its bounds are widened until they do not either.
    return Band(rates, np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high))


def precision_recall_curve(cases: Cases) -> PrecisionRecall:
    _, positives, negatives = tally(cases)
    found = positives.cumsum()
    return PrecisionRecall(found / found[-1], found / (found + negatives.cumsum()))


def risk_groups(cases: Cases) -> RiskGroups:
    """Predicted against observed risk. Images with equal risks stay in one group."""
    count = np.clip(len(cases.risks) // _IMAGES_PER_GROUP, _FEWEST_RISK_GROUPS, _MOST_RISK_GROUPS)
    edges = np.quantile(cases.risks, np.arange(1, count) / count)
    groups = np.searchsorted(edges, cases.risks)
    rows = []
    for group in np.unique(groups):
        members = groups == group
        observed = share(cases.present[members], cases.patients[members])
        rows.append((cases.risks[members].mean(), *observed, members.sum()))
    predicted, shares, low, high, sizes = np.array(rows).T
    return RiskGroups(predicted, shares, low, high, sizes.astype(int))


def net_benefit(cases: Cases) -> NetBenefit:
    """Vickers and Elkin's decision curve, at thresholds from 1% to 99%."""
    thresholds = np.arange(1, 100) / 100
    odds = thresholds / (1 - thresholds)

    def flagged(rows: np.ndarray) -> np.ndarray:
        risks = np.sort(cases.risks[rows])
        return (len(risks) - np.searchsorted(risks, thresholds)) / len(cases.risks)

    prevalence = cases.present.mean()
    model = flagged(cases.present) - odds * flagged(~cases.present)
    return NetBenefit(thresholds, model, prevalence - odds * (1 - prevalence))
