"""The tables that the result files give in docs/results.md."""

import re
from typing import Any

import numpy as np

from cxr_jax.files import CHECKOUT, Json
from cxr_jax.papers.formats import Table
from cxr_jax.papers.tables import NONE, NOT_RUN, mean_and_deviation
from scripts.findings import tables as findings
from scripts.outside import table as outside
from scripts.results.claims import claims_table
from scripts.results.records import stored
from scripts.results.rows import TABLES, Row

PAGE = CHECKOUT / "docs" / "results.md"
_HEADER = ["Row", "Published", "Measured", "95% interval", "Unseen", "Border", "Splits"]


def _time(splits: list[Json]) -> str:
    first, *rest = (split["seconds"] for split in splits)
    if first is None or None in rest:  # a resumed run has no total
        return NONE
    return f"{first:.0f} s" + (f", then {np.median(rest):.0f} s" if rest else "")


def _cells(name: str, row: Row, is_timed: bool) -> list[str]:
    start = [row.title, f"{row.published:.2f}" if row.published else NONE]
    if not (splits := list(stored(name)["splits"].values())):
        return [*start, NOT_RUN, *[NONE] * 5]

    def mean(key: str) -> Any:
        return 100 * np.mean([split[key] for split in splits], 0)

    return [
        *start,
        mean_and_deviation([split["accuracy"] for split in splits], 100, 1),
        "{:.1f}–{:.1f}".format(*mean("interval")),
        f"{mean('unseen_accuracy'):.1f}",
        f"{mean('border_accuracy'):.1f}",
        f"{len(splits)} of {row.splits}",
        _time(splits) if is_timed else str(splits[0]["epochs"]),
    ]


def _best_and_last_epochs() -> Table:
    rows = [
        [
            row.title,
            index,
            str(split["best_epoch"]),
            f"{100 * split['accuracy']:.1f}",
            f"{100 * split['last_epoch_accuracy']:.1f}",
            f"{100 * np.abs(np.diff(split['validation_accuracies'])).max():.1f}",
        ]
        for name, row in TABLES["paper1"].items()
        for index, split in stored(name)["splits"].items()
    ]
    header = [
        "Row",
        "Split",
        "Best epoch",
        "Test, at it",
        "Test, at the last",
        "Largest validation swing",
    ]
    return Table(header, rows)


def _table(name: str) -> Table:
    if name == "outside":
        return outside.outside_table(outside.stored())
    if name == "findings":
        return findings.findings_table(findings.stored()["nih"])
    if name == "travelling":
        return findings.travelling_table(findings.stored()["outside"])
    if name == "epochs":
        return _best_and_last_epochs()
    if name == "claims":
        return claims_table()
    is_timed = name == "recipes"
    header = [*_HEADER, "Time" if is_timed else "Epochs"]
    return Table(header, [_cells(*row, is_timed) for row in TABLES[name].items()])


def rendered() -> str:
    """The page, with each table rebuilt between its markers."""
    return re.sub(
        r"(?s)<!-- table (\w+) -->.*?<!-- end -->",
        lambda match: f"<!-- table {match[1]} -->\n{_table(match[1]).markdown()}\n<!-- end -->",
        PAGE.read_text("utf-8"),
    )
