"""Joining each patient's images into one result."""

import numpy as np

from cxr_jax.metrics.sample import Sample, joined_by

ANY_IMAGE = (
    "A patient is positive if any of their images is, is called positive if any image is, and "
    "has their highest risk."
)
MOST_IMAGES = (
    "A patient gets the class that most of their images were given, and their mean risks. One "
    "whose images have several labels counts once under each."
)


def by_any_image(sample: Sample, healthy: int | None = None) -> Sample:
    """Follows `ANY_IMAGE`. Among two classes, `healthy` is the column that is not the disease."""
    present = joined_by(np.logical_or, sample.present, sample.patients)
    known = present | joined_by(np.logical_and, sample.known, sample.patients)
    called = joined_by(np.logical_or, sample.called, sample.patients)
    risks = joined_by(np.maximum, sample.risks, sample.patients)
    if healthy is not None:
        present[:, healthy] = ~present[:, 1 - healthy]
        called[:, healthy] = ~called[:, 1 - healthy]
        risks[:, healthy] = joined_by(np.minimum, sample.risks[:, healthy], sample.patients)
    return Sample(present, known, called, risks, np.arange(len(present)), sample.exclusive)


def by_most_images(sample: Sample) -> Sample:
    """Follows `MOST_IMAGES`. The higher mean risk settles a tie."""
    units = sample.patients * sample.classes + sample.present.argmax(1)
    votes = joined_by(np.add, sample.called.astype(int), units)
    risks = joined_by(np.add, sample.risks, units) / votes.sum(1, keepdims=True)
    winners = np.where(votes == votes.max(1, keepdims=True), risks, -1).argmax(1)
    called = winners[:, None] == np.arange(sample.classes)
    present = joined_by(np.logical_or, sample.present, units)
    patients = joined_by(np.minimum, sample.patients, units)
    return Sample(present, np.ones_like(present), called, risks, patients, exclusive=True)
