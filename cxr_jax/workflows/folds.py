"""The folds of a cross-validation: which images each one scores, and which its model may learn."""

from typing import NamedTuple

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example, label_key
from cxr_jax.data.groups import Pair, connected_groups
from cxr_jax.data.sources.words import commonest_spellings
from cxr_jax.data.splits import NO_FOLD, Split, draw_folds
from cxr_jax.errors import UserError, bullet_list, suggestion
from cxr_jax.tasks import Task

_SITE = "site"
_MOST_FOLDS = 100
_INNER_FOLDS = 5


class OuterFold(NamedTuple):
    name: str
    tested: np.ndarray  # bool, for each image
    learnt: np.ndarray
    inner: np.ndarray  # folds of the learnt images, on which this fold is calibrated


def _value(example: Example, column: str) -> str:
    for name, value in example.metadata.items():
        if label_key(name) == label_key(column):
            return value.strip()
    return example.site if label_key(column) == _SITE else ""


def _values_of(data: Dataset, scored: np.ndarray, column: str) -> np.ndarray:
    values = np.array([_value(example, column) for example in data.examples])
    if not any(values):
        names = {name for example in data.examples for name in example.metadata}
        advice = suggestion(column, sorted(names)) if names else "Give a manifest that has one."
        raise UserError(f"This source has no column {column!r} to make folds by. {advice}")
    if blank := [data.examples[row].path for row in np.flatnonzero(scored & (values == ""))]:
        raise UserError(f"These images have no {column}, so no fold:{bullet_list(blank)}")
    # "Site A" and "site a" are one site, which must not be on both sides of a fold.
    spellings = commonest_spellings(values.tolist(), label_key)
    values = np.array([spellings[value] for value in values.tolist()])
    count = len(set(values[scored]))
    if not 2 <= count <= _MOST_FOLDS:
        raise UserError(
            f"The column {column!r} has {count} different values, and folds need from 2 to "
            f"{_MOST_FOLDS}. Leave out --by for folds by patient."
        )
    return values


def _check_learnable(fold: OuterFold, data: Dataset, task: Task) -> None:
    membership = task.membership(task.targets(data.labels))
    for label, members in zip(task.classes, membership.T, strict=True):
        if task.exclusive and len(set(fold.inner[fold.learnt & members]) - {NO_FOLD}) < 2:
            raise UserError(
                f"Without the fold {fold.name!r}, too few patients of the class {label!r} are left "
                "to learn it and set its threshold. Every class must occur outside each fold."
            )


def outer_folds(
    data: Dataset, split: Split, task: Task, together: list[Pair], by: str | None, seed: int
) -> list[OuterFold]:
    """The split's own folds, or one for each value of the column `by`."""
    scored = split.folds != NO_FOLD
    values = _values_of(data, scored, by) if by else split.folds + 1
    names = np.unique(values[scored])
    groups = connected_groups(len(data), together)
    folds = []
    for name in names:
        tested = scored & (values == name)
        # A patient who was at two sites teaches neither's model.
        learnt = (split.parts != "test") & ~np.isin(groups, groups[tested])
        inner = split.folds  # so that two folds share the head that learnt neither
        if by or len(names) < 3:
            strata = task.strata(data.labels)
            inner = draw_folds(learnt & scored, strata, together, _INNER_FOLDS, seed)
        folds.append(OuterFold(str(name), tested, learnt, inner))
        _check_learnable(folds[-1], data, task)
    return folds
