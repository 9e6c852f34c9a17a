"""The user's own split in a manifest, whether as names of parts or as columns of yes and no."""

import collections
import re
from collections.abc import Collection, Sequence

from cxr_jax.data.examples import label_key
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.parts import part_names
from cxr_jax.data.sources.tables import Table, column_key
from cxr_jax.data.sources.words import is_missing, joined, some_of
from cxr_jax.errors import UserError

_SPLIT_TITLE = re.compile(r".*(split|partition).*|(cv|k)?fold\w*|(sub)?set|train(val\w*)?test")
_YES = frozenset({"1", "true", "t", "yes", "y", "x"})
_NO = frozenset({"0", "false", "f", "no", "n", ""})
_TWO_FACED_TITLES = ("valid", "isvalid", "test")  # also a sound image, and a positive test
_MOST_VALUES = 20  # a column with more different values holds something else
_IGNORE = f"{flag('columns.split')} if it is not a split"


def _marked_part(table: Table, name: str) -> str:
    """The part whose rows a column of yes and no marks, as "is_test" does, if it is one."""
    mention = part_names([name]).get(name)
    if not mention or mention.rest:
        return ""
    values = {label_key(cell) for cell in set(table.columns[name])}
    return mention.part if values & _YES and values <= _YES | _NO else ""


def marking_columns(table: Table) -> list[str]:
    """The columns of yes and no that each mark the rows of one part."""
    return [name for name in table.columns if _marked_part(table, name)]


def _holds_split(table: Table, name: str) -> bool:
    """Whether a column's title or its values plainly say that it is a split."""
    counts = collections.Counter(table.columns[name])
    if len(counts) > _MOST_VALUES:
        return False
    values = [value for value in counts if not is_missing(value)]
    mentions = part_names(values)
    parts = {mention.part for mention in mentions.values()}
    if _SPLIT_TITLE.fullmatch(joined(name)):
        return bool(parts) or len(values) > 1
    plain_parts = {mention.part for mention in mentions.values() if not mention.rest}
    # "valid" alone may be about quality, and a lone "test" is the same for every row.
    sets_rows_aside = len(counts) > 1 and bool(plain_parts - {"validation"})
    filled_rows = sum(counts[value] for value in values)
    mostly_parts = sum(counts[value] for value in mentions) > filled_rows / 2
    return len(plain_parts) > 1 or (mostly_parts and (len(parts) > 1 or sets_rows_aside))


def find_split_columns(table: Table, given: str, taken: Collection[str]) -> list[str]:
    """The column that holds the split, or the columns that each mark one part of it."""
    name = column_key(given)
    if not name:
        return []
    if name in table.columns:
        return [name]
    if name != "split":
        raise UserError(
            f"{table.path} has no column {name!r}, only {', '.join(table.columns)}. "
            f"Name the split's column with {flag('columns.split', 'NAME')}."
        )
    free = [name for name in table.columns if name not in taken]
    marking = [name for name in marking_columns(table) if name in free]
    naming = [name for name in free if name not in marking and _holds_split(table, name)]
    marked_parts = [_marked_part(table, name) for name in marking]
    is_one_split = not naming and len(set(marked_parts)) == len(marking)
    if len(naming) + len(marking) > 1 and not is_one_split:
        choices = " or ".join(flag("columns.split", name) for name in naming + marking)
        raise UserError(f"{table.path} has several columns that hold a split. Give {choices}.")
    if len(marking) == 1 and joined(marking[0]) in _TWO_FACED_TITLES:
        raise UserError(
            f"{table.path}: the column {marking[0]!r} could mark a part, or say something else of "
            f"each image. Give {flag('columns.split', marking[0])}, or {_IGNORE}."
        )
    return naming + marking


def _marked_parts(table: Table, names: Sequence[str]) -> list[str]:
    marked = {name: _marked_part(table, name) for name in names}
    unmarked_part = next((part for part in ("train", "test") if part not in marked.values()), "")
    parts = []
    for row in range(len(table.row_numbers)):
        own = [part for name, part in marked.items() if label_key(table.columns[name][row]) in _YES]
        if len(own) > 1 or not (own or unmarked_part):
            raise UserError(
                f"{table.where(row, names[0])}: the row is marked for {len(own)} parts. "
                f"Mark it in just one of {some_of(names)}."
            )
        parts.append(own[0] if own else unmarked_part)
    return parts


def read_parts(table: Table, names: Sequence[str], needed: Collection[int]) -> list[str]:
    """Each row's part, from the columns of the split. The `needed` rows must have one."""
    if not names:
        return table.cells("")
    if _marked_part(table, names[0]):
        return _marked_parts(table, names)
    cells = table.columns[names[0]]
    mentions = part_names(cells)
    for row in needed:
        if cells[row] not in mentions:
            problem = f"{cells[row]!r} is not" if cells[row] else "the cell is empty, and not"
            raise UserError(
                f"{table.where(row, names[0])}: {problem} train, validation or test. "
                f"Write one of those or remove the row, or give {_IGNORE}."
            )
    return [mentions[cell].part if cell in mentions else "" for cell in cells]
