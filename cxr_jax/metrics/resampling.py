"""Intervals for the metrics that sum up several classes, by a Bayesian bootstrap of patients.

A plain bootstrap cannot draw an error that the sample lacks, so it is too sure of small classes.
Here the lower bound also draws imagined patients who were decided wrongly, and the upper bound some
who were decided rightly. For a single share, that is Clopper and Pearson's exact interval.
"""

import math
from collections.abc import Iterator

import numpy as np

from cxr_jax.metrics.confusion import cells, image_tables, summaries
from cxr_jax.metrics.intervals import TAIL, Estimate
from cxr_jax.metrics.sample import Sample, joined_by, ratio

DRAWS = 2000
_WEIGHTS_AT_ONCE = 2_000_000


def patient_tables(sample: Sample) -> np.ndarray:
    """(patients, classes, 4)."""
    return joined_by(np.add, image_tables(sample), sample.patients).astype(np.int32)


def redrawn_sums(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(DRAWS, ...): sums of the rows under random weights. Equal rows share one draw, for speed."""
    flat = np.ascontiguousarray(rows.reshape(len(rows), -1))
    as_bytes = flat.view(f"V{flat[0].nbytes}").ravel()
    _, firsts, repeats = np.unique(as_bytes, return_index=True, return_counts=True)
    distinct = flat[firsts].astype(float)
    chunk = max(1, _WEIGHTS_AT_ONCE // len(distinct))
    sums = [
        rng.standard_gamma(repeats, (min(chunk, DRAWS - start), len(distinct))) @ distinct
        for start in range(0, DRAWS, chunk)
    ]
    return np.concatenate(sums).reshape(DRAWS, *rows.shape[1:])


def _imagined_of_classes(sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each class that has patients, the tables of one decided wrongly and of one rightly."""
    for truth, size in zip(np.eye(len(sizes)), sizes[:, 0], strict=True):
        if size:
            candidates = (1 - truth) * (sizes[:, 0] > 0)
            mistaken = candidates if candidates.any() else 1 - truth
            yield size * cells(truth, mistaken / max(mistaken.sum(), 1)), size * cells(truth, truth)


def _imagined_of_findings(sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The same for a patient with each finding and one without, of whom nothing else is known."""
    for own, size_with, size_without in zip(np.eye(len(sizes)), *sizes.T, strict=True):
        for truth, size in ((np.array(1), size_with), (np.array(0), size_without)):
            if size:
                wrong, right = cells(truth, 1 - truth), cells(truth, truth)
                yield size * np.outer(own, wrong), size * np.outer(own, right)


def imagined_patients(
    tables: np.ndarray, exclusive: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """What the wrongly and the rightly decided imagined patients add to each draw."""
    tp, fp, fn, tn = np.moveaxis(tables, -1, 0)
    images = np.stack([tp + fn, fp + tn], -1)
    sizes = ratio(images.sum(0), np.count_nonzero(images, 0), 0)  # a patient's usual image count
    imagine = _imagined_of_classes if exclusive else _imagined_of_findings
    pairs = np.array(list(imagine(sizes))).reshape(-1, 2, *tables.shape[1:])
    # Their shifts add up over the classes while the classes' errors partly cancel, hence the root.
    weights = rng.standard_gamma(1 / math.sqrt(max(len(pairs), 1)), (DRAWS, len(pairs)))
    return np.tensordot(weights, pairs[:, 0], 1), np.tensordot(weights, pairs[:, 1], 1)


def bounds(worse: np.ndarray, better: np.ndarray) -> tuple[float, float]:
    """The draws that leave `TAIL` of the worse ones below, and of the better ones above."""
    beyond = round(TAIL * DRAWS)
    low, high = float(np.sort(worse)[beyond - 1]), float(np.sort(better)[-beyond])
    # The MCC of a single class is 0 by convention in every draw, which is no certainty.
    return (low, high) if low != high else (math.nan, math.nan)


def summary_estimates(sample: Sample) -> dict[str, Estimate]:
    """Balanced accuracy, macro F1 and MCC. The same sample always gets the same intervals."""
    rng = np.random.default_rng(0)
    tables = patient_tables(sample)
    drawn = redrawn_sums(tables, rng)
    wrong, right = imagined_patients(tables, sample.exclusive, rng)
    worse = summaries(drawn + wrong, sample.exclusive)
    better = summaries(drawn + right, sample.exclusive)
    estimates = {}
    for name, value in summaries(tables.sum(0), sample.exclusive).items():
        low, high = bounds(worse[name], better[name])
        estimates[name] = Estimate(float(value), min(low, float(value)), max(high, float(value)))
    return estimates
