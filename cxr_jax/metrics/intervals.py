"""95% intervals for figures between 0 and 1, where one patient may have several images.

Such a figure is treated as a share of some effective number of independent cases. That number
comes from how far each patient moves the figure, and from a cautious guess where there are too few
errors to tell. The interval is then a binomial one, which keeps its width at 0 and at 1.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

TAIL = 0.025  # on each side of an interval
# Among this many patients, the cautious guess counts for as much as one observed error.
_GUESS_PATIENTS = 3

type Interval = list[float] | None


class Estimate(NamedTuple):
    """A figure and its 95% bounds. Each is NaN where it is undefined."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def interval(self) -> Interval:
        if not all(map(math.isfinite, self)):
            return None
        return [float(self.low), float(self.high)]

    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)


def influences(values: np.ndarray, patients: np.ndarray, length: int = 0) -> np.ndarray:
    """How far each patient, by number, moves the mean of `values`. The squares sum to its variance.

    These are the jackknife's values, so a patient with most of the images cannot hide by pulling
    the mean to themselves.
    """
    sizes = np.bincount(patients, minlength=length)
    count = int(np.count_nonzero(sizes))
    if count < 2:
        return np.zeros(len(sizes))
    residuals = np.bincount(patients, values - values.mean(), length)
    return residuals / (len(values) - sizes) * (count - 1) / count


def patients_worth(patients: np.ndarray) -> float:
    """How many independent cases these images are, if a patient's images all behave alike."""
    return len(patients) ** 2 / float(np.square(np.bincount(patients)).sum())


def effective_count(value: float, variance: float, patients: float, guess: float) -> float:
    """The number of independent cases whose share would vary as much as this figure does.

    A variance that rests on few `patients`, or on few errors among them, gives way to the count
    `guess`. The guess fades as the patients grow in number.
    """
    freedom = max(patients - 1, 0)
    weight = _GUESS_PATIENTS / patients
    return (freedom * value * (1 - value) + weight) / (freedom * variance + weight / guess)


def _beta_bound(successes: float, failures: float, level: float) -> float:
    from scipy.special import betaincinv

    if min(successes, failures) <= 0:
        return float(successes > 0)
    return float(betaincinv(successes, failures, level))


def exact_binomial(value: float, count: float) -> Estimate:
    """Clopper and Pearson's interval for a share of `count` cases, which need not be whole."""
    successes, failures = value * count, (1 - value) * count
    low = _beta_bound(successes, failures + 1, TAIL)
    high = _beta_bound(successes + 1, failures, 1 - TAIL)
    return Estimate(value, low, high)


def smooth_binomial(value: float, count: float) -> Estimate:
    """Jeffreys's interval, for a figure that does not move in whole cases as a share does."""
    successes, failures = value * count + 0.5, (1 - value) * count + 0.5
    low = _beta_bound(successes, failures, TAIL)
    high = _beta_bound(successes, failures, 1 - TAIL)
    return Estimate(value, min(low, value), max(high, value))


def independent_images(successes: np.ndarray, patients: np.ndarray) -> float:
    """How many independent cases these images are worth: all of them, if no patient repeats."""
    from scipy.special import ndtri, stdtrit

    fewest = patients_worth(patients)
    variance = np.square(influences(successes, patients)).sum()
    count = effective_count(successes.mean(), variance, fewest, fewest)
    # Korn and Graubard's allowance for a variance that is itself estimated.
    count *= (ndtri(TAIL) / stdtrit(max(fewest - 1, 1), TAIL)) ** 2
    return min(max(count, fewest), len(successes))


def share(successes: np.ndarray, patients: np.ndarray) -> Estimate:
    """The share of images that are `successes`, with the exact interval if no patient repeats."""
    if not len(successes):
        return Estimate()
    return exact_binomial(float(successes.mean()), independent_images(successes, patients))


def bounded_mean(values: np.ndarray, patients: np.ndarray) -> Estimate:
    """The mean of values between 0 and 1. A few large ones move it as whole cases would."""
    if not len(values):
        return Estimate()
    mean = float(values.mean())
    worth = patients_worth(patients)
    # A sample of a rare disease may lack the one patient with a large value, so one is allowed for.
    variance = np.square(influences(values, patients)).sum() + (0.5 / worth) ** 2
    return exact_binomial(mean, max(effective_count(mean, variance, worth, worth), worth))


def ratio_of(top: Estimate, bottom: Estimate) -> Estimate:
    """The ratio of two shares, with Donner and Zou's interval from theirs. It may be infinite."""
    if math.isnan(top.value + bottom.value) or top.value == bottom.value == 0:
        return Estimate()

    def lower_bound(over: Estimate, under: Estimate) -> float:
        product = over.value * under.value
        over_term = over.low * (2 * over.value - over.low)
        under_term = under.high * (2 * under.value - under.high)
        if not over_term:
            return 0.0
        return over_term / (product + math.sqrt(max(product**2 - over_term * under_term, 0)))

    inverse_low = lower_bound(bottom, top)
    value = top.value / bottom.value if bottom.value else math.inf
    return Estimate(value, lower_bound(top, bottom), 1 / inverse_low if inverse_low else math.inf)


class Measured(NamedTuple):
    """A figure between 0 and 1, with what it takes to average it or compare it with another."""

    value: float
    influences: np.ndarray  # for each patient
    worth: float  # in independent cases

    @property
    def estimate(self) -> Estimate:
        return smooth_binomial(self.value, self.worth)


def stacked(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Influences as (figures, patients). A patient whom a figure never met does not move it."""
    table = np.zeros((len(rows), max(map(len, rows))))
    for padded, row in zip(table, rows, strict=True):
        padded[: len(row)] = row
    return table


def mean_of(parts: Sequence[Measured]) -> Estimate:
    """The mean of figures that were measured on the same patients."""
    values = np.array([part.value for part in parts])
    counts = np.array([part.worth for part in parts])
    table = stacked([part.influences for part in parts])
    directions = table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-12)
    correlations = directions @ directions.T
    np.fill_diagonal(correlations, 1)
    inside = (values * counts + 0.5) / (counts + 1)  # a perfect figure is uncertain too
    errors = np.sqrt(inside * (1 - inside) / counts)
    variance = max(errors @ correlations @ errors, errors.min() ** 2) / len(parts) ** 2
    count = inside.mean() * (1 - inside.mean()) / variance
    return smooth_binomial(float(values.mean()), float(count))
