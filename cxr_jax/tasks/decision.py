"""The one decision that a model stores, and the rules that choose its thresholds."""

import dataclasses
import math

import numpy as np

from cxr_jax.errors import UserError, suggestion
from cxr_jax.settings import ReportSettings

LARGEST, BALANCED, FIXED = "largest", "balanced", "fixed"
SENSITIVITY, SPECIFICITY = "sensitivity", "specificity"
NEVER = 1.0  # the threshold of a finding with too few cases to set one
_NAMED_RULES = (BALANCED, LARGEST, SENSITIVITY, SPECIFICITY)


@dataclasses.dataclass(frozen=True)
class Decision:
    """How risks become a prediction. The defaults take the largest probability."""

    rule: str = LARGEST
    aim: float | None = None  # the sensitivity, the specificity or the threshold that was asked for
    positive: str = ""  # the disease among two classes, where the user named it
    # The risk from which the disease, or each finding, is called. Among three classes or more,
    # the one whose risk is the largest multiple of its cutoff is called.
    cutoffs: dict[str, float] = dataclasses.field(default_factory=dict)
    patients: dict[str, int] = dataclasses.field(default_factory=dict)  # fitted on, by class
    fitted_on: str = ""  # the predictions that the risks and the cutoffs were fitted on, in words
    # What those predictions gave for each class against the rest: "auc", "sensitivity" and
    # "specificity", with "patients_positive" and "patients_negative". Other sites are held to it.
    reached: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict)


def fixed_threshold(value: float) -> float:
    if not 0 < value < 1:
        raise UserError(f"A threshold is a risk between 0 and 1, not {value:g}.")
    return value


def wanted_decision(report: ReportSettings) -> Decision:
    """The rule that the settings ask for, before anything is fitted."""
    aims = {SENSITIVITY: report.sensitivity, SPECIFICITY: report.specificity}
    if report.decision in _NAMED_RULES:
        return Decision(report.decision, aims.get(report.decision), report.positive)
    try:
        threshold = float(report.decision)
    except ValueError:
        raise UserError(
            f"Config key report.decision takes a rule or a threshold, not {report.decision!r}. "
            f"{suggestion(report.decision, _NAMED_RULES)}"
        ) from None
    return Decision(FIXED, fixed_threshold(threshold), report.positive)


def threshold_for(scores_of_positives: np.ndarray, sensitivity: float) -> float:
    """The highest threshold that at least `sensitivity` of these very scores reach."""
    needed = math.ceil(sensitivity * len(scores_of_positives) - 1e-9)
    return float(np.sort(scores_of_positives)[-needed])


def cutoff_for(wanted: Decision, risks: np.ndarray, present: np.ndarray) -> float:
    """One class's or finding's threshold, from its calibrated risks and where it is `present`."""
    if wanted.rule == LARGEST:
        return 0.5
    if wanted.rule == BALANCED:
        # With calibrated risks, the prevalence gives the best mean recall. It rests on every
        # image, and so varies far less than the best point of a ROC curve does.
        return float(risks.mean())
    assert wanted.aim is not None
    if wanted.rule == FIXED:
        return wanted.aim
    # Weibull's quantile meets the aim on average in new patients, and not only in these.
    if wanted.rule == SENSITIVITY:
        return float(np.quantile(risks[present], 1 - wanted.aim, method="weibull"))
    highest_negative = np.quantile(risks[~present], wanted.aim, method="weibull")
    return float(np.nextafter(highest_negative, 1))
