"""From logits to risks and decisions, by values that are fitted once on validation data."""

import dataclasses
import math
from typing import Self

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.tasks.task import Task

_TEMPERATURES = np.geomspace(1 / 20, 20, 241)


def _fit_temperature(task: Task, logits: np.ndarray, membership: np.ndarray) -> float:
    """The divisor of the logits with the least log loss.

    The truth is smoothed by one example, as in Platt scaling. Otherwise a small validation part
    with no mistakes would drive every probability to 0 or 1.
    """
    count, classes = logits.shape
    truth = (membership * count + 1) / (count + classes)
    losses = [task.log_losses(logits / temperature, truth).sum() for temperature in _TEMPERATURES]
    return float(_TEMPERATURES[np.argmin(losses)])


def threshold_for(scores_of_positives: np.ndarray, sensitivity: float) -> float:
    """The highest threshold that at least `sensitivity` of these scores reach."""
    needed = math.ceil(sensitivity * len(scores_of_positives) - 1e-9)
    return float(np.sort(scores_of_positives)[-needed])


@dataclasses.dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    # For each class, the probability that gives the chosen sensitivity.
    thresholds: dict[str, float] = dataclasses.field(default_factory=dict)

    @classmethod
    def fit(cls, task: Task, logits: np.ndarray, targets: np.ndarray, sensitivity: float) -> Self:
        membership = task.membership(targets)
        temperature = _fit_temperature(task, logits, membership)
        risks = cls(temperature).risks(task, logits)
        thresholds = {
            label: threshold_for(risks[membership[:, index], index], sensitivity)
            for index, label in enumerate(task.classes)
            if membership[:, index].any()
        }
        return cls(temperature, thresholds)

    def risks(self, task: Task, logits: np.ndarray) -> np.ndarray:
        """Calibrated probabilities (..., classes). Every reported score passes through here."""
        if not np.isfinite(logits).all():
            raise UserError(
                "The model gives scores that are not finite, so its weights are damaged. "
                "Restore them from a copy."
            )
        return task.probabilities(logits.astype(float) / self.temperature)

    def decide(self, task: Task, risks: np.ndarray) -> np.ndarray:
        return task.decide(risks)
