"""What the decisions about one disease are worth: the figures of a 2×2 table."""

import math

from cxr_jax.metrics.intervals import Estimate, ratio_of, share
from cxr_jax.metrics.sample import Cases


def counts(cases: Cases) -> dict[str, int]:
    return {
        "tp": int((cases.present & cases.called).sum()),
        "fp": int((~cases.present & cases.called).sum()),
        "fn": int((cases.present & ~cases.called).sum()),
        "tn": int((~cases.present & ~cases.called).sum()),
    }


def sensitivity(cases: Cases) -> Estimate:
    return share(cases.called[cases.present], cases.patients[cases.present])


def specificity(cases: Cases) -> Estimate:
    return sensitivity(cases.reversed())


def ppv(cases: Cases) -> Estimate:
    return share(cases.present[cases.called], cases.patients[cases.called])


def npv(cases: Cases) -> Estimate:
    return ppv(cases.reversed())


def lr_positive(cases: Cases) -> Estimate:
    return ratio_of(sensitivity(cases), specificity(cases).complement())


def lr_negative(cases: Cases) -> Estimate:
    return ratio_of(sensitivity(cases).complement(), specificity(cases))


def ppv_at(cases: Cases, prevalence: float) -> Estimate:
    """The PPV where this share of patients has the disease, by Bayes's rule."""
    odds = [prevalence / (1 - prevalence) * likelihood for likelihood in lr_positive(cases)]
    return Estimate(*(1.0 if math.isinf(each) else each / (1 + each) for each in odds))


def npv_at(cases: Cases, prevalence: float) -> Estimate:
    return ppv_at(cases.reversed(), 1 - prevalence)
