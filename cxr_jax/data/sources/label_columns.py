"""A manifest's labels: one class in each cell, or whether a cell lists one finding."""

from collections.abc import Sequence

from cxr_jax.data.examples import label_key
from cxr_jax.data.sources.columns import find_column, missing_column
from cxr_jax.data.sources.labels import findings_in, renamings
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.tables import Table, column_key
from cxr_jax.data.sources.words import is_missing
from cxr_jax.errors import UserError
from cxr_jax.settings import SourceOptions


def several_findings_error(where: str, findings: Sequence[str]) -> UserError:
    """The error for an image with more than one label."""
    return UserError(
        f"{where}: the image has several findings ({', '.join(findings)}), and a model learns one "
        f"class for each image. To tell one finding from all else, give its name, as in "
        f"{flag('columns.label', findings[0])}. Or keep one label for each image."
    )


def _findings_by_label(labels: Sequence[str]) -> dict[str, list[str]]:
    distinct = dict.fromkeys(labels)
    keys = {label_key(label) for label in distinct}
    return {label: findings_in(label, keys) for label in distinct}


def _presence(table: Table, finding: str, paths: Sequence[str]) -> tuple[str, list[str]]:
    """The column that lists findings, and 1 or 0 for whether any row of each image has this one."""
    name = find_column(table, "label", "label")
    cells = table.cells(name)
    positive_labels = {
        label
        for label, findings in _findings_by_label(cells).items()
        if finding in map(column_key, findings)
    }
    if not positive_labels:
        raise missing_column(table, "label", finding)
    positives = {path for path, cell in zip(paths, cells, strict=True) if cell in positive_labels}
    missing = set(filter(is_missing, set(cells)))
    labels = []
    for path, cell in zip(paths, cells, strict=True):
        if cell in missing:
            labels.append(cell)
        else:
            labels.append("1" if path in positives else "0")
    return name, labels


def _check_labels(table: Table, name: str, labels: list[str], options: SourceOptions) -> None:
    renamed = renamings(options.relabel)
    for label, findings in _findings_by_label(labels).items():
        if label_key(label) in renamed:
            continue
        if len(findings) > 1:
            raise several_findings_error(table.where(labels.index(label), name), findings)
        if label_key(label) in ("none", "nil"):
            raise UserError(
                f"{table.where(labels.index(label), name)}: {label!r} could mean no finding or no "
                f"label. Give {flag('relabel', f'{label}={label}')} to keep it as a class, or "
                f"{flag('relabel', f'{label}=')} to leave those rows out."
            )


def read_labels(
    table: Table, paths: Sequence[str], options: SourceOptions
) -> tuple[str, list[str], str]:
    """The column of the labels, each row's label, and a sentence on how they were read."""
    given = column_key(options.columns.label)
    if given not in ("", "label", *table.columns):
        name, labels = _presence(table, given, paths)
        return name, labels, f"The label is 1 where the column {name!r} lists {given}, and else 0."

    name = find_column(table, "label", given)
    if not name:
        raise missing_column(table, "label", "label")
    labels = [" ".join(cell.split()) for cell in table.columns[name]]
    _check_labels(table, name, labels, options)
    keys = {label_key(label) for label in set(labels)}
    if keys == {"1", ""} and given != "label" and "" not in renamings(options.relabel):
        sentence = f"The column {name!r} only marks its finding, so an empty cell is read as 0."
        return name, [label or "0" for label in labels], sentence
    return name, labels, ""
