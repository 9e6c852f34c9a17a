"""Whether probabilities mean what they say, and the settings that validation data picks."""

import math
from typing import Any

import numpy as np

_BINS = 10
_TEMPERATURES = np.geomspace(1 / 20, 20, 241)


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(float) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def softmax(logits: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    return np.exp(_log_softmax(logits.astype(float) / temperature))


def log_losses(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -_log_softmax(logits)[np.arange(len(labels)), labels]


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits with the least log loss.

    The targets are smoothed by one example, as in Platt scaling. Otherwise a small validation
    part with no mistakes would drive every probability to 0 or 1.
    """
    count, classes = logits.shape
    targets = (np.eye(classes)[labels] * count + 1) / (count + classes)
    losses = [-(targets * _log_softmax(logits / t)).sum() for t in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmin(losses)])


def calibration(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Top-class ECE over ten equal bins, the Brier score summed over classes, and the bins."""
    confidence, correct = probabilities.max(-1), probabilities.argmax(-1) == labels
    which = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = [
        {
            "n": int((which == b).sum()),
            "confidence": float(confidence[which == b].mean()),
            "accuracy": float(correct[which == b].mean()),
        }
        for b in np.unique(which)
    ]
    return {
        "ece": sum(b["n"] * abs(b["confidence"] - b["accuracy"]) for b in bins) / len(labels),
        "brier": float(
            np.square(probabilities - np.eye(probabilities.shape[1])[labels]).sum(-1).mean()
        ),
        "bins": bins,
    }


def threshold_for(scores_of_positives: np.ndarray, sensitivity: float) -> float:
    """The highest threshold that at least `sensitivity` of these scores reach."""
    needed = math.ceil(sensitivity * len(scores_of_positives) - 1e-9)
    return float(np.sort(scores_of_positives)[-needed])
