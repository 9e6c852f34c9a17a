"""Where a manifest keeps its labels, and whether they are classes, findings or one finding."""

import dataclasses
from collections.abc import Collection, Sequence

from cxr_jax.data.examples import label_key
from cxr_jax.data.sources import findings
from cxr_jax.data.sources.columns import find_column, missing_column
from cxr_jax.data.sources.finding_columns import (
    find_finding_columns,
    is_usual_finding,
    labels_of_columns,
    marks_of_finding,
)
from cxr_jax.data.sources.labels import renamings
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.tables import Table, column_key
from cxr_jax.errors import UserError
from cxr_jax.settings import SourceOptions


@dataclasses.dataclass(frozen=True)
class Labels:
    """Each row's label: a class as it is written, or else its findings as the tasks spell them."""

    cells: list[str]
    columns: list[str]  # those that hold labels, and so are no metadata
    sentences: list[str]
    lists_findings: bool = False
    picked_finding: str = ""

    @property
    def column(self) -> str:
        """The column of the labels, where they are in one."""
        return self.columns[0] if len(self.columns) == 1 else ""


def _classes(table: Table, name: str, options: SourceOptions) -> Labels:
    cells = [" ".join(cell.split()) for cell in table.columns[name]]
    renamed = renamings(options.relabel)
    for label in dict.fromkeys(cells):
        if label_key(label) in {"none", "nil"} - set(renamed):
            raise UserError(
                f"{table.where(cells.index(label), name)}: {label!r} could mean no finding or no "
                f"label. Give {flag('relabel', f'{label}={label}')} to keep it as a class, or "
                f"{flag('relabel', f'{label}=')} to leave those rows out."
            )
    sentences = []
    is_named = column_key(options.columns.label) != "label"
    if is_named and set(map(label_key, set(cells))) == {"1", ""} and "" not in renamed:
        sentences.append(
            f"The column {name!r} only marks its finding, so an empty cell is read as 0."
        )
        cells = [cell or "0" for cell in cells]
    return Labels(cells, [name], sentences)


def _lists_findings(cells: Sequence[str], options: SourceOptions) -> bool:
    if options.labels != "auto":
        return options.labels == "findings"
    renamed = renamings(options.relabel)
    listed = findings.split_cells(cells)
    return any(len(listed[cell]) > 1 for cell in listed if label_key(cell) not in renamed)


def _one_column(table: Table, name: str, options: SourceOptions) -> Labels:
    if not _lists_findings(table.columns[name], options):
        return _classes(table, name, options)
    cells, sentences = findings.labels_of_cells(table.columns[name], options.blank)
    sentence = f"The column {name!r} lists findings."
    if options.labels == "auto":
        sentence += f" {flag('labels', 'classes')} reads each cell as one class."
    return Labels(cells, [name], [sentence, *sentences], lists_findings=True)


def _several_columns(table: Table, names: list[str], options: SourceOptions) -> Labels:
    cells, sentences = labels_of_columns(table, names, options.blank)
    return Labels(cells, names, sentences, lists_findings=True)


def _picked_from_cells(table: Table, paths: Sequence[str], options: SourceOptions) -> Labels:
    """1 or 0 for whether any row of each image lists the finding."""
    finding = options.columns.label
    name = find_column(table, "label", "label")
    labels, sentences = findings.labels_of_cells(table.cells(name), options.blank)
    labels_of_image: dict[str, list[str]] = {}
    for path, label in zip(paths, labels, strict=True):
        labels_of_image.setdefault(path, []).extend([label] if label else [])
    marks = [
        findings.presence(findings.union(labels_of_image[path]), finding) if label else ""
        for path, label in zip(paths, labels, strict=True)
    ]
    if not name or findings.PRESENT not in marks:
        raise missing_column(table, "label", column_key(finding))
    cells = [findings.settled(mark, options.uncertain) for mark in marks]
    sentence = f"The label is 1 where the column {name!r} lists {finding}, and else 0."
    return Labels(cells, [name], [sentence, *sentences], picked_finding=finding)


def _named_column(
    table: Table, name: str, taken: Collection[str], options: SourceOptions
) -> Labels:
    """A column that the user chose, which may be one of several that each mark a finding."""
    marking = find_finding_columns(table, taken)
    others = [other for other in marking if other != name and is_usual_finding(other)]
    if name in marking and options.labels == "findings":
        labels = _several_columns(table, [name], options)
        return dataclasses.replace(labels, columns=[name, *others])
    if name not in marking or not others or options.labels == "classes":
        return _one_column(table, name, options)
    marks = marks_of_finding(table, name, options.blank)
    cells = [findings.settled(mark, options.uncertain) for mark in marks]
    finding = findings.finding_name(table.titles[name])
    sentence = f"The label is 1 where {finding} is present. A blank counts as {options.blank}."
    return Labels(cells, [name, *others], [sentence], picked_finding=finding)


def _listed_columns(table: Table, taken: Collection[str], options: SourceOptions) -> Labels:
    names = [column_key(name) for name in options.columns.label.split(",") if name.strip()]
    for name in names:
        if name not in table.columns:
            raise missing_column(table, "label", name)
    labels = _several_columns(table, names, options)
    others = filter(is_usual_finding, find_finding_columns(table, taken))
    return dataclasses.replace(labels, columns=[*names, *others])


def read_labels(
    table: Table, paths: Sequence[str], taken: Collection[str], options: SourceOptions
) -> Labels:
    """The labels of a table whose `taken` columns have other roles."""
    given = column_key(options.columns.label)
    if given not in ("", "label"):
        if given in table.columns:
            return _named_column(table, given, taken, options)
        if "," in given:
            return _listed_columns(table, taken, options)
        return _picked_from_cells(table, paths, options)
    if name := find_column(table, "label", given):
        return _one_column(table, name, options)
    names = find_finding_columns(table, taken)
    fewest = 1 if options.labels == "findings" else 2
    count = sum(not findings.means_no_finding(name) for name in names)
    if options.labels == "classes" or count < fewest:
        raise missing_column(table, "label", "label")
    return _several_columns(table, names, options)
