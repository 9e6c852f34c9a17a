"""Whether thresholds keep their promise in new patients, and risks mean what they say.

Each set is split 20 times, as four cross-validations of five folds. Finished ones are taken up.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import cxr_jax
from cxr_jax.data.sources import list_source
from cxr_jax.files import Json, write_csv
from cxr_jax.papers.formats import Table
from cxr_jax.workflows.crossvalidate import crossvalidate
from scripts.outside.pairs import NORMAL, manifests

_AIM = 0.9
_PREVALENCE = 0.1
_SETS = {"shenzhen": "Shenzhen", "adults": "RSNA, pneumonia against normal"}


def _with_rare_disease(source: Path, seed: int, target: Path) -> Path:
    """Every normal film, and a new draw of so few others that they make up `_PREVALENCE`."""
    examples = list_source(str(source)).examples
    normal = [example for example in examples if example.label == NORMAL]
    ill = [example for example in examples if example.label != NORMAL]
    count = round(len(normal) * _PREVALENCE / (1 - _PREVALENCE))
    drawn = [ill[row] for row in np.random.default_rng(seed).permutation(len(ill))[:count]]
    rows = ([example.path, example.label, example.patient] for example in normal + drawn)
    write_csv(target, ["path", "label", "patient"], rows)
    return target


def _operating_points(recipe: str, source: Path, seed: int, workdir: Path) -> list[Json]:
    aim = {"report.decision": "sensitivity", "report.sensitivity": _AIM}
    config = cxr_jax.load_config(recipe, {"data.source": source, "seed": seed, **aim})
    return [fold["operating_point"] for fold in crossvalidate(config, workdir).metrics["folds"]]


def _cells(points: list[Json]) -> list[str]:
    def mean(name: str) -> str:
        values = 100 * np.array([point[name] for point in points])
        return f"{values.mean():.1f} ± {values.std(ddof=1):.1f}"

    return [mean(name) for name in ("prevalence", "mean_risk", "sensitivity", "specificity")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.thresholds", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv")
    parser.add_argument("data", type=Path, help="with rsna.csv and kermany.csv")
    parser.add_argument("--recipe", default="best")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--workdir", type=Path, default=Path("runs/thresholds"))
    arguments = parser.parse_args()
    cxr_jax.tune_process()
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    rows = []
    for name, title in _SETS.items():
        for is_rare in (False, True):
            points = []
            for seed in range(arguments.seeds):
                run = arguments.workdir / arguments.recipe / f"{name}{'_rare' * is_rare}{seed}"
                source = sets[name]
                if is_rare:
                    source = _with_rare_disease(source, seed, run.with_suffix(".csv"))
                points += _operating_points(arguments.recipe, source, seed, run)
            rows.append([title, *_cells(points)])
            print(*rows[-1], file=sys.stderr)
    print(Table(["Set", "Prevalence", "Mean risk", "Sensitivity", "Specificity"], rows).markdown())


if __name__ == "__main__":
    main()
