"""Classification metrics. Each takes weights (..., n), so a bootstrap is one vectorised call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

HEADLINE = ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "auc")


def _ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), empty)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def confusion_matrix(
    labels: np.ndarray, predictions: np.ndarray, classes: int, weights: np.ndarray
) -> np.ndarray:
    """(..., true class, predicted class)."""
    cells, which = np.unique(labels * classes + predictions, return_inverse=True)
    counts = np.zeros((*weights.shape[:-1], classes * classes))
    counts[..., cells] = weights @ np.eye(len(cells))[which]
    return counts.reshape(*weights.shape[:-1], classes, classes)


def class_rates(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """Each class against the rest. A rate with nothing to divide by is NaN."""
    hits, actual, predicted = (
        np.diagonal(confusion, 0, -2, -1),
        confusion.sum(-1),
        confusion.sum(-2),
    )
    others = actual.sum(-1, keepdims=True) - actual
    return {
        "precision": np.where(actual + predicted > 0, _ratio(hits, predicted, 0), np.nan),
        "recall": _ratio(hits, actual),
        "f1": _ratio(2 * hits, actual + predicted),
        "specificity": _ratio(others - (predicted - hits), others),
    }


def confusion_metrics(confusion: np.ndarray) -> dict[str, np.ndarray]:
    actual, predicted = confusion.sum(-1), confusion.sum(-2)
    total, hits = actual.sum(-1), np.trace(confusion, 0, -2, -1)
    spread = (total**2 - np.square(actual).sum(-1)) * (total**2 - np.square(predicted).sum(-1))
    rates = class_rates(confusion)
    return {
        "accuracy": _ratio(hits, total),
        "balanced_accuracy": _mean_of_defined(rates["recall"]),
        "macro_f1": _mean_of_defined(rates["f1"]),
        "mcc": _ratio(
            hits * total - (actual * predicted).sum(-1), np.sqrt(np.maximum(spread, 0)), 0
        ),
    }


def counts_by_score(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positives and of negatives at each distinct score, highest first."""
    order = np.argsort(-scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.inf))
    ordered = weights[..., order]
    return np.add.reduceat(ordered * positive[order], starts, -1), np.add.reduceat(
        ordered * ~positive[order], starts, -1
    )


def roc_auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    hits, misses = counts_by_score(positive, scores, weights)
    return _ratio((misses * (hits.cumsum(-1) - hits / 2)).sum(-1), hits.sum(-1) * misses.sum(-1))


def _class_aucs(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.stack(
        [roc_auc(labels == c, scores, weights) for c, scores in enumerate(probabilities.T)], -1
    )


def headline_metrics(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """The AUC is the mean over the classes present, each against the rest."""
    confusion = confusion_matrix(labels, probabilities.argmax(-1), probabilities.shape[1], weights)
    return {
        **confusion_metrics(confusion),
        "auc": _mean_of_defined(_class_aucs(labels, probabilities, weights)),
    }


def number(value: Any) -> float | None:
    """For JSON, which has no NaN."""
    return float(value) if np.isfinite(value) else None


def classification_metrics(
    labels: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    ones = np.ones(len(labels))
    confusion = confusion_matrix(labels, probabilities.argmax(-1), len(classes), ones)
    rates = {**class_rates(confusion), "auc": _class_aucs(labels, probabilities, ones)}
    return {
        "n": len(labels),
        **{
            name: number(value)
            for name, value in headline_metrics(labels, probabilities, ones).items()
        },
        "classes": list(classes),
        "per_class": {
            label: {
                "n": int(confusion[c].sum()),
                **{name: number(values[c]) for name, values in rates.items()},
            }
            for c, label in enumerate(classes)
        },
        "confusion_matrix": confusion.astype(int).tolist(),
    }
