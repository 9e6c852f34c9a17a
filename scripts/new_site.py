"""How near `calibrate` on a small sample comes to the best threshold in hindsight, on each outside pair.

It shares its work folder with `scripts.outside`, whose finished runs are taken up.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

import cxr_jax
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.inference.site_calibration import SiteSample
from cxr_jax.papers.formats import Table
from cxr_jax.settings import ReportSettings, SourceOptions
from cxr_jax.workflows.applying import Reading, StoredModel, unseen_images
from cxr_jax.workflows.calibrate import draw_sample, site_sample
from scripts.outside.pairs import PAIRS, manifests

_OUTSIDE_PAIRS = [name for name, pair in PAIRS.items() if pair.tested_on]
_HEADER = ["Pair", "Before", "Calibrated", "Hindsight", "Gap", "Largest gap", "Intervals that hold"]


class Draw(NamedTuple):
    """Balanced accuracies on the images outside one sample."""

    before: float
    calibrated: float
    hindsight: float
    covered: float  # the share of the two stated intervals that hold the rate on those images


def _rates(predictions: Predictions, disease: str) -> dict[str, float]:
    cases = predictions.cases(disease)
    return {
        "sensitivity": cases.called[cases.present].mean(),
        "specificity": 1 - cases.called[~cases.present].mean(),
    }


def one_draw(site: SiteSample, images: int, seed: int) -> Draw:
    """What `cxr-jax calibrate --images N --seed S` and then `cxr-jax evaluate` give."""
    task = site.before.task
    drawn = draw_sample(site.before.groups, images, seed)
    own = site.before.select(np.flatnonzero(drawn).tolist())
    sample = dataclasses.replace(site, before=own, logits=site.logits[drawn])
    fit = sample.fit()
    ((disease, outlook),) = sample.outlook(fit).items()

    before = site.before.select(np.flatnonzero(~drawn).tolist())
    risks = fit.calibration.risks(task, site.logits[~drawn])
    after = Predictions(task, before.examples, risks, fit.calibration.decide(task, risks))
    rates = _rates(after, disease)
    intervals = outlook["expected"]["intervals"]
    holds = [intervals[name][0] <= rate <= intervals[name][1] for name, rate in rates.items()]
    cases = before.cases(disease)
    false_alarms, hits, _ = roc_curve(cases.present, cases.risks)
    return Draw(
        before=sum(_rates(before, disease).values()) / 2,
        calibrated=sum(rates.values()) / 2,
        hindsight=(hits + 1 - false_alarms).max() / 2,
        covered=sum(holds) / 2,
    )


def summary(run: Path, source: Path, images: int, draws: int) -> list[str]:
    model = StoredModel.open(run)
    data = unseen_images(model, source, Reading(SourceOptions(), {})).data
    site = site_sample(model, data, ReportSettings())
    results = [one_draw(site, images, seed) for seed in range(draws)]
    mean = Draw(*np.mean(results, axis=0))
    gaps = [draw.hindsight - draw.calibrated for draw in results]
    points = [mean.before, mean.calibrated, mean.hindsight, np.mean(gaps), max(gaps)]
    return [*(f"{100 * value:.1f}" for value in points), f"{mean.covered:.0%}"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.new_site", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv and montgomery.csv")
    parser.add_argument("data", type=Path, help="with kermany.csv and rsna.csv")
    parser.add_argument("--recipe", default="best", help="a name or a config file")
    parser.add_argument("--pairs", nargs="+", choices=_OUTSIDE_PAIRS, default=_OUTSIDE_PAIRS)
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--workdir", type=Path, default=Path("runs/outside"))
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    cxr_jax.tune_process()
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    rows = []
    for pair in map(PAIRS.__getitem__, arguments.pairs):
        assert pair.tested_on
        config = cxr_jax.load_config(arguments.recipe, {"data.source": sets[pair.trained_on]})
        workdir = arguments.workdir / Path(arguments.recipe).stem / f"{pair.trained_on}0"
        run = cxr_jax.train(config, workdir).workdir
        figures = summary(run, sets[pair.tested_on], arguments.images, arguments.draws)
        rows.append([pair.title, *figures])
    print(Table(_HEADER, rows).markdown())


if __name__ == "__main__":
    main()
