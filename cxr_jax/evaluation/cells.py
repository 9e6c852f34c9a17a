"""A figure as the text that tables, summaries and model cards show."""

from typing import NamedTuple

from cxr_jax.evaluation.headline import Figure
from cxr_jax.evaluation.numbers import Format, decimal, percent, ratio, span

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


def cell_of(figure: Figure) -> Cell:
    write = _FORMATS.get(figure.name, percent)
    interval = span(figure.interval, write) if figure.value is not None else ""
    counts = "{:,} of {:,}".format(*figure.counts) if figure.counts and figure.counts[1] else ""
    return Cell(write(figure.value), interval, counts)
