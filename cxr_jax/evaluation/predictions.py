"""What a model said of some labelled images, and its form in predictions.csv."""

import dataclasses
import functools
from pathlib import Path
from typing import Self

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.data.groups import person_numbers
from cxr_jax.errors import UserError
from cxr_jax.files import read_csv, write_csv
from cxr_jax.metrics.sample import Cases, Sample
from cxr_jax.tasks import Task


def _probability_columns(task: Task) -> list[str]:
    return [f"p_{label}" for label in task.classes]


def prediction_header(task: Task) -> list[str]:
    return ["path", "prediction", *_probability_columns(task)]


def prediction_row(
    task: Task, path: str, decision: np.ndarray, probabilities: np.ndarray
) -> list[object]:
    return [path, task.label_of(decision), *probabilities.tolist()]


@dataclasses.dataclass(frozen=True)
class Predictions:
    task: Task
    examples: list[Example]
    probabilities: np.ndarray  # (n, classes)
    decisions: np.ndarray  # shaped like the targets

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
        return Predictions(self.task, examples, self.probabilities[rows], self.decisions[rows])

    def write(self, path: Path) -> None:
        columns = zip(self.examples, self.decisions, self.probabilities, strict=True)
        rows = (
            [*prediction_row(self.task, example.path, decision, probabilities), example.label]
            for example, decision, probabilities in columns
        )
        write_csv(path, [*prediction_header(self.task), "label"], rows)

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
        return cls(task, examples, probabilities, decisions)
