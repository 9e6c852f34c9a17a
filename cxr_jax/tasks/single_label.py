"""One class for each image, under a softmax."""

from collections.abc import Sequence
from typing import Any, Self, override

import numpy as np

from cxr_jax.files import Json
from cxr_jax.metrics import SINGLE_LABEL_METRICS
from cxr_jax.metrics.confusion import class_rates
from cxr_jax.metrics.ranking import class_aucs
from cxr_jax.metrics.reliability import reliability
from cxr_jax.metrics.sample import Sample, json_number
from cxr_jax.tasks.task import Task


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    """SciPy has this too, but importing it would slow every prediction's start."""
    shifted = logits.astype(float) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class SingleLabel(Task):
    """A target is the index of the image's class."""

    kind = "single_label"
    metrics = SINGLE_LABEL_METRICS

    @classmethod
    @override
    def for_labels(cls, labels: Sequence[str]) -> Self:
        return cls(tuple(sorted(set(labels))))

    @override
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        index_of = {label: index for index, label in enumerate(self.classes)}
        return np.array([index_of[label] for label in labels], np.int32)

    @override
    def label_of(self, decision: np.ndarray) -> str:
        return self.classes[int(decision)]

    @override
    def strata(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels)

    @override
    def membership(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, None] == np.arange(len(self.classes))

    @override
    def example_weights(self, targets: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return class_weights[targets]

    @override
    def training_losses(self, logits: Any, targets: Any, smoothing: float) -> Any:
        import jax
        import optax

        truth = optax.smooth_labels(jax.nn.one_hot(targets, len(self.classes)), smoothing)
        return optax.softmax_cross_entropy(logits, truth)

    @override
    def log_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return -(truth * _log_softmax(logits)).sum(-1)

    @override
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(logits))

    @override
    def decide(self, scores: Any) -> Any:
        return scores.argmax(-1)

    @override
    def hits(self, decisions: Any, targets: Any) -> Any:
        return decisions == targets

    @override
    def details(self, sample: Sample) -> Json:
        rates = {**class_rates(sample.confusion), "auc": class_aucs(sample)}
        per_class = {}
        for index, label in enumerate(self.classes):
            own_rates = {name: json_number(values[index]) for name, values in rates.items()}
            per_class[label] = {"n": int(sample.confusion[index].sum()), **own_rates}
        return {
            "per_class": per_class,
            "confusion_matrix": sample.confusion.astype(int).tolist(),
            "calibration": reliability(sample),
        }
