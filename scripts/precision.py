"""Checks that a reduced precision is sound: each outside pair, trained and scored in it and in float32.

It is sound if every AUC stays within 0.005 and 99% of the decisions are the same.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cxr_jax
from cxr_jax.files import read_csv
from cxr_jax.papers.formats import Table
from scripts.outside.pairs import NORMAL, PAIRS, Pair, manifests


class Scored(NamedTuple):
    auc: float
    decisions: np.ndarray
    risks: np.ndarray


def _scored(
    pair: Pair, recipe: str, precision: str, sets: dict[str, Path], workdir: Path
) -> Scored:
    settings = {"data.source": sets[pair.trained_on], "train.precision": precision}
    run = workdir / f"{recipe}_{pair.trained_on}_{precision}"
    cxr_jax.train(cxr_jax.load_config(recipe, settings), run)
    results = run.with_name(f"{run.name}_outside")
    metrics = cxr_jax.evaluate(run, sets[str(pair.tested_on)], out=results)
    rows = read_csv(results / "predictions.csv")
    decisions = np.array([row["prediction"] for row in rows])
    return Scored(metrics["auc"], decisions, np.array([float(row[f"p_{NORMAL}"]) for row in rows]))


def _comparison(rounded: Scored, exact: Scored) -> list[str]:
    same = rounded.decisions == exact.decisions
    return [
        f"{rounded.auc:.3f}",
        f"{rounded.auc - exact.auc:+.4f}",
        f"{same.sum()} of {len(same)}",
        f"{np.abs(rounded.risks - exact.risks).max():.3f}",
    ]


def main() -> None:
    outside = [name for name, pair in PAIRS.items() if pair.tested_on]
    parser = argparse.ArgumentParser(prog="python -m scripts.precision", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv and montgomery.csv")
    parser.add_argument("data", type=Path, help="with kermany.csv and rsna.csv")
    parser.add_argument("--recipes", nargs="+", default=["best", "quick"])
    parser.add_argument("--precisions", nargs="+", default=["bfloat16", "int8"])
    parser.add_argument("--pairs", nargs="+", choices=outside, default=outside)
    parser.add_argument("--workdir", type=Path, default=Path("runs/precision"))
    arguments = parser.parse_args()
    cxr_jax.tune_process()
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    rows = []
    for recipe in arguments.recipes:
        for pair in map(PAIRS.__getitem__, arguments.pairs):
            exact = _scored(pair, recipe, "float32", sets, arguments.workdir)
            for precision in arguments.precisions:
                rounded = _scored(pair, recipe, precision, sets, arguments.workdir)
                rows.append([recipe, pair.title, precision, *_comparison(rounded, exact)])
    figures = ["AUC", "Against float32", "Same decisions", "Largest change of a risk"]
    print(Table(["Recipe", "Pair", "Precision", *figures], rows).markdown())


if __name__ == "__main__":
    main()
