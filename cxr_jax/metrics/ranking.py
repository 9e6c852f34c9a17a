"""Metrics of how well scores rank the images."""

import numpy as np

from cxr_jax.metrics.sample import Sample, mean_of_defined, ratio


def counts_by_score(
    positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of positives and of negatives at each distinct score, highest first."""
    order = np.argsort(-scores, kind="stable")
    starts = np.flatnonzero(np.diff(scores[order], prepend=np.inf))
    ordered = weights[..., order]
    positives = np.add.reduceat(ordered * positive[order], starts, -1)
    negatives = np.add.reduceat(ordered * ~positive[order], starts, -1)
    return positives, negatives


def roc_auc(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    positives, negatives = counts_by_score(positive, scores, weights)
    ranked_above = positives.cumsum(-1) - positives / 2  # a tie counts as half
    return ratio((negatives * ranked_above).sum(-1), positives.sum(-1) * negatives.sum(-1))


def class_aucs(sample: Sample) -> np.ndarray:
    """(..., classes), each class against the rest."""
    aucs = [
        roc_auc(sample.targets == index, scores, sample.weights)
        for index, scores in enumerate(sample.probabilities.T)
    ]
    return np.stack(aucs, -1)


def mean_auc(sample: Sample) -> np.ndarray:
    """The mean over the classes present."""
    return mean_of_defined(class_aucs(sample))
