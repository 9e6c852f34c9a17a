"""Any number of findings for each image, each under its own sigmoid."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.tasks.decision import FIXED, LARGEST, NEVER, Decision, cutoff_for
from cxr_jax.tasks.finding_labels import NO_FINDING, read_findings, write_findings
from cxr_jax.tasks.scaling import fit_scaling
from cxr_jax.tasks.task import Task

UNCERTAIN = -1
FEWEST_CASES = 3  # with and without a finding, to fit its risks and its threshold


def _can_fit(targets: np.ndarray) -> bool:
    return min((targets == 1).sum(), (targets == 0).sum()) >= FEWEST_CASES


class Findings(Task):
    """A target is a row with 1, 0 or `UNCERTAIN` for each finding. No loss counts an uncertain one."""

    kind = "findings"
    exclusive = False

    @override
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        index_of = {name: index for index, name in enumerate(self.classes)}
        targets = np.zeros((len(labels), len(self.classes)), np.int8)
        for row, label in zip(targets, labels, strict=True):
            listed = read_findings(label)
            row[[index_of[name] for name in listed.uncertain]] = UNCERTAIN
            row[[index_of[name] for name in listed.present]] = 1
        return targets

    @override
    def label_of(self, decision: np.ndarray) -> str:
        present = itertools.compress(self.classes, decision == 1)
        uncertain = itertools.compress(self.classes, decision == UNCERTAIN)
        return write_findings(present, uncertain)

    @override
    def strata(self, labels: Sequence[str]) -> np.ndarray:
        """Each image's rarest finding, as the rare ones are those that a part could lack."""
        membership = self.membership(self.targets(labels))
        rarest = np.where(membership, membership.sum(0), np.inf).argmin(1)
        return np.where(membership.any(1), np.array(self.classes)[rarest], NO_FINDING)

    @override
    def membership(self, targets: np.ndarray) -> np.ndarray:
        return targets == 1

    @override
    def known(self, targets: np.ndarray) -> np.ndarray:
        return targets != UNCERTAIN

    @override
    def example_weights(self, targets: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return np.ones(targets.shape[:-1], np.float32)

    @override
    def training_losses(self, logits: Any, targets: Any, smoothing: float) -> Any:
        import optax

        truth = (targets == 1) * (1 - smoothing) + smoothing / 2
        losses = optax.sigmoid_binary_cross_entropy(logits, truth)
        return (losses * self.known(targets)).mean(-1)

    @override
    def log_losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        against_truth = np.where(targets == 1, -logits, logits).astype(float)
        return (np.logaddexp(0, against_truth) * self.known(targets)).mean(-1)

    @override
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits.astype(float)))

    @override
    def decide(self, logits: Any) -> Any:
        return (logits >= 0).astype(np.int8)

    @override
    def decide_at(self, risks: np.ndarray, cutoffs: Mapping[str, float]) -> np.ndarray:
        thresholds = np.array([cutoffs.get(name, 0.5) for name in self.classes])
        return ((risks >= thresholds) & (thresholds < NEVER)).astype(np.int8)

    @override
    def hits(self, decisions: Any, targets: Any) -> Any:
        return ((decisions == targets) | (targets == UNCERTAIN)).all(-1)

    @override
    def diseases(self, positive: str = "") -> tuple[str, ...]:
        return self.classes

    @override
    def check_decision(self, wanted: Decision) -> None:
        if wanted.positive:
            raise UserError(
                "report.positive is for two classes, and this set lists several findings. To tell "
                f"one from all else, set --config.data.columns.label={wanted.positive}."
            )

    @override
    def fit_scaling(
        self, logits: np.ndarray, targets: np.ndarray, with_bias: bool
    ) -> tuple[list[float], list[float]]:
        temperatures, biases = [], []
        for own_logits, own_targets in zip(logits.T, targets.T, strict=True):
            temperature, bias = 1.0, np.zeros(2)
            if _can_fit(own_targets):
                known = self.known(own_targets)
                as_two_classes = np.outer(own_logits[known], [0, 1])
                membership = own_targets[known, None] == [0, 1]
                temperature, bias = fit_scaling(as_two_classes, membership, with_bias=with_bias)
            temperatures.append(temperature)
            biases.append(float(bias[1] - bias[0]))
        return temperatures, biases

    @override
    def fit_cutoffs(
        self, wanted: Decision, risks: np.ndarray, targets: np.ndarray
    ) -> dict[str, float]:
        cutoffs = dict.fromkeys(self.classes, NEVER)
        for name, own_risks, own_targets in zip(self.classes, risks.T, targets.T, strict=True):
            if wanted.rule in (FIXED, LARGEST) or _can_fit(own_targets):
                known = self.known(own_targets)
                cutoffs[name] = cutoff_for(wanted, own_risks[known], own_targets[known] == 1)
        return cutoffs
