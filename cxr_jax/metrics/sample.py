"""What every metric is computed from."""

import dataclasses
from typing import Any

import numpy as np


def ratio(top: np.ndarray, bottom: np.ndarray, empty: float = np.nan) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), empty)


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, -1), np.isfinite(values).sum(-1))


def joined_by(operation: np.ufunc, values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """One row for each unit, such as a patient, in the order of their numbers."""
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    return operation.reduceat(values[order], starts)


def json_number(value: Any) -> float | None:
    """A float, or None in place of NaN, which JSON lacks."""
    return float(value) if np.isfinite(value) else None


@dataclasses.dataclass(frozen=True)
class Cases:
    """One disease against the rest, on the n images whose label is certain for it."""

    present: np.ndarray  # bool (n,)
    called: np.ndarray  # bool (n,)
    risks: np.ndarray  # (n,)
    patients: np.ndarray  # (n,), a number from 0 for each image's patient

    @property
    def has_both_kinds(self) -> bool:
        return bool(self.present.any() and not self.present.all())

    def patients_with(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self.patients[rows])))

    def reversed(self) -> "Cases":
        """The same images with health as what is sought, so that sensitivity is specificity."""
        return Cases(~self.present, ~self.called, -self.risks, self.patients)


@dataclasses.dataclass(frozen=True)
class Sample:
    """Predictions for n images, with a column for each class or finding."""

    present: np.ndarray  # bool (n, classes)
    known: np.ndarray  # bool (n, classes): false where the label is uncertain
    called: np.ndarray  # bool (n, classes)
    risks: np.ndarray  # (n, classes)
    patients: np.ndarray  # (n,)
    exclusive: bool  # whether each image has exactly one class

    def __len__(self) -> int:
        return len(self.patients)

    @property
    def classes(self) -> int:
        return self.present.shape[1]

    @property
    def correct(self) -> np.ndarray:
        """Whether every certain label of an image was decided rightly."""
        return ((self.present == self.called) | ~self.known).all(1)

    def cases(self, column: int) -> Cases:
        rows = self.known[:, column]
        return Cases(
            self.present[rows, column],
            self.called[rows, column],
            self.risks[rows, column],
            self.patients[rows],
        )

    def select(self, rows: np.ndarray) -> "Sample":
        patients = np.unique(self.patients[rows], return_inverse=True)[1]
        columns = (self.present[rows], self.known[rows], self.called[rows], self.risks[rows])
        return Sample(*columns, patients, self.exclusive)
