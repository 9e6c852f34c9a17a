"""A table as a page or a terminal shows it."""

from collections.abc import Sequence
from typing import NamedTuple

from cxr_jax.evaluation.headline import Figure
from cxr_jax.reports.numbers import Format, decimal, percent, ratio, span

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("auc", "average_precision", "brier", "macro_f1", "mcc"), decimal),
    **dict.fromkeys(("lr_positive", "lr_negative"), ratio),
    **dict.fromkeys(("calibration_slope", "calibration_intercept"), ratio),
}


class Cell(NamedTuple):
    value: str
    interval: str = ""
    counts: str = ""

    def __str__(self) -> str:
        text = f"{self.value} ({self.interval})" if self.interval else self.value
        return f"{text}, {self.counts}" if self.counts else text


class Row(NamedTuple):
    title: str
    cells: Sequence[Cell] = ()  # none in a row that heads those below it


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Row]
    title: str = ""
    note: str = ""


def cell_of(figure: Figure) -> Cell:
    write = _FORMATS.get(figure.name, percent)
    interval = span(figure.interval, write) if figure.value is not None else ""
    counts = "{:,} of {:,}".format(*figure.counts) if figure.counts and figure.counts[1] else ""
    return Cell(write(figure.value), interval, counts)


def as_lines(table: Table) -> list[str]:
    """The table in aligned columns."""
    rows = [table.header, *([row.title, *map(str, row.cells)] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
