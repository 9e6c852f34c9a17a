"""From logits to risks and decisions, by values that are fitted once on held-out predictions."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.files import Json
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks.decision import (
    FIXED,
    LARGEST,
    SENSITIVITY,
    SPECIFICITY,
    Decision,
    fixed_threshold,
    threshold_for,
    wanted_decision,
)
from cxr_jax.tasks.task import Task

OUT_OF_FOLD = "out-of-fold predictions for the training images"
VALIDATION = "predictions for the validation images"


class HeldOut(NamedTuple):
    """Logits for labelled images that the model which gave them did not learn from."""

    logits: np.ndarray
    targets: np.ndarray
    patients: np.ndarray  # a number for each image's patient
    description: str


def _reached(
    task: Task, held_out: HeldOut, risks: np.ndarray, cutoffs: dict[str, float]
) -> dict[str, dict[str, float]]:
    """See `Decision.reached`. It leaves out a class that all or none of the images have."""
    from sklearn.metrics import roc_auc_score

    membership, known = task.membership(held_out.targets), task.known(held_out.targets)
    called = task.membership(task.decide_at(risks, cutoffs))
    reached = {}
    for index, name in enumerate(task.classes):
        ill, well = membership[:, index], known[:, index] & ~membership[:, index]
        if ill.any() and well.any():
            reached[name] = {
                "auc": float(roc_auc_score(ill[ill | well], risks[ill | well, index])),
                "sensitivity": float(called[ill, index].mean()),
                "specificity": float(1 - called[well, index].mean()),
                "patients_positive": len(np.unique(held_out.patients[ill])),
                "patients_negative": len(np.unique(held_out.patients[well])),
            }
    return reached


@dataclasses.dataclass(frozen=True)
class Calibration:
    temperature: float | list[float] = 1.0  # findings have one each
    # For each class, the probability that gives `report.sensitivity`. No prediction uses these.
    thresholds: dict[str, float] = dataclasses.field(default_factory=dict)
    bias: float | list[float] = 0.0  # added to each logit after the temperature
    decision: Decision = dataclasses.field(default_factory=Decision)

    @classmethod
    def fit(
        cls, task: Task, held_out: HeldOut, report: ReportSettings, *, skewed: bool = True
    ) -> Self:
        """`skewed` says that the model may have learnt other class shares than these images have.

        Where it did not, the rule `largest` gets no bias, and so decides as the papers do.
        """
        wanted = wanted_decision(report)
        with_bias = skewed or wanted.rule != LARGEST
        temperature, bias = task.fit_scaling(held_out.logits, held_out.targets, with_bias)
        risks = cls(temperature, bias=bias).risks(task, held_out.logits)
        columns = dict(zip(task.classes, task.membership(held_out.targets).T, strict=True))
        thresholds = {
            label: threshold_for(risks[present, index], report.sensitivity)
            for index, (label, present) in enumerate(columns.items())
            if present.any()
        }
        patients = {
            label: len(np.unique(held_out.patients[present])) for label, present in columns.items()
        }
        cutoffs = task.fit_cutoffs(wanted, risks, held_out.targets)
        decision = dataclasses.replace(
            wanted,
            cutoffs=cutoffs,
            reached=_reached(task, held_out, risks, cutoffs),
            patients=patients,
            fitted_on=held_out.description,
        )
        return cls(temperature, thresholds, bias, decision)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        return cls(**{**stored, "decision": Decision(**stored.get("decision", {}))})

    def at_threshold(self, task: Task, threshold: float | None) -> Self:
        """The same risks, with the disease or each finding called from `threshold` up, if given."""
        if threshold is None:
            return self
        wanted = dataclasses.replace(self.decision, rule=FIXED, aim=fixed_threshold(threshold))
        task.check_decision(wanted)
        cutoffs = dict.fromkeys(task.diseases(wanted.positive), threshold)
        reached = {  # the two rates were those of the other threshold
            name: {key: own[key] for key in own if key not in (SENSITIVITY, SPECIFICITY)}
            for name, own in wanted.reached.items()
        }
        decision = dataclasses.replace(wanted, cutoffs=cutoffs, reached=reached)
        return dataclasses.replace(self, decision=decision)

    def risks(self, task: Task, logits: np.ndarray) -> np.ndarray:
        """Calibrated probabilities (..., classes). Every reported score passes through here."""
        if not np.isfinite(logits).all():
            raise UserError(
                "The model gives scores that are not finite, so its weights are damaged. "
                "Restore them from a copy."
            )
        return task.probabilities(logits.astype(float) / self.temperature + self.bias)

    def decide(self, task: Task, risks: np.ndarray) -> np.ndarray:
        return task.decide_at(risks, self.decision.cutoffs)
