"""Tables with a column for each finding, as CheXpert and MIMIC-CXR have."""

import collections
import re
from collections.abc import Collection, Sequence

from cxr_jax.data.examples import label_key
from cxr_jax.data.sources.findings import (
    ABSENT,
    PRESENT,
    UNCERTAIN,
    finding_name,
    means_no_finding,
)
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.tables import Table
from cxr_jax.data.sources.words import is_missing, joined, words
from cxr_jax.errors import UserError
from cxr_jax.tasks.finding_labels import write_findings

_BLANK = ""
_MARKS = {
    **dict.fromkeys(("1", "true", "yes"), PRESENT),
    **dict.fromkeys(("0", "false", "no"), ABSENT),
    **dict.fromkeys(("-1", "?", "uncertain"), UNCERTAIN),
}
_USUAL_FINDING = re.compile(
    r"atelecta|cardiomeg|cardiomediast|consolidat|edema|effusion|emphysema|fibrosis|fracture|hernia"
    r"|infiltrat|lunglesion|^mass|nodule|opacit|pleural|pneumonia|pneumothorax|supportdevice"
)
# Columns of 0 and 1 with these words describe the person or the examination.
_NOT_FINDINGS = frozenset(
    {"sex", "gender", "male", "female", "age", "adult", "child", "pediatric", "paediatric"}
    | {"smoker", "smoking", "hiv", "diabetes", "pregnant", "died", "death", "survival", "icu"}
    | {"view", "ap", "pa", "frontal", "lateral", "portable", "supine", "erect", "inpatient"}
    | {"id", "index", "unnamed", "fold", "follow", "followup", "site", "hospital", "scanner"}
)
_MOSTLY = 0.95  # of a column's filled cells: if so many are marks, the others are slips


def _mark(cell: str) -> str | None:
    return _MARKS.get(label_key(cell), _BLANK if is_missing(cell) else None)


def is_usual_finding(name: str) -> bool:
    return means_no_finding(name) or bool(_USUAL_FINDING.search(joined(name)))


def _holds_marks(table: Table, name: str) -> bool:
    counts = collections.Counter(table.columns[name])
    marks = {cell: _mark(cell) for cell in counts}
    filled = sum(count for cell, count in counts.items() if marks[cell] != _BLANK)
    if not filled:
        return is_usual_finding(name)
    return sum(count for cell, count in counts.items() if marks[cell]) >= _MOSTLY * filled


def find_finding_columns(table: Table, taken: Collection[str]) -> list[str]:
    """The columns of 1, 0, blank and -1, but for those whose title says that they are no finding."""
    free = [name for name in table.columns if name not in taken]
    possible = [
        name for name in free if is_usual_finding(name) or _NOT_FINDINGS.isdisjoint(words(name))
    ]
    return [name for name in possible if _holds_marks(table, name)]


def read_marks(table: Table, name: str, blank: str) -> list[str]:
    """Each row's mark in one finding's column, with blanks as `data.blank` says."""
    cells = table.columns[name]
    mark_of = {}
    for cell in dict.fromkeys(cells):
        mark = _mark(cell)
        if mark is None:
            raise UserError(
                f"{table.where(cells.index(cell), name)}: {cell!r} is not 1, 0, -1 or blank. "
                f"Correct it, or list the findings' columns in {flag('columns.label', 'A,B')}."
            )
        mark_of[cell] = mark or (ABSENT if blank == "absent" else UNCERTAIN)
    return [mark_of[cell] for cell in cells]


def clear_rows(table: Table) -> list[bool]:
    """Whether a column such as "No Finding" marks each row."""
    columns = [cells for name, cells in table.columns.items() if means_no_finding(name)]
    cells = columns[0] if columns else table.cells("")
    marked = {cell for cell in set(cells) if _mark(cell) == PRESENT}
    return [cell in marked for cell in cells]


def marks_of_finding(table: Table, name: str, blank: str) -> list[str]:
    """As `read_marks`, but a blank is always absent in a row that is marked as having no finding."""
    if blank == "absent":
        return read_marks(table, name, blank)
    as_absent, as_asked = read_marks(table, name, "absent"), read_marks(table, name, blank)
    rows = zip(clear_rows(table), as_absent, as_asked, strict=True)
    return [absent if is_clear else asked for is_clear, absent, asked in rows]


def labels_of_columns(
    table: Table, names: Sequence[str], blank: str
) -> tuple[list[str], list[str]]:
    """Each row's label from these columns, and sentences on the reading."""
    marks = {
        finding_name(table.titles[name]): marks_of_finding(table, name, blank)
        for name in names
        if not means_no_finding(name)
    }
    labels = []
    for row in range(len(table.row_numbers)):
        present = [finding for finding, own in marks.items() if own[row] == PRESENT]
        uncertain = [finding for finding, own in marks.items() if own[row] == UNCERTAIN]
        labels.append(write_findings(present, uncertain))

    sentences = [
        f"Each of these columns is a finding: {', '.join(marks)}. "
        f"{flag('columns.label', 'A,B')} chooses others.",
        f"A blank in those columns counts as {blank}; data.blank sets that.",
    ]
    if unseen := [finding for finding, own in marks.items() if PRESENT not in own]:
        sentences.append(f"No row of {table.path.name} has {', '.join(unseen)}.")
    return labels, sentences
