"""One class for each image, under a softmax."""

from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.tasks.class_names import disease_class
from cxr_jax.tasks.decision import BALANCED, LARGEST, Decision, cutoff_for
from cxr_jax.tasks.scaling import fit_scaling, log_softmax
from cxr_jax.tasks.task import Task


class SingleLabel(Task):
    """A target is the index of the image's class."""

    kind = "single_label"
    exclusive = True

    @override
    def targets(self, labels: Sequence[str]) -> np.ndarray:
        index_of = {label: index for index, label in enumerate(self.classes)}
        return np.array([index_of[label] for label in labels], np.int32)

    @override
    def label_of(self, decision: np.ndarray) -> str:
        return self.classes[int(decision)]

    @override
    def strata(self, labels: Sequence[str]) -> np.ndarray:
        return np.array(labels)

    @override
    def membership(self, targets: np.ndarray) -> np.ndarray:
        return targets[:, None] == np.arange(len(self.classes))

    @override
    def known(self, targets: np.ndarray) -> np.ndarray:
        return np.ones((len(targets), len(self.classes)), bool)

    @override
    def example_weights(self, targets: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
        return class_weights[targets]

    @override
    def training_losses(self, logits: Any, targets: Any, smoothing: float) -> Any:
        import jax
        import optax

        truth = optax.smooth_labels(jax.nn.one_hot(targets, len(self.classes)), smoothing)
        return optax.softmax_cross_entropy(logits, truth)

    @override
    def log_losses(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -(self.membership(targets) * log_softmax(logits)).sum(-1)

    @override
    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(logits))

    @override
    def decide(self, logits: Any) -> Any:
        return logits.argmax(-1)

    @override
    def decide_at(self, risks: np.ndarray, cutoffs: Mapping[str, float]) -> np.ndarray:
        if len(cutoffs) == 1:
            ((disease, threshold),) = cutoffs.items()
            index = self.classes.index(disease)
            return np.where(risks[..., index] >= threshold, index, 1 - index)
        divisors = np.array([cutoffs.get(label, 1.0) for label in self.classes])
        return (risks / divisors).argmax(-1)

    @override
    def hits(self, decisions: Any, targets: Any) -> Any:
        return decisions == targets

    @override
    def diseases(self, positive: str = "") -> tuple[str, ...]:
        return (disease_class(self.classes, positive).name,) if len(self.classes) == 2 else ()

    @override
    def check_decision(self, wanted: Decision) -> None:
        if not self.diseases(wanted.positive) and wanted.rule not in (BALANCED, LARGEST):
            raise UserError(
                f"One threshold cannot choose among {len(self.classes)} classes. Use "
                "report.decision=balanced or largest, or merge classes with data.relabel."
            )

    @override
    def fit_scaling(
        self, logits: np.ndarray, targets: np.ndarray, with_bias: bool
    ) -> tuple[float, list[float]]:
        membership = self.membership(targets)
        # A class that the sample lacks would get a bias that rules it out for good.
        with_bias = with_bias and bool(membership.any(0).all())
        temperature, bias = fit_scaling(logits, membership, with_bias=with_bias)
        return temperature, bias.tolist()

    @override
    def fit_cutoffs(
        self, wanted: Decision, risks: np.ndarray, targets: np.ndarray
    ) -> dict[str, float]:
        self.check_decision(wanted)
        membership = self.membership(targets)
        if wanted.rule == LARGEST:
            return {}
        for label, members in zip(self.classes, membership.T, strict=True):
            if not members.any():
                raise UserError(
                    f"No image of the class {label!r} is there to set the threshold on. Add some "
                    "to the validation part, or use report.decision=largest."
                )
        called = self.diseases(wanted.positive) or self.classes
        return {
            label: cutoff_for(wanted, risks[:, index], membership[:, index])
            for index, label in enumerate(self.classes)
            if label in called
        }
