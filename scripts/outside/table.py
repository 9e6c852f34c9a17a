"""The stored figures of each recipe, pair and seed, and the table that they make."""

import numpy as np

from cxr_jax.files import CHECKOUT, Json, read_json
from cxr_jax.papers.formats import Table
from scripts.outside.pairs import PAIRS

FIGURES = CHECKOUT / "docs" / "outside.json"
RECIPES = ("best", "quick", "texture")


def stored() -> Json:
    return read_json(FIGURES) if FIGURES.exists() else {}


def _cells(seeds: list[Json]) -> list[str]:
    def mean(name: str) -> np.ndarray:
        return np.mean([figures[name] for figures in seeds], 0)

    low, high = mean("interval")
    rates = [f"{mean(name):.2f}" for name in ("sensitivity", "specificity")]
    return [f"{mean('auc'):.3f}", f"{low:.2f}–{high:.2f}", *rates, str(len(seeds))]


def outside_table(figures: Json) -> Table:
    rows = [
        [pair.title, recipe, *_cells(list(figures[recipe][name].values()))]
        for name, pair in PAIRS.items()
        for recipe in figures
        if name in figures[recipe]
    ]
    return Table(
        ["Pair", "Recipe", "AUC", "95% interval", "Sensitivity", "Specificity", "Seeds"], rows
    )
