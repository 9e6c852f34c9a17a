"""Whether probabilities mean what they say."""

import numpy as np

from cxr_jax.files import Json
from cxr_jax.metrics.sample import Sample

_BINS = 10


def reliability(sample: Sample) -> Json:
    """Top-class ECE over ten equal bins, the Brier score summed over classes, and the bins."""
    confidence = sample.probabilities.max(-1)
    correct = sample.probabilities.argmax(-1) == sample.targets
    which = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = [
        {
            "n": int((which == index).sum()),
            "confidence": float(confidence[which == index].mean()),
            "accuracy": float(correct[which == index].mean()),
        }
        for index in np.unique(which)
    ]
    gap = sum(row["n"] * abs(row["confidence"] - row["accuracy"]) for row in bins)
    truth = np.eye(sample.probabilities.shape[1])[sample.targets]
    return {
        "ece": gap / len(correct),
        "brier": float(np.square(sample.probabilities - truth).sum(-1).mean()),
        "bins": bins,
    }
