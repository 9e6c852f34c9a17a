"""Differences between two sets of predictions for the same images: the second less the first.

Each interval and its p-value come from one distribution, so the interval leaves out 0 exactly when
p is below 0.05.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax.metrics import resampling
from cxr_jax.metrics.confusion import summaries
from cxr_jax.metrics.intervals import TAIL, Estimate, patients_worth, stacked
from cxr_jax.metrics.ranking import measure_auc, ranked_patients
from cxr_jax.metrics.sample import Cases, Sample

_GRID = (np.arange(1000) + 0.5) / 1000  # the quantiles over which a distribution is averaged


class Difference(NamedTuple):
    estimate: Estimate = Estimate()
    p: float = math.nan  # two-sided


def _chance_of_no_gain(gained: float, lost: float) -> float:
    """McNemar's exact one-sided p-value, for counts that need not be whole."""
    from scipy.special import betainc

    return float(betainc(gained, lost + 1, 0.5)) if gained else 1.0


def _least_gain(gained: float, lost: float, count: float) -> float:
    """The lower bound of Fay and Lumbard's interval, which is made to agree with McNemar's test.

    The gain is the share of cases on which the two differ, times the second's lead among those.
    Each factor takes the distribution behind its own exact bound.
    """
    from scipy.optimize import brentq
    from scipy.special import betainc, betaincinv

    differing = gained + lost
    alike = max(count - differing, 1e-9)
    if not gained:
        return -float(betaincinv(differing + 1, alike, 1 - TAIL))
    is_gain = _chance_of_no_gain(gained, lost) < TAIL
    shape = (differing, alike + 1) if is_gain else (differing + 1, alike)
    shares = betaincinv(*shape, _GRID)

    def excess_below(gain: float) -> float:
        return betainc(gained, lost + 1, np.clip((1 + gain / shares) / 2, 0, 1)).mean() - TAIL

    return brentq(excess_below, *((0, 1) if is_gain else (-1, 0)))


def share_difference(first: np.ndarray, second: np.ndarray, patients: np.ndarray) -> Difference:
    """Of two shares of right decisions. With one image a patient, p is McNemar's exact one."""
    if not len(patients):
        return Difference()
    changes = second.astype(int) - first
    # How many images count as one case. One more change stands for a patient whose images all
    # change alike, and speaks where there are few.
    usual_images = len(patients) / patients_worth(patients)
    by_patient = np.square(np.bincount(patients, changes)).sum()
    images_per_case = max((by_patient + usual_images) / (np.abs(changes).sum() + 1), 1)
    gained = (changes > 0).sum() / images_per_case
    lost = (changes < 0).sum() / images_per_case
    count = len(patients) / images_per_case
    low, high = _least_gain(gained, lost, count), -_least_gain(lost, gained, count)
    p = 2 * min(_chance_of_no_gain(gained, lost), _chance_of_no_gain(lost, gained))
    return Difference(Estimate(float(changes.mean()), low, high), min(p, 1.0))


def auc_difference(firsts: Sequence[Cases], seconds: Sequence[Cases]) -> Difference:
    """Of the mean AUC of one or more diseases: DeLong's test by patient, read from Student's t."""
    from scipy.special import stdtr, stdtrit

    if not firsts:
        return Difference()
    pairs = list(zip(map(measure_auc, firsts), map(measure_auc, seconds), strict=True))
    gain = float(np.mean([after.value - before.value for before, after in pairs]))
    moves = stacked([after.influences - before.influences for before, after in pairs])
    patients = np.array([ranked_patients(cases) for cases in firsts])
    # Two models may rank a few patients alike by luck, which must not pass for certainty. This
    # term fades much faster than the variance does.
    luck = 1 / (4 * patients**3)
    error = math.sqrt(np.square(moves.sum(0)).sum() + luck.sum()) / len(pairs)
    variances = np.square(moves).sum(1) + luck
    freedom = variances.sum() ** 2 / (variances**2 / np.maximum(patients, 1)).sum()  # Satterthwaite
    reach = stdtrit(freedom, 1 - TAIL) * error
    estimate = Estimate(gain, max(gain - reach, -1), min(gain + reach, 1))
    return Difference(estimate, float(2 * stdtr(freedom, -abs(gain) / error)))


def summary_differences(first: Sample, second: Sample) -> dict[str, Difference]:
    """Of balanced accuracy, macro F1 and MCC, with both redrawn from the same patients."""
    rng = np.random.default_rng(0)
    tables = np.stack([resampling.patient_tables(sample) for sample in (first, second)], 1)
    drawn = resampling.redrawn_sums(tables, rng)
    wrong, right = resampling.imagined_patients(tables[:, 0], first.exclusive, rng)

    def gains(of_both: np.ndarray) -> dict[str, np.ndarray]:
        values = summaries(of_both, first.exclusive)
        return {name: value[..., 1] - value[..., 0] for name, value in values.items()}

    worse = gains(drawn + np.stack([right, wrong], 1))
    better = gains(drawn + np.stack([wrong, right], 1))
    differences = {}
    for name, gain in gains(tables.sum(0)).items():
        beyond = min((worse[name] <= 0).sum(), (better[name] >= 0).sum())
        p = min(2 * (beyond + 1) / (resampling.DRAWS + 1), 1.0)
        estimate = Estimate(float(gain), *resampling.bounds(worse[name], better[name]))
        differences[name] = Difference(estimate, p if estimate.interval else math.nan)
    return differences
