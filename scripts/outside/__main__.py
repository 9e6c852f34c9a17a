"""Trains each recipe at one hospital and scores it at another, and scores the lung finder.

Finished runs in the work folder are taken up. `--store` puts the figures into docs/results.md.
"""

import argparse
import itertools
import sys
from pathlib import Path

import cxr_jax
from cxr_jax.files import Json, write_json, write_text
from scripts.outside.pairs import PAIRS, manifests, measure
from scripts.outside.table import FIGURES, RECIPES, outside_table, stored
from scripts.results.page import PAGE, rendered
from scripts.score_lung_finder import print_scores, score_lung_finder

_OTHER_SETS = ("d1", "d2", "d3", "covid_healthy", "kermany", "nih", "rsna")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.outside", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv and montgomery.csv")
    parser.add_argument("data", type=Path, help="with kermany.csv, rsna.csv and the other sets")
    parser.add_argument("--recipes", nargs="+", default=RECIPES, help="names or config files")
    parser.add_argument("--pairs", nargs="+", choices=PAIRS, default=list(PAIRS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--not-films", type=Path, nargs="+", default=[], metavar="FOLDER")
    parser.add_argument("--skip-lung-finder", action="store_true")
    parser.add_argument("--workdir", type=Path, default=Path("runs/outside"))
    parser.add_argument("--store", action="store_true")
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    cxr_jax.tune_process()
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    figures: Json = {}
    for recipe, seed, name in itertools.product(
        arguments.recipes, range(arguments.seeds), arguments.pairs
    ):
        measured = measure(PAIRS[name], recipe, seed, sets, arguments.workdir)
        figures.setdefault(recipe, {}).setdefault(name, {})[str(seed)] = measured
        print(recipe, name, seed, measured, file=sys.stderr)
    print(outside_table(figures).markdown(), end="\n\n")
    if arguments.store:
        write_json(FIGURES, {**stored(), **figures})
        write_text(PAGE, rendered())
    if not arguments.skip_lung_finder:
        films = [sets["shenzhen"], sets["montgomery"]]
        films += [arguments.data / f"{name}.csv" for name in _OTHER_SETS]
        print_scores(score_lung_finder(films, arguments.not_films))


if __name__ == "__main__":
    main()
