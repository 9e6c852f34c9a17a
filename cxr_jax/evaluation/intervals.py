"""95% intervals by a bootstrap over patients, whose images are not independent."""

from collections.abc import Callable

import numpy as np

from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.metrics import SINGLE_LABEL_METRICS, headline

RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 4_000_000

type Interval = list[float] | None
type Statistic = Callable[[np.ndarray], dict[str, np.ndarray]]


def resample(
    statistic: Statistic, groups: np.ndarray, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """`statistic` of weights (resamples, n) that count how often each image's group was drawn."""
    rng = np.random.default_rng(0)
    count = groups.max() + 1
    chances = np.full(count, 1 / count)
    chunk = max(1, _WEIGHTS_AT_ONCE // len(groups))
    parts = []
    for start in range(0, resamples, chunk):
        draws = rng.multinomial(count, chances, min(chunk, resamples - start))
        parts.append(statistic(draws[:, groups].astype(float)))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def percentile_interval(samples: np.ndarray) -> Interval:
    defined = samples[np.isfinite(samples)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else None


def _unobserved_share(groups: np.ndarray) -> float:
    """The share of patients that could behave otherwise, although none of these did."""
    return 1 - 0.025 ** (1 / len(np.unique(groups)))


def rate_interval(successes: np.ndarray, groups: np.ndarray) -> Interval:
    groups = np.unique(groups, return_inverse=True)[1]
    # At either extreme, every resample would be the same.
    if successes.all():
        return [1 - _unobserved_share(groups), 1.0]
    if not successes.any():
        return [0.0, _unobserved_share(groups)]
    if groups.max() == 0:
        return None
    rates = resample(lambda weights: {"rate": weights @ successes / weights.sum(-1)}, groups)
    return percentile_interval(rates["rate"])


def headline_intervals(predictions: Predictions) -> dict[str, Interval]:
    groups = predictions.groups
    samples = resample(lambda weights: headline(predictions.sample.weighted(weights)), groups)
    intervals = {name: percentile_interval(values) for name, values in samples.items()}
    # A perfect score resamples to itself. The smallest class bounds what it could be hiding.
    classes_present = [members for members in predictions.membership.T if members.any()]
    doubt = max(_unobserved_share(groups[members]) for members in classes_present)
    for name, interval in intervals.items():
        if interval and interval[0] > 1 - 1e-9:
            intervals[name] = [1 - (1 - SINGLE_LABEL_METRICS[name].worst) * doubt, 1.0]
    return {**intervals, "accuracy": rate_interval(predictions.correct, groups)}
