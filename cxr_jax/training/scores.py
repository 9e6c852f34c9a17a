"""Choosing between models by how they rank held-out images."""

import numpy as np

from cxr_jax.metrics.intervals import Measured, stacked
from cxr_jax.metrics.ranking import measure_auc, ranked_columns
from cxr_jax.metrics.sample import Sample
from cxr_jax.runs.record import Finetuning
from cxr_jax.tasks import Task
from cxr_jax.tasks.calibration import HeldOut

BY_AUC = "validation_auc"
_CHANCE = Measured(0.5, np.zeros(1), 1)  # for images that all have the same label


def _aucs(
    task: Task, logits: np.ndarray, targets: np.ndarray, patients: np.ndarray
) -> list[Measured]:
    present, known = task.membership(targets), task.known(targets)
    called = task.membership(task.decide(logits))
    sample = Sample(present, known, called, task.probabilities(logits), patients, task.exclusive)
    return [measure_auc(cases) for cases in ranked_columns(sample)] or [_CHANCE]


def _mean(aucs: list[Measured]) -> float:
    return float(np.mean([auc.value for auc in aucs]))


def mean_auc(task: Task, logits: np.ndarray, targets: np.ndarray) -> float:
    return _mean(_aucs(task, logits, targets, np.arange(len(logits))))


def judge_finetuning(task: Task, frozen: HeldOut, tuned: np.ndarray, epochs: int) -> Finetuning:
    """A gain within its standard error is no reason to give up a backbone that travels well."""
    before = _aucs(task, frozen.logits, frozen.targets, frozen.patients)
    after = _aucs(task, tuned, frozen.targets, frozen.patients)
    changes = [new.influences - old.influences for old, new in zip(before, after, strict=True)]
    error = float(np.linalg.norm(stacked(changes).mean(0)))
    kept = _mean(after) - _mean(before) > error
    return Finetuning(kept, _mean(before), _mean(after), BY_AUC, epochs, error)
