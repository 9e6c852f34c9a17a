"""The counts behind the threshold slider. Their size does not grow with the number of images."""

import math

import numpy as np

from cxr_jax.files import Json
from cxr_jax.reports.diseases import Disease
from cxr_jax.reports.numbers import risk


def _by_step(risks: np.ndarray, thresholds: np.ndarray) -> list[int]:
    """How many risks reach each threshold and not the next."""
    steps = np.searchsorted(thresholds, risks, side="right") - 1
    return np.bincount(steps).tolist()


def slider_data(disease: Disease, has_one_threshold: bool) -> Json:
    """What slider.js reads. The slider has at most 1,001 steps, from 0 to past the highest risk."""
    risks, present = disease.cases.risks, disease.cases.present
    highest = float(risks.max())
    digits = 3 if highest >= 0.1 else 4  # a rare finding's risks are all small
    steps = 10**digits
    thresholds = np.arange(min(math.floor(highest * steps) + 1, steps) + 1) / steps
    threshold = disease.figures["threshold"]
    return {
        "name": disease.name,
        "digits": digits,
        "highest": float(thresholds[-1]),
        "start": threshold,
        "threshold": risk(threshold) if has_one_threshold else "each fold's own",
        "counts": disease.figures["counts"],
        "positives": _by_step(risks[present], thresholds),
        "negatives": _by_step(risks[~present], thresholds),
    }
