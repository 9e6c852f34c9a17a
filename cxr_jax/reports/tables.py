"""A table as a page or a terminal shows it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cxr_jax.evaluation.cells import Cell


class Row(NamedTuple):
    title: str
    cells: Sequence[Cell] = ()  # none in a row that heads those below it


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Row]
    title: str = ""
    note: str = ""


def aligned(
    rows: Sequence[Sequence[str]], justify: Callable[[str, int], str] = str.ljust
) -> list[str]:
    """A line for each row. `justify` pads all columns but the first, which is set left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([row[0].ljust(widths[0]), *map(justify, row[1:], widths[1:])] for row in rows)
    return ["  ".join(row).rstrip() for row in padded]


def as_lines(table: Table) -> list[str]:
    return aligned([table.header, *([row.title, *map(str, row.cells)] for row in table.rows)])
