"""The result files, and the tables that they give in docs/results.md."""

import re
from typing import Any

import numpy as np

from cxr_jax.files import CHECKOUT, read_json
from cxr_jax.papers.formats import Table
from cxr_jax.papers.tables import NONE, NOT_RUN, mean_and_deviation
from scripts.results.rows import TABLES, Row

PAGE, FILES = CHECKOUT / "docs" / "results.md", CHECKOUT / "docs" / "results"
_HEADER = ["Row", "Published", "Measured", "95% interval", "Unseen", "Border", "Splits", "Time"]


def stored(name: str) -> dict[str, Any]:
    path = FILES / f"{name}.json"
    return read_json(path) if path.exists() else {"splits": {}}


def _time(splits: list[dict[str, Any]], by_epoch: bool) -> str:
    if by_epoch or any(split["seconds"] is None for split in splits):  # a resumed run has no total
        return f"{min(split['fastest_epoch_seconds'] for split in splits):.0f} s an epoch"
    first, *rest = (split["seconds"] for split in splits)
    return f"{first:.0f} s" + (f", then {np.median(rest):.0f} s" if rest else "")


def _cells(name: str, row: Row, by_epoch: bool) -> list[str]:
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
        _time(splits, by_epoch),
    ]


def rendered() -> str:
    """The page, with each table rebuilt between its markers."""

    def table(match: re.Match[str]) -> str:
        name = match[1]
        rows = [_cells(*item, by_epoch=name != "recipes") for item in TABLES[name].items()]
        return f"<!-- table {name} -->\n{Table(_HEADER, rows).markdown()}\n<!-- end -->"

    return re.sub(r"(?s)<!-- table (\w+) -->.*?<!-- end -->", table, PAGE.read_text("utf-8"))
