"""Whether probabilities mean what they say."""

import math

import numpy as np

from cxr_jax.files import Json
from cxr_jax.metrics.intervals import TAIL, Estimate, bounded_mean
from cxr_jax.metrics.sample import Cases, Sample, json_number, mean_of_defined, ratio

_BINS = 10
_SUREST = 1e-12  # a risk of exactly 0 or 1 has no log odds
_NEWTON_STEPS = 100


def reliability(sample: Sample) -> Json:
    """Top-class ECE over ten equal bins, the Brier score, and the bins.

    The Brier score is the binary one for two classes, its sum over three or more, and its mean over
    findings, which have no top class.
    """
    errors = np.square(sample.risks - sample.present) * sample.known
    briers = ratio(errors.sum(0), sample.known.sum(0))
    is_summed = sample.exclusive and sample.classes > 2
    overall = json_number(briers.sum() if is_summed else mean_of_defined(briers))
    if not sample.exclusive:
        return {"ece": None, "brier": overall, "bins": []}
    confidence = sample.risks.max(-1)
    correct = sample.risks.argmax(-1) == sample.present.argmax(-1)
    which = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    bins = [
        {
            "n": int((which == index).sum()),
            "confidence": float(confidence[which == index].mean()),
            "accuracy": float(correct[which == index].mean()),
        }
        for index in np.unique(which)
    ]
    gap = sum(row["n"] * abs(row["confidence"] - row["accuracy"]) for row in bins)
    return {"ece": gap / len(correct), "brier": overall, "bins": bins}


def brier(cases: Cases) -> Estimate:
    return bounded_mean(np.square(cases.risks - cases.present), cases.patients)


def mean_risk(cases: Cases) -> Estimate:
    return bounded_mean(cases.risks, cases.patients)


def _log_odds(cases: Cases) -> np.ndarray:
    risks = np.clip(cases.risks, _SUREST, 1 - _SUREST)
    return np.log(risks) - np.log1p(-risks)


def _fit_logistic(design: np.ndarray, offset: np.ndarray, truth: np.ndarray) -> np.ndarray | None:
    """The most likely coefficients by Newton's method, or None if it does not settle."""
    from scipy.special import expit

    coefficients = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = expit(design @ coefficients + offset)
        information = (design.T * (fitted * (1 - fitted))) @ design
        step = np.linalg.lstsq(information, design.T @ (truth - fitted))[0]
        # From a poor start a whole step overshoots, so the typical image moves only so far.
        coefficients += step / max(1, np.abs(design @ step).mean() / 2)
        if np.abs(step).max() < 1e-7:
            return coefficients
    return None


def _last_coefficient(cases: Cases, design: np.ndarray, offset: np.ndarray) -> Estimate:
    """Of a logistic regression, with the larger of its own and the by-patient standard error."""
    from scipy.special import expit, stdtrit

    coefficients = _fit_logistic(design, offset, cases.present)
    if coefficients is None:
        return Estimate()
    fitted = expit(design @ coefficients + offset)
    covariance = np.linalg.pinv((design.T * (fitted * (1 - fitted))) @ design)
    moves = np.bincount(cases.patients, design @ covariance[-1] * (cases.present - fitted))
    error = math.sqrt(max(covariance[-1, -1], moves @ moves))
    fewest = min(cases.patients_with(cases.present), cases.patients_with(~cases.present))
    reach = stdtrit(fewest, 1 - TAIL) * error
    value = float(coefficients[-1])
    return Estimate(value, value - reach, value + reach)


def calibration_slope(cases: Cases) -> Estimate:
    """Of the truth on the log odds. It is 1 for true risks, and less for too extreme ones."""
    if not cases.has_both_kinds:
        return Estimate()
    log_odds = _log_odds(cases)
    ill, well = log_odds[cases.present], log_odds[~cases.present]
    if ill.min() >= well.max() or ill.max() <= well.min():  # then no slope is steep enough
        return Estimate()
    spread = log_odds.std()  # a collapsed model's risks hardly differ, which would upset the fit
    design = np.column_stack([np.ones(len(log_odds)), (log_odds - log_odds.mean()) / spread])
    per_spread = _last_coefficient(cases, design, np.zeros(len(log_odds)))
    return Estimate(*(float(number / spread) for number in per_spread))


def calibration_intercept(cases: Cases) -> Estimate:
    """What the log odds lack, with the slope held at 1. Below 0, the risks are too high."""
    if not cases.has_both_kinds:
        return Estimate()
    return _last_coefficient(cases, np.ones((len(cases.risks), 1)), _log_odds(cases))
