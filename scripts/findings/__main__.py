"""Trains `best` and `finetune` on NIH's findings, and takes fine-tuned models to other hospitals.

Finished runs in the work folder are taken up. `--store` puts the figures into docs/results.md.
"""

import argparse
import itertools
from pathlib import Path

import cxr_jax
from cxr_jax.files import Json, read_json, write_json, write_text
from scripts.findings.tables import (
    AFTER_NIH,
    FIGURES,
    findings_table,
    stored,
    travelling_table,
)
from scripts.outside.pairs import PAIRS, manifests, measure
from scripts.results.page import PAGE, rendered

_RECIPES = ("best", "finetune")
_TUBERCULOSIS = ("shenzhen_montgomery", "montgomery_shenzhen")
# RSNA's images are NIH's, so a model that began from NIH's is not scored on them.
_PAIRS_OF = {
    "best": (*_TUBERCULOSIS, "kermany_rsna"),
    "finetune": (*_TUBERCULOSIS, "kermany_rsna"),
    AFTER_NIH: _TUBERCULOSIS,
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.findings", description=__doc__)
    parser.add_argument("tuberculosis", type=Path, help="with shenzhen.csv and montgomery.csv")
    parser.add_argument("data", type=Path, help="with nih.csv, kermany.csv and rsna.csv")
    parser.add_argument("--recipes", nargs="*", choices=_RECIPES, default=_RECIPES, help="on NIH")
    parser.add_argument("--splits", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--outside", nargs="*", choices=_PAIRS_OF, default=list(_PAIRS_OF))
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2], help="of outside pairs")
    parser.add_argument("--tuning-epochs", type=int, help="shortens `finetune` on NIH")
    parser.add_argument("--workdir", type=Path, default=Path("runs/findings"))
    parser.add_argument("--store", action="store_true")
    return parser.parse_args()


def _train_on_nih(arguments: argparse.Namespace, recipe: str, split: int) -> cxr_jax.Result:
    overrides = {"data.source": arguments.data / "nih.csv", "split.index": split}
    if recipe == "finetune" and arguments.tuning_epochs:
        overrides["train.epochs"] = arguments.tuning_epochs
    workdir = arguments.workdir / recipe / f"nih{split}"
    return cxr_jax.train(cxr_jax.load_config(recipe, overrides), workdir)


def _auc(figures: Json) -> Json:
    return {"auc": figures["auc"], "interval": figures["intervals"]["auc"]}


def _on_nih(result: cxr_jax.Result) -> Json:
    findings = result.metrics["per_finding"]
    return {
        "device": read_json(result.workdir / "run.json")["devices"],
        "finetuning": result.metrics.get("finetuning"),
        "mean": _auc(result.metrics),
        "findings": {
            name: {**_auc(own), "cases": own["n_positive"]} for name, own in findings.items()
        },
    }


def _outside(arguments: argparse.Namespace, name: str) -> Json:
    sets = manifests(arguments.tuberculosis, arguments.data, arguments.workdir)
    recipe, overrides, workdir = name, {}, arguments.workdir
    if name == AFTER_NIH:
        recipe, workdir = "best", workdir / name
        overrides = {"model.weights": _train_on_nih(arguments, "finetune", 0).workdir}
    figures: Json = {}
    for pair, seed in itertools.product(_PAIRS_OF[name], arguments.seeds):
        measured = measure(PAIRS[pair], recipe, seed, sets, workdir, overrides)
        figures.setdefault(pair, {})[str(seed)] = measured
    return figures


def main() -> None:
    arguments = _arguments()
    cxr_jax.tune_process()
    nih = {
        recipe: {
            str(split): _on_nih(_train_on_nih(arguments, recipe, split))
            for split in arguments.splits
        }
        for recipe in arguments.recipes
    }
    outside = {name: _outside(arguments, name) for name in arguments.outside}
    if nih:
        print(findings_table(nih).markdown(), end="\n\n")
    if outside:
        print(travelling_table(outside).markdown())
    if arguments.store:
        before = stored()
        write_json(FIGURES, {"nih": before["nih"] | nih, "outside": before["outside"] | outside})
        write_text(PAGE, rendered())


if __name__ == "__main__":
    main()
