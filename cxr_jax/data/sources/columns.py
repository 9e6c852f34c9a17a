"""Which column of a manifest serves as what."""

import functools
import re
from pathlib import Path

from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.split_columns import find_split_columns
from cxr_jax.data.sources.tables import Table, column_key, read_table
from cxr_jax.data.sources.words import joined
from cxr_jax.errors import UserError
from cxr_jax.settings import Columns

_ID = r"(id|uid|no|nr|num|number|code|identifier)"
_PICTURE = r"(image|img|file|dicom|xray|cxr)"
# The usual names of each role, without separators, in order of preference.
_USUAL_NAMES = {
    "path": (
        rf"{_PICTURE}*paths?|pathto{_PICTURE}",
        rf"{_PICTURE}+(name)?s?|fname",
        rf"{_PICTURE}({_ID}|index)|sopinstanceuid",
        r"id|patientid",  # RSNA names each file after its patient
    ),
    "label": (r"(finding|class)?labels?|class(name)?|target|findings?|diagnosis|category",),
    "patient": (
        r"patientid|patients|subject(id)?",
        rf"(anon|deid)?(patient|subject|participant|person|pat|pt){_ID}?|pid",
        r"mrn|medicalrecordnumber",
        r"patientname",
    ),
    "site": (rf"issuer(ofpatientid)?|(site|hospital|institution|cent(er|re)|source)({_ID}|name)?",),
    "study": (rf"(study|exam)(instance)?{_ID}|accession{_ID}?",),
    "view": (r"frontallateral", r"view(position)?|projection"),
}


def _usual_columns(header: list[str], role: str) -> list[str]:
    """The columns that have one of a role's usual names, and of those the most preferred."""
    for pattern in _USUAL_NAMES[role]:
        if matching := [name for name in header if re.fullmatch(pattern, joined(name))]:
            return matching
    return []


def names_sites(column: str) -> bool:
    return bool(_usual_columns([column], "site"))


def _rank_header(header: list[str], path_column: str) -> int:
    """How much a row looks like the header. A title above it may be one word, such as "Images"."""
    if path_column in header:
        return 3
    if path_column == "path" and _usual_columns(header, "path"):
        return min(len(header), 2)
    return 0


def read_manifest_table(path: Path, columns: Columns) -> Table:
    """A manifest's table, whose header is the row that names the column of paths."""
    return read_table(path, functools.partial(_rank_header, path_column=column_key(columns.path)))


def missing_column(table: Table, role: str, name: str) -> UserError:
    """The error for a column that is needed and is not there."""
    return UserError(
        f"{table.path} has no column {name!r}, only {', '.join(table.columns)}. "
        f"Rename one, or name it with {flag(f'columns.{role}', 'NAME')}."
    )


def find_column(table: Table, role: str, given: str) -> str:
    """The column of a role: the one given, or by default one with a usual name. It may be none."""
    name = column_key(given)
    if not name or name in table.columns:
        return name
    if name != role:
        raise missing_column(table, role, name)
    usual = _usual_columns(list(table.columns), role)
    if len(usual) > 1 and role in ("path", "label"):
        choices = " or ".join(flag(f"columns.{role}", name) for name in usual)
        raise UserError(
            f"{table.path} has several columns that could be the {role}. Give {choices}."
        )
    return usual[0] if usual else ""


def has_own_split(path: Path) -> bool:
    """Whether a file is a manifest with a column that holds a split."""
    try:
        table = read_manifest_table(path, Columns())
        return bool(find_split_columns(table, "split", taken=()))
    except UserError:
        return False
