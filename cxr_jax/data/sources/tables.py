"""Tables of text, as spreadsheets save them."""

import csv
import dataclasses
import io
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from cxr_jax.data.sources.options import flag
from cxr_jax.errors import UserError
from cxr_jax.files import unescape_cell

MAX_BYTES = 128 << 20
MAX_ROWS = 500_000
MAX_CELLS = 15_000_000
_HEADER_WITHIN_ROWS = 20
_HEADER_WITHIN_CHARACTERS = 1 << 20
_LIMIT_REMEDY = "Keep only the rows and columns that you need."


@dataclasses.dataclass(frozen=True)
class Table:
    """The cells of a table, by column. Empty rows and columns without a name are gone."""

    path: Path
    columns: dict[str, list[str]]  # by `column_key`
    row_numbers: list[int]  # as a spreadsheet shows them
    titles: dict[str, str]  # each column's name as it is written

    def cells(self, name: str) -> list[str]:
        """A column's cells, which are all empty if there is no such column."""
        return self.columns.get(name) or [""] * len(self.row_numbers)

    def where(self, row: int, name: str) -> str:
        """A cell's place, for a message."""
        return f"{self.path} row {self.row_numbers[row]}, column {name!r}"


def column_key(name: str) -> str:
    """The same for column names that differ only by case and spacing."""
    return "_".join(name.casefold().split())


def read_text(path: Path) -> str:
    """A table's text. It is UTF-8, or UTF-16 where a byte-order mark says so."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB. {_LIMIT_REMEDY}")
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))  # JSON's rule is ours too
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _rows(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, with their numbers."""
    csv.field_size_limit(MAX_BYTES)
    stream = io.StringIO(text, newline="")
    skip_spaces = delimiter != "\t"
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=skip_spaces, strict=strict)
    for number, row in enumerate(reader, start=1):
        if any(map(str.strip, row)):
            yield number, row


def _find_header(path: Path, text: str, rank: Callable[[list[str]], int]) -> tuple[str, int]:
    """The delimiter, and the number of the row that is most like a header under it."""
    best_rank, best = 0, ("", 0)
    for delimiter in ",;\t":
        rows = _rows(text[:_HEADER_WITHIN_CHARACTERS], delimiter, strict=False)
        for number, row in itertools.islice(rows, _HEADER_WITHIN_ROWS):
            row_rank = rank([column_key(cell) for cell in row if cell.strip()])
            if row_rank > best_rank:
                best_rank, best = row_rank, (delimiter, number)
    if not best_rank:
        start = text[:200].strip().partition("\n")[0].strip()
        raise UserError(
            f"{path} has no column of image paths under the expected name; it starts with "
            f"{start!r}. Name the column with {flag('columns.path', 'NAME')}."
        )
    return best


def _body(path: Path, rows: Iterator[tuple[int, list[str]]], width: int) -> dict[int, list[str]]:
    """The rows by number, each as wide as the header. It stops as soon as a limit is passed."""
    body = {}
    for number, row in rows:
        if any(map(str.strip, row[width:])):
            raise UserError(
                f"{path} row {number} has more cells than the header. "
                "Quote any cell that holds the delimiter."
            )
        body[number] = row[:width] + [""] * (width - len(row))
        if len(body) > MAX_ROWS or len(body) * width > MAX_CELLS:
            raise UserError(
                f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. "
                + _LIMIT_REMEDY
            )
    return body


def read_table(path: Path, rank_header: Callable[[list[str]], int]) -> Table:
    """Reads a table. Its header is the first of the top rows that `rank_header` ranks highest."""
    text = read_text(path)
    delimiter, header_number = _find_header(path, text, rank_header)
    # Unless it is strict, an unclosed quote silently swallows the rows after it.
    rows = _rows(text, delimiter, strict=True)
    del text
    try:
        header_row = next(row for number, row in rows if number == header_number)
        body = _body(path, rows, len(header_row))
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}. Look for an unclosed quote.") from None
    if not body:
        raise UserError(f"{path} lists no images. Add a row for each.")

    columns: dict[str, list[str]] = {}
    titles = {}
    for index, cell in enumerate(header_row):
        title = unescape_cell(cell.strip())
        name = column_key(title)
        if name in columns:
            raise UserError(f"{path} has two columns named {name!r}. Rename one.")
        if name:
            columns[name] = [unescape_cell(row[index].strip()) for row in body.values()]
            titles[name] = title
    return Table(path, columns, list(body), titles)
