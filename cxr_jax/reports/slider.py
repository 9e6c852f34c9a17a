"""The counts behind the threshold slider. Their size does not grow with the number of images."""

import numpy as np

from cxr_jax.files import Json
from cxr_jax.reports.decisions import EACH_FOLDS_OWN, describe_threshold
from cxr_jax.reports.diseases import Disease

_STEPS = 1000


def _by_step(risks: np.ndarray, thresholds: np.ndarray) -> list[int]:
    """How many risks reach each threshold and not the next."""
    steps = np.searchsorted(thresholds, risks, side="right") - 1
    return np.bincount(steps).tolist()


def slider_data(disease: Disease, has_one_threshold: bool) -> Json:
    """What slider.js reads. The slider has 1,000 steps, from 0 to 1 or, for small risks, to 0.1."""
    risks, present = disease.cases.risks, disease.cases.present
    threshold = disease.figures["threshold"]
    digits = 4 if max(risks.max(), threshold) <= 0.1 else 3
    thresholds = np.arange(_STEPS + 1) / 10**digits
    shown = describe_threshold(threshold) if has_one_threshold else EACH_FOLDS_OWN
    return {
        "name": disease.name,
        "digits": digits,
        "highest": float(thresholds[-1]),
        "start": threshold,
        "threshold": shown,
        "counts": disease.figures["counts"],
        "positives": _by_step(risks[present], thresholds),
        "negatives": _by_step(risks[~present], thresholds),
    }
