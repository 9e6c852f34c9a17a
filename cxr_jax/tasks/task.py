"""What the rest of the code may ask of a kind of label."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from cxr_jax.tasks.class_names import normal_class
from cxr_jax.tasks.decision import Decision


@dataclasses.dataclass(frozen=True)
class Task(abc.ABC):
    """How labels become targets, and how logits are trained, calibrated and read."""

    kind: ClassVar[str]  # what a run stores
    exclusive: ClassVar[bool]  # whether each image has exactly one of the classes

    classes: tuple[str, ...]  # one for each logit

    def normal_class(self, positive: str = "") -> str | None:
        """The class that is the absence of disease, where one is known. Findings have none."""
        return normal_class(self.classes, positive) if self.exclusive else None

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
    def known(self, targets: np.ndarray) -> np.ndarray:
        """Whether each image's label is certain for each class, as bool (n, classes)."""

    @abc.abstractmethod
    def example_weights(self, targets: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        """Each image's weight in the loss."""

    @abc.abstractmethod
    def training_losses(self, logits: Any, targets: Any, smoothing: float) -> Any:
        """Each image's loss, in JAX."""

    @abc.abstractmethod
    def log_losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each image's loss in float64."""

    @abc.abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """(..., classes), in float64."""

    @abc.abstractmethod
    def decide(self, logits: Any) -> Any:
        """The model's own decisions before calibration, shaped like targets, in NumPy or JAX."""

    @abc.abstractmethod
    def decide_at(self, risks: np.ndarray, cutoffs: Mapping[str, float]) -> np.ndarray:
        """Decisions shaped like targets, under a `Decision`'s cutoffs."""

    @abc.abstractmethod
    def hits(self, decisions: Any, targets: Any) -> Any:
        """Whether each image's decision is right, in NumPy or JAX."""

    @abc.abstractmethod
    def diseases(self, positive: str = "") -> tuple[str, ...]:
        """The classes that have a threshold of their own: the disease among two, or each finding."""

    @abc.abstractmethod
    def check_decision(self, wanted: Decision) -> None:
        """Refuses a rule that these classes cannot have."""

    @abc.abstractmethod
    def fit_scaling(
        self, logits: np.ndarray, targets: np.ndarray, with_bias: bool
    ) -> tuple[float | list[float], list[float]]:
        """The temperature and the biases of a `Calibration`."""

    @abc.abstractmethod
    def fit_cutoffs(
        self, wanted: Decision, risks: np.ndarray, targets: np.ndarray
    ) -> dict[str, float]:
        """The cutoffs of a `Decision`."""
