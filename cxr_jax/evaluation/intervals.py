"""95% intervals by a bootstrap over patients, whose images are not independent."""

from collections.abc import Callable, Sequence

import numpy as np

from cxr_jax.evaluation.metrics import headline_metrics

RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 4_000_000

Interval = list[float] | None
Statistic = Callable[[np.ndarray], dict[str, np.ndarray]]


def patient_groups(patients: Sequence[str]) -> np.ndarray:
    """A number for each patient, from 0. An image of an unknown patient is its own group."""
    numbers: dict[object, int] = {}
    return np.array(
        [numbers.setdefault(patient or row, len(numbers)) for row, patient in enumerate(patients)],
        int,
    )


def resample(
    statistic: Statistic, groups: np.ndarray, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """`statistic` of weights (resamples, n) that count how often each image's group was drawn."""
    rng, count = np.random.default_rng(0), groups.max() + 1
    chunk = max(1, _WEIGHTS_AT_ONCE // len(groups))
    parts = [
        statistic(
            rng.multinomial(count, np.full(count, 1 / count), min(chunk, resamples - start))[
                :, groups
            ].astype(float)
        )
        for start in range(0, resamples, chunk)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def percentile_interval(samples: np.ndarray) -> Interval:
    defined = samples[np.isfinite(samples)]
    return np.quantile(defined, [0.025, 0.975]).tolist() if len(defined) else None


def _unobserved_share(groups: np.ndarray) -> float:
    """The share of patients that could behave otherwise, although none of these did."""
    return 1 - 0.025 ** (1 / len(np.unique(groups)))


def rate_interval(successes: np.ndarray, groups: np.ndarray) -> Interval:
    groups = np.unique(groups, return_inverse=True)[1]
    if successes.all() or not successes.any():  # every resample would be the same
        return (
            [1 - _unobserved_share(groups), 1.0]
            if successes.all()
            else [0.0, _unobserved_share(groups)]
        )
    if groups.max() == 0:
        return None
    return percentile_interval(
        resample(lambda w: {"rate": w @ successes / w.sum(-1)}, groups)["rate"]
    )


def headline_intervals(
    labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray
) -> dict[str, Interval]:
    samples = resample(lambda weights: headline_metrics(labels, probabilities, weights), groups)
    intervals = {name: percentile_interval(values) for name, values in samples.items()}
    # A perfect score resamples to itself. The smallest class bounds what it could be hiding.
    doubt = max(_unobserved_share(groups[labels == c]) for c in np.unique(labels))
    for name, interval in intervals.items():
        if interval and interval[0] > 1 - 1e-9:
            intervals[name] = [1 - (2 if name == "mcc" else 1) * doubt, 1.0]
    return {**intervals, "accuracy": rate_interval(probabilities.argmax(-1) == labels, groups)}
