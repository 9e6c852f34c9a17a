"""What every metric is computed from."""

import dataclasses
import functools
from typing import Any

import numpy as np


def ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), empty)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def json_number(value: Any) -> float | None:
    """A float, or None in place of NaN, which JSON lacks."""
    return float(value) if np.isfinite(value) else None


@dataclasses.dataclass(frozen=True)
class Sample:
    """Predictions for n images, with weights (..., n), so that a bootstrap is one vectorised call."""

    targets: np.ndarray
    decisions: np.ndarray
    probabilities: np.ndarray  # (n, classes)
    weights: np.ndarray

    def weighted(self, weights: np.ndarray) -> "Sample":
        return dataclasses.replace(self, weights=weights)

    @functools.cached_property
    def confusion(self) -> np.ndarray:
        """(..., true class, predicted class), where each image has one class."""
        classes = self.probabilities.shape[1]
        cells, which = np.unique(self.targets * classes + self.decisions, return_inverse=True)
        resamples = self.weights.shape[:-1]
        counts = np.zeros((*resamples, classes * classes))
        counts[..., cells] = self.weights @ np.eye(len(cells))[which]
        return counts.reshape(*resamples, classes, classes)
