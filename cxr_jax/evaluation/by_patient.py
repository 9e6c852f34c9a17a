"""Joining each patient's images into one result."""

import numpy as np

from cxr_jax.metrics.sample import Sample

ANY_IMAGE = (
    "A patient is positive if any of their images is, is called positive if any image is, and "
    "has their highest risk."
)
MOST_IMAGES = (
    "A patient gets the class that most of their images were given, and their mean risks. One "
    "whose images have several labels counts once under each."
)


def _joined(operation: np.ufunc, values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """One row for each unit, in the order of their numbers."""
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    return operation.reduceat(values[order], starts)


def by_any_image(sample: Sample, healthy: int | None = None) -> Sample:
    """Follows `ANY_IMAGE`. Among two classes, `healthy` is the column that is not the disease."""
    present = _joined(np.logical_or, sample.present, sample.patients)
    known = present | _joined(np.logical_and, sample.known, sample.patients)
    called = _joined(np.logical_or, sample.called, sample.patients)
    risks = _joined(np.maximum, sample.risks, sample.patients)
    if healthy is not None:
        present[:, healthy] = ~present[:, 1 - healthy]
        called[:, healthy] = ~called[:, 1 - healthy]
        risks[:, healthy] = _joined(np.minimum, sample.risks[:, healthy], sample.patients)
    return Sample(present, known, called, risks, np.arange(len(present)), sample.exclusive)


def by_most_images(sample: Sample) -> Sample:
    """Follows `MOST_IMAGES`. The higher mean risk settles a tie."""
    units = sample.patients * sample.classes + sample.present.argmax(1)
    votes = _joined(np.add, sample.called.astype(int), units)
    risks = _joined(np.add, sample.risks, units) / votes.sum(1, keepdims=True)
    winners = np.where(votes == votes.max(1, keepdims=True), risks, -1).argmax(1)
    called = winners[:, None] == np.arange(sample.classes)
    present = _joined(np.logical_or, sample.present, units)
    patients = _joined(np.minimum, sample.patients, units)
    return Sample(present, np.ones_like(present), called, risks, patients, exclusive=True)
