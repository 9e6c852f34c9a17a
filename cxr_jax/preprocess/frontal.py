"""Decides whether a picture is a frontal chest film, and words the likely cause when it is not."""

import enum

import numpy as np


class Kind(enum.IntEnum):
    """What a picture may be, in the order of the network's outputs."""

    FRONTAL = 0
    NEGATIVE = 1
    SIDEWAYS = 2
    UPSIDE_DOWN = 3
    LATERAL = 4
    OTHER_SCAN = 5
    PHOTOGRAPH = 6


BLANK = "looks blank"
NO_LUNGS = "shows no lungs that could be found"
CAUSES = {
    Kind.NEGATIVE: "looks like a negative, with bone dark and air bright",
    Kind.SIDEWAYS: "looks like a chest film on its side",
    Kind.UPSIDE_DOWN: "looks like a chest film upside down",
    Kind.LATERAL: "looks like a lateral film, not a frontal one",
    Kind.OTHER_SCAN: "looks like another body part, or another kind of scan",
    Kind.PHOTOGRAPH: "looks like a photograph or a drawing, not a radiograph",
}

_LEAST_FRONTAL_PROBABILITY = 0.5
_LEAST_LUNG_SHARE = 0.01  # of the picture


def name_problem(probabilities: np.ndarray, lung_share: float) -> str:
    """The likely reason why a picture is not a frontal chest film, or "" if it is one.

    `probabilities` has one entry for each Kind. The lungs need only be there: a rule about their
    size, shape or darkness would refuse the sickest patients first.
    """
    if probabilities[Kind.FRONTAL] < _LEAST_FRONTAL_PROBABILITY:
        likeliest = max(CAUSES, key=lambda kind: probabilities[kind])
        return CAUSES[likeliest]
    if lung_share < _LEAST_LUNG_SHARE:
        return NO_LUNGS
    return ""
