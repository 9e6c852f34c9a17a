"""Altered copies of the images that a model learns from, as further rows of their set.

A copy depends on its picture alone, so its features are cached like any image's, for every seed.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cxr_jax.data.dataset import Dataset, Views
from cxr_jax.data.splits import Split
from cxr_jax.data.store import Facts
from cxr_jax.preprocess.view import View
from cxr_jax.tasks import Task
from cxr_jax.training.stages import VALIDATION_COPY, Recipe, Stage

_VERSION = 1  # part of each copy's cache key: raise it when the same picture would give another


class _Copy(NamedTuple):
    row: int
    label: str
    alter: Callable[[np.ndarray, int, int], np.ndarray]
    number: int


class Enlarged(NamedTuple):
    data: Dataset
    split: Split
    originals: np.ndarray  # the row that each row is, or is a copy of

    def class_weights(self, task: Task, stage: Stage) -> np.ndarray:
        targets = task.targets(self.data.labels)[self.split.rows(*stage.parts)]
        return stage.class_weights(task.membership(targets))


class _WithCopies:
    """A store that also serves copies of its views."""

    def __init__(self, data: Dataset, copies: dict[str, _Copy]) -> None:
        self.preprocessing = data.store.preprocessing
        self._data, self._copies = data, copies

    def view(self, path: str, facts: Facts) -> View:
        copy = self._copies.get(facts.picture)
        if copy is None:
            return self._data.store.view(path, facts)
        view = self._data.view(copy.row)
        return dataclasses.replace(view, pixels=copy.alter(view.pixels, 0, copy.number))


def _plan(data: Dataset, rows: list[int], recipe: Recipe) -> list[_Copy]:
    # Imported late, as most recipes need no SciPy here.
    from cxr_jax.preprocess.acquisition import altered_copy
    from cxr_jax.preprocess.opacities import painted_copy

    numbers = range(1, recipe.main.augment.copies + 1)
    copies = [_Copy(row, data.labels[row], altered_copy, n) for n in numbers for row in rows]
    if recipe.painting:
        normal, disease = recipe.painting
        copies += [
            _Copy(row, disease, painted_copy, 1) for row in rows if data.labels[row] == normal
        ]
    return copies


def with_copies(data: Dataset, split: Split, recipe: Recipe) -> Enlarged:
    """The set and its split with the copies after the last row. No copy is validated or tested on."""
    if not (recipe.main.augment.copies or recipe.painting):
        return Enlarged(data, split, np.arange(len(data)))
    learnt = split.rows(*(part for stage in recipe.stages for part in stage.parts))
    copies = _plan(data, learnt.tolist(), recipe)
    names = [f"{data.pictures[c.row]}/{c.alter.__name__}/{c.number}/{_VERSION}" for c in copies]
    rows = [copy.row for copy in copies]
    examples = [dataclasses.replace(data.examples[c.row], label=c.label) for c in copies]
    facts = [
        dataclasses.replace(data.facts[row], picture=name)
        for row, name in zip(rows, names, strict=True)
    ]
    store: Views = _WithCopies(data, dict(zip(names, copies, strict=True)))
    enlarged = dataclasses.replace(
        data,
        examples=data.examples + examples,
        facts=data.facts + facts,
        thumbnails=np.concatenate([data.thumbnails, data.thumbnails[rows]]),
        store=store,
    )
    parts = np.where(split.parts[rows] == "train", "train", VALIDATION_COPY)
    numbers = split.numbers.max() + 1 + np.arange(len(rows))
    originals = np.concatenate([np.arange(len(data)), rows]).astype(int)
    enlarged_split = dataclasses.replace(
        split,
        parts=np.concatenate([split.parts, parts]),
        numbers=np.concatenate([split.numbers, numbers]),
        folds=split.folds[originals],
    )
    return Enlarged(enlarged, enlarged_split, originals)
