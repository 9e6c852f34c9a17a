"""Metrics of decisions over all classes or findings, from a 2×2 table for each.

Tables are (..., classes, 4), with the cells tp, fp, fn and tn.
"""

import numpy as np

from cxr_jax.metrics.sample import Sample, mean_of_defined, ratio


def cells(present: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Each row's own tables. A fraction in `called` is shared between two cells."""
    absent, cleared = 1 - present, 1 - called
    return np.stack([present * called, absent * called, present * cleared, absent * cleared], -1)


def image_tables(sample: Sample) -> np.ndarray:
    """(n, classes, 4). An uncertain label is in no cell."""
    own = cells(sample.present.astype(np.int8), sample.called.astype(np.int8))
    return own * sample.known[..., None]


def confusion_matrix(sample: Sample) -> np.ndarray:
    """(true class, predicted class), where each image has one class."""
    return sample.present.T.astype(int) @ sample.called


def class_rates(tables: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest. A rate with nothing to divide by is NaN."""
    tp, fp, fn, tn = np.moveaxis(tables, -1, 0)
    return {
        "precision": np.where(tp + fp + fn > 0, ratio(tp, tp + fp, 0), np.nan),
        "recall": ratio(tp, tp + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "specificity": ratio(tn, tn + fp),
    }


def _matthews_correlation(tables: np.ndarray, exclusive: bool) -> np.ndarray:
    """Gorodkin's coefficient among classes, and the mean of the binary ones over findings."""
    tp, fp, fn, tn = np.moveaxis(tables, -1, 0).astype(float)
    covariance = tp * tn - fp * fn
    of_truth, of_calls = (tp + fn) * (fp + tn), (tp + fp) * (fn + tn)
    if exclusive:
        return ratio(covariance.sum(-1), np.sqrt(of_truth.sum(-1) * of_calls.sum(-1)), 0)
    each = ratio(covariance, np.sqrt(of_truth * of_calls), 0)
    return mean_of_defined(np.where(of_truth > 0, each, np.nan))


def summaries(tables: np.ndarray, exclusive: bool) -> dict[str, np.ndarray]:
    """Balanced accuracy, macro F1 and MCC."""
    rates = class_rates(tables)
    recalls = rates["recall"] if exclusive else (rates["recall"] + rates["specificity"]) / 2
    return {
        "balanced_accuracy": mean_of_defined(recalls),
        "macro_f1": mean_of_defined(rates["f1"]),
        "mcc": _matthews_correlation(tables, exclusive),
    }
