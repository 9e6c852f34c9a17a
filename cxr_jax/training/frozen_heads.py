"""Training many heads on one table of features, each on rows of its own.

Reading the features is most of the work, so the heads learn side by side from the same batches.
That is what makes out-of-fold predictions and cross-validation cheap.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from cxr_jax.data.splits import NO_FOLD
from cxr_jax.models.heads import SCALING
from cxr_jax.models.network import Variables
from cxr_jax.models.spec import ModelSpec
from cxr_jax.training.copies import Enlarged
from cxr_jax.training.feature_table import FeatureTable
from cxr_jax.training.feeding import feature_feed
from cxr_jax.training.loop import Examples, Trainer
from cxr_jax.training.recorder import check_finite
from cxr_jax.training.stages import Stage
from cxr_jax.training.step import replicate, to_host

_HEADS_AT_ONCE = 16


class TrainedHead(NamedTuple):
    variables: Variables  # of the head alone
    logits: np.ndarray  # for each image outside the test part, and NaN for those in it


def scaled_heads(
    head: Any, variables: Variables, features: FeatureTable, learns: np.ndarray
) -> list[Variables]:
    """`variables` with the scaling of each head's own rows, `learns` (heads, rows). One pass serves all."""
    if SCALING not in variables:
        return [variables] * len(learns)
    totals: list[dict[str, np.ndarray]] = [{} for _ in learns]
    patterns, pattern_of_row = np.unique(learns.T, axis=0, return_inverse=True)
    for number, learners in enumerate(patterns):
        if not learners.any():
            continue
        moments = head.moments_of(features, np.flatnonzero(pattern_of_row == number))
        for total in itertools.compress(totals, learners):
            total.update({name: total.get(name, 0) + value for name, value in moments.items()})
    return [{**variables, SCALING: {"head": head.scaling_from(total)}} for total in totals]


def _stacked(trees: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


class FrozenHeads:
    """Heads are named by the images that they learn from, as a bool mask. Each is trained once."""

    def __init__(
        self,
        spec: ModelSpec,
        stage: Stage,
        enlarged: Enlarged,
        features: FeatureTable,
        untrained: Variables,
        seed: int,
    ) -> None:
        self._spec, self._enlarged, self._features = spec, enlarged, features
        self._untrained = untrained
        targets = spec.task.targets(enlarged.data.labels)
        examples = Examples(feature_feed(features), targets, enlarged.split)
        self._trainer_of = functools.partial(Trainer, spec, stage, examples, seed)
        self._trained: dict[bytes, TrainedHead] = {}

    def _train_together(self, masks: Sequence[np.ndarray]) -> None:
        learns = np.stack(masks)[:, self._enlarged.originals]  # a copy goes where its image does
        trainer = self._trainer_of(learns)
        starts = scaled_heads(trainer.steps.model.head, self._untrained, self._features, learns)
        state = _stacked([trainer.steps.initial_state(variables) for variables in starts])
        state = replicate(state._replace(step=state.step[0]))
        while int(state.step) < trainer.last_step:
            state = trainer.finish_epoch(state, lambda *_: None)
        variables = to_host(state.variables)
        check_finite(variables, int(state.step))

        rows = self._enlarged.split.rows("train", "validation")
        rows = rows[rows < len(masks[0])]
        shape = (len(masks[0]), len(masks), len(self._spec.task.classes))
        logits = np.full(shape, np.nan, np.float32)
        logits[rows] = trainer.logits(state, rows)
        for number, mask in enumerate(masks):
            own = jax.tree.map(lambda leaf, number=number: leaf[number], variables)
            self._trained[mask.tobytes()] = TrainedHead(own, logits[:, number])

    def train(self, masks: Sequence[np.ndarray]) -> list[TrainedHead]:
        wanted = {mask.tobytes(): mask for mask in masks}
        missing = [mask for name, mask in wanted.items() if name not in self._trained]
        for group in itertools.batched(missing, _HEADS_AT_ONCE):
            self._train_together(group)
        return [self._trained[mask.tobytes()] for mask in masks]

    def out_of_fold(self, images: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Logits for the `images` that have a fold, each from a head that learnt the others."""
        masks = fold_masks(images, folds)
        heads = self.train(masks)
        logits = np.empty_like(heads[0].logits)
        for mask, head in zip(masks, heads, strict=True):
            logits[images & ~mask] = head.logits[images & ~mask]
        return logits[images & (folds != NO_FOLD)]


def fold_masks(images: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
    """The `images` less each of their folds in turn."""
    return [images & (folds != fold) for fold in np.unique(folds[images]) if fold != NO_FOLD]
