"""The table of who is in a study: images, patients, labels and each metadata column."""

from collections.abc import Sequence

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.data.subgroups import ages_of, in_order, metadata_groups
from cxr_jax.evaluation.cells import Cell
from cxr_jax.evaluation.numbers import MISSING, percent
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json
from cxr_jax.reports.diseases import class_titles
from cxr_jax.reports.pages import under_shareable_names
from cxr_jax.reports.tables import Row, Table

_MOST_CLASS_COLUMNS = 4
_FEWEST_AGES = 5

type Columns = dict[str, np.ndarray]  # which examples each column counts


def _shares(title: str, members: np.ndarray, columns: Columns) -> Row:
    cells = []
    for rows in columns.values():
        count, total = int((members & rows).sum()), int(rows.sum())
        cells.append(Cell(f"{count:,}", percent(count / total) if total else ""))
    return Row(title, cells)


def _patients(examples: Sequence[Example], rows: np.ndarray) -> Cell:
    people = {examples[row].person for row in np.flatnonzero(rows).tolist()} - {None}
    return Cell(f"{len(people):,}" if people else MISSING)


def _median_age(ages: np.ndarray) -> Cell:
    """The ages of a few people would be their own."""
    known = ages[np.isfinite(ages)]
    if len(known) < _FEWEST_AGES:
        return Cell(MISSING)
    low, median, high = np.quantile(known, [0.25, 0.5, 0.75])
    return Cell(f"{median:.3g}", f"{low:.3g} to {high:.3g}")


def cohort_table(metrics: Json, predictions: Predictions, audited: Sequence[Example]) -> Table:
    """Of a run's `audited` examples, those that were not scored built its model."""
    examples, task = list(predictions.examples), predictions.task
    if metrics["scored_on"] == "test":
        scored_paths = {example.path for example in examples}
        examples += [example for example in audited if example.path not in scored_paths]
    scored = np.arange(len(examples)) < len(predictions.examples)
    membership = task.membership(task.targets([example.label for example in examples]))
    classes = dict(zip(class_titles(metrics).values(), membership.T, strict=True))

    name = "Scored" if scored.all() else "Test"
    wholes = {name: scored} if scored.all() else {"Training and validation": ~scored, name: scored}
    columns = dict(wholes)
    if task.exclusive and len(classes) <= _MOST_CLASS_COLUMNS:
        columns |= {f"{name}: {title}": scored & members for title, members in classes.items()}

    rows = [
        Row("Images", [Cell(f"{own.sum():,}") for own in columns.values()]),
        Row("Patients", [_patients(examples, own) for own in columns.values()]),
    ]
    if ages := ages_of(examples):
        medians = [_median_age(np.array(ages)[own]) for own in columns.values()]
        rows.append(Row("Age in years, median (quartiles)", medians))
    rows += [Row("Label"), *(_shares(title, members, wholes) for title, members in classes.items())]
    members_by_group = {
        column: {group: groups == group for group in in_order(groups)}
        for column, groups in metadata_groups(examples, metrics["age_bands"]).items()
    }
    named = under_shareable_names(members_by_group, examples, metrics["age_bands"])
    for column, groups in named.items():
        rows += [Row(column), *(_shares(group, members, columns) for group, members in groups)]
    return Table(["", *columns], rows, note="Every row but Patients is taken over images.")
