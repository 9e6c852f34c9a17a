"""Reading anyone's table of predictions: another tool's scores, or a radiologist's decisions."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cxr_jax.data.examples import label_key
from cxr_jax.data.sources.columns import find_column, read_manifest_table
from cxr_jax.data.sources.findings import labels_of_cells
from cxr_jax.data.sources.tables import Table
from cxr_jax.data.sources.words import is_missing
from cxr_jax.errors import UserError, suggestion
from cxr_jax.evaluation.contenders import Answers, Truth
from cxr_jax.evaluation.path_matching import match_paths
from cxr_jax.settings import Columns
from cxr_jax.tasks.class_names import Disease
from cxr_jax.tasks.finding_labels import read_findings

_DECISION_COLUMNS = ("prediction", "predicted", "pred", "decision", "read")
_SCORE_COLUMNS = ("probability", "prob", "risk", "score", "p")
_MEANS_DISEASE = dict.fromkeys(("1", "yes", "true", "positive", "abnormal"), True)
_MEANS_DISEASE |= dict.fromkeys(("0", "no", "false", "negative", "normal"), False)


def _number(cell: str) -> float:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


class _Scores(NamedTuple):
    values: np.ndarray  # (rows, classes), NaN where a cell is empty
    columns: np.ndarray  # bool (classes,): those that the table has scores for


@dataclasses.dataclass(frozen=True)
class _Reader:
    """The scores and the decisions of some rows of a table, under the truth's names."""

    table: Table
    rows: list[int]
    truth: Truth
    disease: Disease | None  # among two classes
    label_map: Mapping[str, str]

    def cells(self, column: str) -> list[str]:
        return [self.table.columns[column][row] for row in self.rows]

    def where(self, place: int, column: str) -> str:
        return self.table.where(self.rows[place], column)

    def first_of(self, names: Sequence[str]) -> str:
        return next((name for name in names if name in self.table.columns), "")

    def class_index(self, name: str) -> int | None:
        key = self.truth.name_key
        mapped = {key(theirs): key(ours) for theirs, ours in self.label_map.items()}
        index_of = {key(label): index for index, label in enumerate(self.truth.task.classes)}
        return index_of.get(key(name), index_of.get(mapped.get(key(name), "")))

    def disease_index(self, column: str) -> int:
        """The class that a bare score, a 1 or a "yes" in this column stands for."""
        assert self.disease
        if self.disease.source == "assumed":
            raise UserError(
                f"{self.table.path}, column {column!r} does not say which of "
                f"{' and '.join(self.truth.task.classes)} it means. Add --positive CLASS."
            )
        return self.truth.task.classes.index(self.disease.name)

    def numbers(self, column: str) -> np.ndarray:
        cells = self.cells(column)
        values = np.array([_number(cell) for cell in cells])
        for place in np.flatnonzero(np.isnan(values)).tolist():
            if not is_missing(cells[place]):
                raise UserError(f"{self.where(place, column)}: {cells[place]!r} is not a number.")
        return values

    def decision_column(self) -> str:
        """It is none if the column with that name holds probabilities."""
        column = self.first_of(_DECISION_COLUMNS)
        values = map(_number, self.cells(column)) if column and self.disease else ()
        return "" if any(0 < value < 1 for value in values) else column

    def _score_columns(self) -> dict[int, str]:
        """For each class that has one, its column: p_<class>, or else its bare name."""
        for prefix in ("p_", ""):
            names = [name for name in self.table.columns if name.startswith(prefix)]
            indexes = [self.class_index(self.table.titles[name][len(prefix) :]) for name in names]
            pairs = zip(indexes, names, strict=True)
            if columns := {index: name for index, name in pairs if index is not None}:
                break
        if self.disease and not columns:
            stand_ins = () if self.decision_column() else _DECISION_COLUMNS
            if column := self.first_of([*_SCORE_COLUMNS, *stand_ins]):
                columns[self.disease_index(column)] = column
        return columns

    def scores(self) -> _Scores | None:
        columns, classes = self._score_columns(), self.truth.task.classes
        if not columns:
            return None
        values = np.zeros((len(self.rows), len(classes)))
        for index, column in columns.items():
            values[:, index] = self.numbers(column)
        if self.disease and len(columns) == 1:
            (given,) = columns
            values[:, 1 - given] = 1 - values[:, given]
        elif self.truth.task.exclusive and len(columns) < len(classes):
            missing = next(name for index, name in enumerate(classes) if index not in columns)
            raise UserError(f"{self.table.path} has no column 'p_{missing}'. Give each class one.")
        has_scores = np.isin(np.arange(len(classes)), list(columns)) | self.truth.task.exclusive
        return _Scores(values, has_scores)

    def _class_called(self, cell: str, column: str) -> int | None:
        index = self.class_index(cell)
        if index is None and self.disease and label_key(cell) in _MEANS_DISEASE:
            disease = self.disease_index(column)
            return disease if _MEANS_DISEASE[label_key(cell)] else 1 - disease
        if index is None and not is_missing(cell):
            raise UserError(
                f"{self.where(self.cells(column).index(cell), column)}: {cell!r} is no class. "
                f"Empty the cell to leave the image out. {suggestion(cell, self.truth.task.classes)}"
            )
        return index

    def _classes_called(self, column: str) -> list[list[int] | None]:
        cells = self.cells(column)
        index_of = {cell: self._class_called(cell, column) for cell in dict.fromkeys(cells)}
        return [None if (index := index_of[cell]) is None else [index] for cell in cells]

    def _findings_called(self, column: str) -> list[list[int] | None]:
        labels, _ = labels_of_cells(self.cells(column), blank="absent")
        listed = {label: read_findings(label).present for label in set(labels) if label}
        index_of = {name: self.class_index(name) for names in listed.values() for name in names}
        if index_of and all(index is None for index in index_of.values()):
            raise UserError(
                f"{self.table.path}, column {column!r} names none of the findings "
                f"{', '.join(self.truth.task.classes)}. Write them as in Effusion|Mass."
            )
        indexes = {
            label: [index for name in names if (index := index_of[name]) is not None]
            for label, names in listed.items()
        }
        return [indexes.get(label) for label in labels]

    def decisions(self, column: str) -> np.ndarray:
        """(rows, classes) of 1 and 0, and NaN in a row that nobody read."""
        read = self._classes_called if self.truth.task.exclusive else self._findings_called
        called = np.zeros((len(self.rows), len(self.truth.task.classes)))
        for row, indexes in zip(called, read(column), strict=True):
            if indexes is None:
                row[:] = math.nan
            else:
                row[indexes] = 1
        return called

    def check_labels(self, images: Sequence[int]) -> None:
        """A table's own labels are not used, but where they differ it is about other images."""
        if not (self.truth.task.exclusive and "label" in self.table.columns):
            return
        index_of = {cell: self.class_index(cell) for cell in set(self.cells("label"))}
        for place, (cell, image) in enumerate(zip(self.cells("label"), images, strict=True)):
            example, index = self.truth.examples[image], index_of[cell]
            if index is not None and self.truth.task.classes[index] != example.label:
                raise UserError(
                    f"{self.where(place, 'label')}: {cell!r}, but {example.path} is labelled "
                    f"{example.label!r}. Correct the row, or drop the column if it is not the truth."
                )


def _decided_from(
    scores: np.ndarray, truth: Truth, disease: Disease | None
) -> tuple[np.ndarray | None, str]:
    """The decisions of a table that has only scores, and a sentence on them."""
    task = truth.task
    if task.exclusive and not disease:
        return task.membership(task.decide_at(scores, {})), "Its largest score is its decision."
    if (scores < 0).any() or (scores > 1).any():
        return None, "It has no decisions, and its scores are no probabilities: only AUC counts."
    decisions = task.decide_at(scores, {disease.name: 0.5} if disease else {})
    note = "It has no decisions, so it is read at a threshold of 0.5, which may not be its own."
    return task.membership(decisions), note


def _matched_rows(table: Table, truth: Truth) -> dict[int, int]:
    """For each image of the truth that the table lists, its row."""
    column = find_column(table, "path", "path")
    cells = table.cells(column)
    first_rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if first_rows.setdefault(cell, row) != row:
            raise UserError(
                f"{table.where(row, column)}: {cell!r} is listed twice. Keep one row for each "
                "image, and give each reader a file of their own."
            )
    paths = [example.path for example in truth.examples]
    row_of = match_paths(cells, table.path.parent, paths)
    if not row_of:
        raise UserError(
            f"{table.path} names none of the images that are compared. It lists {cells[0]!r}, and "
            f"they are such as {paths[0]!r}. Give their paths or file names, or choose the images "
            "with --data SOURCE."
        )
    return row_of


def table_answers(
    name: str, path: Path, truth: Truth, disease: Disease | None, label_map: Mapping[str, str]
) -> Answers:
    """A table with a column of images, and decisions, scores or both. An empty cell is no answer."""
    table = read_manifest_table(path, Columns())
    row_of = _matched_rows(table, truth)
    images = list(row_of)
    reader = _Reader(table, list(row_of.values()), truth, disease, label_map)
    reader.check_labels(images)
    scores, column = reader.scores(), reader.decision_column()
    if not (scores or column):
        raise UserError(
            f"{path} holds no predictions. Give it a column 'prediction' with the decisions, or "
            f"columns such as 'p_{truth.task.classes[-1]}' with scores, or both."
        )
    risks = scores.values if scores else None
    called = reader.decisions(column) if column else None
    given = np.hstack([part for part in (risks, called) if part is not None])
    answered = np.isfinite(given).all(1)

    notes = []
    if risks is not None and called is None:
        called, note = _decided_from(risks, truth, disease)
        notes = [note]
    if risks is None or np.isin(risks[answered], (0, 1)).all():  # 1 and 0 are decisions too
        risks, notes = None, ["It has decisions and no scores, so it has no AUC."]
    if empty := int((~answered).sum()):
        notes.append(f"Its rows with an empty cell ({empty:,}) count as not read.")

    def by_image(values: np.ndarray) -> np.ndarray:
        placed = np.zeros((len(truth.examples), *values.shape[1:]), values.dtype)
        placed[images] = values
        return placed

    return Answers(
        name,
        "table",
        total=len(table.row_numbers) - empty,
        rows=by_image(answered),
        columns=scores.columns if scores else np.ones(len(truth.task.classes), bool),
        risks=None if risks is None else by_image(risks),
        called=None if called is None else by_image(called == 1),
        notes=tuple(notes),
    )
