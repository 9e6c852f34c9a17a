"""CSV manifests, as spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from cxr_jax.data.examples import MASK_COLUMNS, Example, part_named, unify_labels
from cxr_jax.errors import UserError
from cxr_jax.files import absolute, unescape_cell

DEFAULT_COLUMNS = {role: role for role in ("path", "label", "patient", "split")}
MAX_BYTES = 1 << 30
_HEADER_WITHIN = 20  # rows
# Splitting by image while such a column goes unused would leak patients between parts.
_PATIENT_ALIASES = ("patientid", "patients", "subject", "subjectid")

Row = tuple[int, list[str]]


def _column_key(name: str) -> str:
    return "_".join(name.casefold().split())


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        skipinitialspace=delimiter != "\t",
        strict=strict,
    )
    for number, row in enumerate(reader, start=1):
        cells = [unescape_cell(cell.strip()) for cell in row]
        if any(cells):
            yield number, cells


def _find_header(path: Path, text: str, path_column: str) -> tuple[list[str], Iterator[Row]]:
    """The first row that names the path column, under whichever delimiter makes it do so."""
    for delimiter in ",;\t":
        for number, cells in itertools.islice(_rows(text, delimiter, strict=False), _HEADER_WITHIN):
            header = [_column_key(cell) for cell in cells]
            if path_column in header:
                # Otherwise an unclosed quote would silently swallow the rows after it.
                return header, (
                    row for row in _rows(text, delimiter, strict=True) if row[0] > number
                )
    start = text.strip().partition("\n")[0].strip()[:200]
    raise UserError(
        f"{path} has no column {path_column!r}; it starts with {start!r}. "
        "Rename the column of image paths, or name it with --config.data.columns.path=NAME."
    )


def _check_header(path: Path, header: list[str], names: Mapping[str, str], labelled: bool) -> None:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    for role, name in names.items():
        required = name not in (role, "") or (role == "label" and labelled)
        if required and name not in header:
            raise UserError(
                f"{path} has no column {name!r}, only {', '.join(filter(None, header))}. "
                f"Rename one, or name it with --config.data.columns.{role}=NAME."
            )
    aliases = [
        name for name in header if name.replace("_", "").replace("-", "") in _PATIENT_ALIASES
    ]
    if names["patient"] == "patient" and "patient" not in header and aliases:
        header[header.index(aliases[0])] = "patient"


def read_manifest(
    path: Path, columns: Mapping[str, str] = DEFAULT_COLUMNS, *, labelled: bool = True
) -> list[Example]:
    """`columns` gives the manifest's own name for path, label, patient and split."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is past the limit of 1 GiB for a manifest.")
    names = {role: _column_key(name) for role, name in {**DEFAULT_COLUMNS, **columns}.items()}
    try:
        header, rows = _find_header(path, path.read_bytes().decode("utf-8-sig"), names["path"])
        _check_header(path, header, names, labelled)
        examples = [_example(path, header, names, row, labelled) for row in rows]
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save the manifest as "CSV UTF-8".') from None
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}. Look for an unclosed quote.") from None
    if not examples:
        raise UserError(f"{path} lists no images. Add a row for each.")
    return unify_labels(examples)


def _example(
    path: Path, header: list[str], names: Mapping[str, str], row: Row, labelled: bool
) -> Example:
    number, cells = row
    where = f"{path} row {number}"
    if any(cells[len(header) :]):
        raise UserError(
            f"{where} has more cells than the header. Quote any cell that holds the delimiter."
        )
    values = {
        name: cell for name, cell in itertools.zip_longest(header, cells, fillvalue="") if name
    }
    own = {role: values.get(name, "") for role, name in names.items()}
    for role in ("path", "label", "split") if labelled else ("path",):
        if names[role] in values and not own[role]:
            raise UserError(
                f"{where}, column {names[role]!r}: the cell is empty. Fill it in or remove the row."
            )
    part = part_named(own["split"])
    if labelled and own["split"] and not part:
        raise UserError(
            f"{where}, column {names['split']!r}: {own['split']!r} is not train, validation or test."
        )

    def resolve(cell: str) -> str:
        return str(absolute(path.parent / cell.replace("\\", "/")))

    metadata = {
        name: resolve(value) if value and name in MASK_COLUMNS else value
        for name, value in values.items()
        if name not in names.values()
    }
    label = " ".join(own["label"].split())
    return Example(
        resolve(own["path"]),
        label,
        own["patient"],
        part or "",
        metadata,
        f"{where}, column {names['path']!r}",
    )
