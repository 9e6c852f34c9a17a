"""What the rest of the code may ask of a kind of label."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from cxr_jax.files import Json
from cxr_jax.metrics import Metric
from cxr_jax.metrics.sample import Sample


@dataclasses.dataclass(frozen=True)
class Task(abc.ABC):
    """How labels become targets, how logits are trained and read, and how they are scored."""

    kind: ClassVar[str]  # what a run stores
    metrics: ClassVar[Mapping[str, Metric]]

    classes: tuple[str, ...]  # one for each logit

    @classmethod
    @abc.abstractmethod
    def for_labels(cls, labels: Sequence[str]) -> Self | None:
        """The task of this kind that these labels pose, if they pose one."""

    @abc.abstractmethod
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        """What the model should give for each label, as (n, ...)."""

    @abc.abstractmethod
    def label_of(self, decision: np.ndarray) -> str:
        """The text of one decision or target."""

    @abc.abstractmethod
    def strata(self, labels: Sequence[str]) -> np.ndarray:
        """For each label, the name of a group that a split spreads over its parts."""

    @abc.abstractmethod
    def membership(self, targets: np.ndarray) -> np.ndarray:
        """Whether each image has each class, as bool (n, classes)."""

    @abc.abstractmethod
    def example_weights(self, targets: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        """Each image's weight in the loss."""

    @abc.abstractmethod
    def training_losses(self, logits: Any, targets: Any, smoothing: float) -> Any:
        """Each image's loss, in JAX."""

    @abc.abstractmethod
    def log_losses(self, logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Each image's loss in float64, against a `truth` (n, classes) that may be fractional."""

    @abc.abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """(..., classes), in float64."""

    @abc.abstractmethod
    def decide(self, scores: Any) -> Any:
        """Decisions shaped like targets, from logits or probabilities in NumPy or JAX."""

    @abc.abstractmethod
    def hits(self, decisions: Any, targets: Any) -> Any:
        """Whether each image's decision is right, in NumPy or JAX."""

    @abc.abstractmethod
    def details(self, sample: Sample) -> Json:
        """What metrics.json says beyond the headline metrics."""

    def headline(self, sample: Sample) -> dict[str, np.ndarray]:
        return {name: metric.compute(sample) for name, metric in self.metrics.items()}
