"""The figures of one disease against the rest, as metrics.json holds them."""

import functools
from collections.abc import Callable, Mapping

from cxr_jax.files import Json
from cxr_jax.metrics import diagnostic, ranking, reliability
from cxr_jax.metrics.intervals import Estimate, share
from cxr_jax.metrics.sample import Cases, json_number

METRICS: dict[str, Callable[[Cases], Estimate]] = {
    "auc": ranking.auc,
    "sensitivity": diagnostic.sensitivity,
    "specificity": diagnostic.specificity,
    "ppv": diagnostic.ppv,
    "npv": diagnostic.npv,
    "lr_positive": diagnostic.lr_positive,
    "lr_negative": diagnostic.lr_negative,
    "average_precision": ranking.average_precision,
    "brier": reliability.brier,
    "calibration_slope": reliability.calibration_slope,
    "calibration_intercept": reliability.calibration_intercept,
    # What WHO asks of a triage test for tuberculosis.
    "sensitivity_at_70_specificity": functools.partial(ranking.sensitivity_at, specificity=0.7),
    "specificity_at_90_sensitivity": functools.partial(ranking.specificity_at, sensitivity=0.9),
    "prevalence": lambda cases: share(cases.present, cases.patients),
    "mean_risk": reliability.mean_risk,
}


def with_intervals(estimates: Mapping[str, Estimate]) -> Json:
    """Each value under its name, and all the intervals under "intervals"."""
    return {
        **{name: json_number(estimate.value) for name, estimate in estimates.items()},
        "intervals": {name: estimate.interval for name, estimate in estimates.items()},
    }


def _at_prevalence(cases: Cases, prevalence: float) -> Json:
    estimates = {
        "ppv": diagnostic.ppv_at(cases, prevalence),
        "npv": diagnostic.npv_at(cases, prevalence),
    }
    return {"prevalence": prevalence, **with_intervals(estimates)}


def disease_figures(
    cases: Cases, name: str, threshold: float | None, prevalence: float = 0.0
) -> Json:
    """The counts follow the decisions that were made. `threshold` is only recorded."""
    return {
        "positive": name,
        "threshold": threshold,
        "n": len(cases.present),
        "n_positive": int(cases.present.sum()),
        "n_negative": int((~cases.present).sum()),
        "patients_positive": cases.patients_with(cases.present),
        "patients_negative": cases.patients_with(~cases.present),
        "counts": diagnostic.counts(cases),
        **with_intervals({metric: compute(cases) for metric, compute in METRICS.items()}),
        "at_prevalence": _at_prevalence(cases, prevalence) if prevalence else None,
    }
