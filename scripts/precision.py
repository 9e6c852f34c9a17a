"""Checks reduced precisions on the outside pairs, against float32.

One is sound if every AUC stays within 0.005 and 99% of the decisions are the same. Scoring a
float32 run in it is checked apart from training in it.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import cxr_jax
from cxr_jax.data.loading import open_source
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.papers.formats import Table
from cxr_jax.training.features import FeatureExtractor
from cxr_jax.workflows.assessing import predict_set
from scripts.outside.pairs import NORMAL, PAIRS, Pair, manifests

_FIGURES = ["Change of AUC", "Other decisions", "Largest change of a risk"]


@dataclasses.dataclass(frozen=True)
class Trial:
    pair: Pair
    recipe: str
    sets: dict[str, Path]
    workdir: Path

    def predictions(self, trained_in: str, scored_in: str) -> Predictions:
        settings = {"data.source": self.sets[self.pair.trained_on], "train.precision": trained_in}
        run = self.workdir / f"{self.recipe}_{self.pair.trained_on}_{trained_in}"
        cxr_jax.train(cxr_jax.load_config(self.recipe, settings), run)
        predictor = cxr_jax.restore(run)
        preprocessing = predictor.spec.preprocessing
        data = open_source(str(self.sets[str(self.pair.tested_on)]), preprocessing)
        extractor = FeatureExtractor(predictor.model, preprocessing, predictor.variables, scored_in)
        return predict_set(predictor, data, extractor.table(data))


def _auc(predictions: Predictions) -> float:
    is_normal = [example.label == NORMAL for example in predictions.examples]
    column = predictions.task.classes.index(NORMAL)
    return roc_auc_score(is_normal, predictions.probabilities[:, column])


def _figures(rounded: list[Predictions], exact: list[Predictions]) -> list[str]:
    """Each of the pairs' changes of AUC, and the rest over all their images."""
    pairs = list(zip(rounded, exact, strict=True))
    changes = [f"{_auc(ours) - _auc(theirs):+.4f}" for ours, theirs in pairs]
    differs = np.concatenate([ours.decisions != theirs.decisions for ours, theirs in pairs])
    largest = max(np.abs(ours.probabilities - theirs.probabilities).max() for ours, theirs in pairs)
    others = f"{differs.sum()} of {len(differs):,} ({differs.mean():.1%})"
    return [", ".join(changes), others, f"{largest:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.precision", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv and montgomery.csv")
    parser.add_argument("data", type=Path, help="with kermany.csv and rsna.csv")
    parser.add_argument("--workdir", type=Path, default=Path("runs/precision"))
    arguments = parser.parse_args()
    cxr_jax.tune_process()
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    pairs = [pair for pair in PAIRS.values() if pair.tested_on]
    rows = []
    for recipe, retrains in (("quick", False), ("best", False), ("best", True)):
        trials = [Trial(pair, recipe, sets, arguments.workdir) for pair in pairs]
        exact = [trial.predictions("float32", "float32") for trial in trials]
        for precision in ("bfloat16", "int8"):
            trained_in = precision if retrains else "float32"
            rounded = [trial.predictions(trained_in, precision) for trial in trials]
            rows.append([recipe, trained_in, precision, *_figures(rounded, exact)])
    print(Table(["Recipe", "Trained in", "Scored in", *_FIGURES], rows).markdown())


if __name__ == "__main__":
    main()
