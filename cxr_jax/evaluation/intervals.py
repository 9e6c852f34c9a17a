"""95% intervals by a bootstrap over patients, whose images are not independent."""

from collections.abc import Callable

import numpy as np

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
