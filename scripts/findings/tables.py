"""The stored figures of findings and fine-tuning, and the tables that they make."""

import numpy as np

from cxr_jax.files import CHECKOUT, Json, read_json
from cxr_jax.papers.formats import Table
from scripts.outside.pairs import PAIRS

FIGURES = CHECKOUT / "docs" / "findings.json"
AFTER_NIH = "after_nih"
_TITLES = {"best": "best", "finetune": "finetune", AFTER_NIH: "best, after NIH"}


def stored() -> Json:
    return read_json(FIGURES) if FIGURES.exists() else {"nih": {}, "outside": {}}


def _mean_auc(runs: list[Json]) -> str:
    low, high = np.mean([run["interval"] for run in runs], 0)
    return f"{np.mean([run['auc'] for run in runs]):.3f} ({low:.2f}–{high:.2f})"


def findings_table(nih: Json) -> Table:
    recipes = [list(splits.values()) for splits in nih.values()]
    rows = [["Mean of all", "", *(_mean_auc([run["mean"] for run in runs]) for runs in recipes)]]
    for name in recipes[0][0]["findings"] if recipes else ():
        columns = [[run["findings"][name] for run in runs] for runs in recipes]
        cases = np.mean([own["cases"] for own in columns[0]])
        rows.append([name.replace("_", " "), f"{cases:.0f}", *map(_mean_auc, columns)])
    titles = [f"{recipe}, {len(splits)} of 3 splits" for recipe, splits in nih.items()]
    return Table(["Finding", "Test cases", *titles], rows)


def _travelled(seeds: Json | None) -> str:
    if not seeds:
        return "–"
    runs = list(seeds.values())
    tuned = [run["tuned"] for run in runs if "tuned" in run]
    return _mean_auc(runs) + (f"; tuned in {sum(tuned)} of {len(tuned)}" if tuned else "")


def travelling_table(outside: Json) -> Table:
    outside = {name: outside[name] for name in _TITLES if name in outside}
    rows = [
        [pair.title, *(_travelled(figures.get(name)) for figures in outside.values())]
        for name, pair in PAIRS.items()
        if pair.tested_on
    ]
    return Table(["Pair", *map(_TITLES.__getitem__, outside)], rows)
