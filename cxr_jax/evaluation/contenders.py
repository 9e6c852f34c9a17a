"""Models and readers whose answers are lined up on the same images, so that they can be compared."""

import dataclasses
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax.data.examples import Example, label_key
from cxr_jax.data.groups import person_numbers
from cxr_jax.data.sources.findings import finding_key
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.metrics.sample import Sample
from cxr_jax.tasks import Task


class Truth(NamedTuple):
    """The labelled images that everyone's answers are matched to."""

    task: Task
    examples: list[Example]
    keys: Sequence[Hashable] = ()  # what each image is, for finding it among a model's

    def name_key(self, name: str) -> str:
        """The same for two spellings of a class or a finding."""
        return label_key(name) if self.task.exclusive else finding_key(name)


@dataclasses.dataclass(frozen=True)
class Answers:
    """What one model or table says, with a row for each image of the truth."""

    name: str
    kind: str  # such as "run" or "table"
    total: int  # of images that it has an answer for, in the truth or not
    rows: np.ndarray  # bool (n,): the images that it has an answer for
    columns: np.ndarray  # bool (classes,): the classes or findings that it speaks of
    risks: np.ndarray | None  # (n, classes). Only their order counts, so any scale will do
    called: np.ndarray | None  # bool (n, classes)
    notes: tuple[str, ...] = ()  # how it was read, in sentences that name no file


@dataclasses.dataclass(frozen=True)
class Contender:
    """Answers on the images and the findings that all have in common."""

    answers: Answers
    sample: Sample  # with zeros for the risks or the decisions that it lacks

    @property
    def has_risks(self) -> bool:
        return self.answers.risks is not None

    @property
    def has_decisions(self) -> bool:
        return self.answers.called is not None

    @property
    def notes(self) -> list[str]:
        """What a reader should know of it, in sentences that name no file."""
        notes = list(self.answers.notes)
        if unused := self.answers.total - len(self.sample):
            notes.append(
                f"Of its {self.answers.total:,} predictions, {unused:,} are left out, as not "
                "everyone has one for those images."
            )
        return notes


class Lineup(NamedTuple):
    task: Task
    positive: str  # the disease among two classes, and otherwise empty
    contenders: list[Contender]


def model_answers(
    name: str, kind: str, predictions: Predictions, keys: Sequence[Hashable], truth: Truth
) -> Answers:
    """`keys` say what each of the predicted images is, as the truth's own do."""
    task = predictions.task
    column_of = {truth.name_key(label): column for column, label in enumerate(task.classes)}
    columns = np.array([column_of.get(truth.name_key(label), -1) for label in truth.task.classes])
    has_same_classes = (columns >= 0).all() and len(columns) == len(task.classes)
    if task.kind != truth.task.kind or (task.exclusive and not has_same_classes):
        raise UserError(
            f"{name} tells {', '.join(task.classes)}, and another model "
            f"{', '.join(truth.task.classes)}. Compare models of the same classes, or of findings."
        )
    row_of = {key: row for row, key in enumerate(keys)}
    rows = np.array([row_of.get(key, -1) for key in truth.keys])
    cells = np.ix_(rows, columns)
    risks, called = predictions.sample.risks[cells], predictions.sample.called[cells]
    return Answers(name, kind, len(keys), rows >= 0, columns >= 0, risks, called)


def line_up(truth: Truth, everyone: Sequence[Answers], positive: str) -> Lineup:
    rows = np.flatnonzero(np.all([answers.rows for answers in everyone], 0))
    columns = np.flatnonzero(np.all([answers.columns for answers in everyone], 0))
    if not len(rows):
        counts = ", ".join(f"{answers.name} has {answers.total}" for answers in everyone)
        raise UserError(
            f"No image has a prediction from all of them ({counts}). "
            "Compare them on one set with --data SOURCE."
        )
    if not len(columns):
        raise UserError("No finding has predictions from all of them. Check the findings' names.")
    examples = [truth.examples[row] for row in rows]
    targets = truth.task.targets([example.label for example in examples])
    present = truth.task.membership(targets)[:, columns]
    known = truth.task.known(targets)[:, columns]
    patients = person_numbers(examples)
    cells = np.ix_(rows, columns)

    def contender(answers: Answers) -> Contender:
        called = np.zeros_like(present) if answers.called is None else answers.called[cells]
        risks = np.zeros(present.shape) if answers.risks is None else answers.risks[cells]
        sample = Sample(present, known, called, risks, patients, truth.task.exclusive)
        return Contender(answers, sample)

    task = dataclasses.replace(truth.task, classes=tuple(truth.task.classes[c] for c in columns))
    return Lineup(task, positive, list(map(contender, everyone)))
