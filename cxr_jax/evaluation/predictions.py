"""What a model said of some labelled images, and its form in predictions.csv."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.data.groups import person_numbers
from cxr_jax.data.subgroups import metadata_columns
from cxr_jax.errors import UserError
from cxr_jax.files import read_csv, write_csv
from cxr_jax.metrics.sample import Cases, Sample
from cxr_jax.tasks import Task
from cxr_jax.tasks.calibration import Calibration

_PATIENT, _FOLD = "patient", "fold"
_THEIRS = "source_"  # before a user's column that has the name of one of ours


def _probability_columns(task: Task) -> list[str]:
    return [f"p_{label}" for label in task.classes]


def prediction_header(task: Task) -> list[str]:
    return ["path", "prediction", *_probability_columns(task)]


def prediction_row(
    task: Task, path: str, decision: np.ndarray, probabilities: np.ndarray
) -> list[object]:
    return [path, task.label_of(decision), *probabilities.tolist()]


def _distinct_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names that clash with none, even for a reader that ignores case."""
    used = {name.casefold() for name in taken}
    names = []
    for name in wanted:
        while name.casefold() in used:
            name = _THEIRS + name
        used.add(name.casefold())
        names.append(name)
    return names


def _source_columns(examples: Sequence[Example]) -> dict[str, list[str]]:
    columns = dict(metadata_columns(examples))
    # Two sites may both have a patient 1, and a site that a folder names is in no column yet.
    sites = [example.site for example in examples]
    if len(set(sites)) > 1 and sites not in columns.values():
        columns.setdefault("site", sites)
    return columns


@dataclasses.dataclass(frozen=True)
class Predictions:
    task: Task
    examples: list[Example]
    probabilities: np.ndarray  # (n, classes)
    decisions: np.ndarray  # shaped like the targets
    folds: list[str] | None = None  # in a cross-validation, the fold that held each image out

    @classmethod
    def of_logits(
        cls, task: Task, examples: list[Example], logits: np.ndarray, calibration: Calibration
    ) -> Self:
        risks = calibration.risks(task, logits)
        return cls(task, examples, risks, calibration.decide(task, risks))

    @functools.cached_property
    def targets(self) -> np.ndarray:
        return self.task.targets([example.label for example in self.examples])

    @functools.cached_property
    def membership(self) -> np.ndarray:
        return self.task.membership(self.targets)

    @functools.cached_property
    def correct(self) -> np.ndarray:
        return self.task.hits(self.decisions, self.targets)

    @functools.cached_property
    def groups(self) -> np.ndarray:
        """A number for each image's patient, which is what intervals resample."""
        return person_numbers(self.examples)

    @functools.cached_property
    def sample(self) -> Sample:
        known, called = self.task.known(self.targets), self.task.membership(self.decisions)
        columns = (self.membership, known, called, self.probabilities.astype(float))
        return Sample(*columns, self.groups, self.task.exclusive)

    def cases(self, name: str) -> Cases:
        """One class or finding against the rest, without the images whose label is uncertain."""
        return self.sample.cases(self.task.classes.index(name))

    def select(self, rows: list[int]) -> "Predictions":
        examples = [self.examples[row] for row in rows]
        folds = self.folds and [self.folds[row] for row in rows]
        probabilities, decisions = self.probabilities[rows], self.decisions[rows]
        return Predictions(self.task, examples, probabilities, decisions, folds)

    def table(self) -> tuple[list[str], list[list[object]]]:
        """The header and the rows of predictions.csv."""
        columns = {"label": [example.label for example in self.examples]}
        if any(example.patient for example in self.examples):
            columns[_PATIENT] = [example.patient for example in self.examples]
        if self.folds:
            columns[_FOLD] = self.folds
        theirs = _source_columns(self.examples)
        ours = [*prediction_header(self.task), "label", _PATIENT, _FOLD]
        columns |= zip(_distinct_names(theirs, ours), theirs.values(), strict=True)
        said = zip(self.examples, self.decisions, self.probabilities, strict=True)
        rows = [prediction_row(self.task, example.path, *answer) for example, *answer in said]
        for cells in columns.values():
            for row, cell in zip(rows, cells, strict=True):
                row.append(cell)
        return [*prediction_header(self.task), *columns], rows

    def write(self, path: Path) -> None:
        write_csv(path, *self.table())

    @classmethod
    def read(cls, path: Path, task: Task, examples: list[Example]) -> Self:
        """The saved predictions for these examples, found by path in a table of any order."""
        saved = read_csv(path)
        columns = _probability_columns(task)
        try:
            row_of = {row["path"]: row for row in saved}
            rows = [row_of[example.path] for example in examples]
            decisions = task.targets([row["prediction"] for row in rows])
            probabilities = np.array([[float(row[name]) for name in columns] for row in rows])
            if not ((probabilities >= 0) & (probabilities <= 1)).all():
                raise ValueError("not probabilities")
        except (KeyError, ValueError):
            raise UserError(
                f"{path} no longer holds a prediction for each test image. Delete metrics.json "
                "beside it, and run the training command again."
            ) from None
        folds = [row[_FOLD] for row in rows] if rows and _FOLD in rows[0] else None
        return cls(task, examples, probabilities, decisions, folds)
