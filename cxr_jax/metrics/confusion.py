"""Metrics of decisions among classes, from their confusion matrix (..., true, predicted)."""

import numpy as np

from cxr_jax.metrics.sample import Sample, mean_of_defined, ratio


def class_rates(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest. A rate with nothing to divide by is NaN."""
    hits = np.diagonal(confusion, 0, -2, -1)
    actual = confusion.sum(-1)
    predicted = confusion.sum(-2)
    others = actual.sum(-1, keepdims=True) - actual
    return {
        "precision": np.where(actual + predicted > 0, ratio(hits, predicted, 0), np.nan),
        "recall": ratio(hits, actual),
        "f1": ratio(2 * hits, actual + predicted),
        "specificity": ratio(others - (predicted - hits), others),
    }


def accuracy(sample: Sample) -> np.ndarray:
    return ratio(np.trace(sample.confusion, 0, -2, -1), sample.confusion.sum((-2, -1)))


def balanced_accuracy(sample: Sample) -> np.ndarray:
    return mean_of_defined(class_rates(sample.confusion)["recall"])


def macro_f1(sample: Sample) -> np.ndarray:
    return mean_of_defined(class_rates(sample.confusion)["f1"])


def matthews_correlation(sample: Sample) -> np.ndarray:
    actual = sample.confusion.sum(-1)
    predicted = sample.confusion.sum(-2)
    total = actual.sum(-1)
    hits = np.trace(sample.confusion, 0, -2, -1)
    covariance = hits * total - (actual * predicted).sum(-1)
    spread = (total**2 - np.square(actual).sum(-1)) * (total**2 - np.square(predicted).sum(-1))
    return ratio(covariance, np.sqrt(np.maximum(spread, 0)), 0)
