"""The sets that the pairs train and test on, and one seed's figures for each pair."""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cxr_jax
from cxr_jax.data.sources import list_source
from cxr_jax.files import Json, write_csv

NORMAL = "Normal"
_CHILDREN_IN_A_CLASS = 400


class Pair(NamedTuple):
    title: str
    trained_on: str
    tested_on: str | None  # None for the run's own test part


PAIRS = {
    "shenzhen_montgomery": Pair("Shenzhen → Montgomery", "shenzhen", "montgomery"),
    "montgomery_shenzhen": Pair("Montgomery → Shenzhen", "montgomery", "shenzhen"),
    "kermany_rsna": Pair("Kermany's children → RSNA's adults", "children", "adults"),
    "shenzhen": Pair("Shenzhen itself", "shenzhen", None),
}


def _pneumonia_manifest(source: Path, target: Path, most: int | None = None) -> Path:
    """Pneumonia of any kind against normal, as a fixed draw of at most `most` of each."""
    examples = list_source(str(source)).examples
    random.Random(0).shuffle(examples)
    rows = []
    for label in (NORMAL, "Pneumonia"):
        own = [example for example in examples if example.label.startswith(label)]
        rows += [[example.path, label, example.patient] for example in own[:most]]
    write_csv(target, ["path", "label", "patient"], sorted(rows))
    return target


def manifests(tuberculosis: Path, data: Path, workdir: Path) -> dict[str, Path]:
    children = _pneumonia_manifest(
        data / "kermany.csv", workdir / "children.csv", _CHILDREN_IN_A_CLASS
    )
    return {
        "shenzhen": tuberculosis / "shenzhen.csv",
        "montgomery": tuberculosis / "montgomery.csv",
        "children": children,
        "adults": _pneumonia_manifest(data / "rsna.csv", workdir / "adults.csv"),
    }


def _figures(metrics: Json) -> Json:
    """Refused images count as missed."""
    refused = metrics.get("refused", {}).get("per_class", {})
    recalls = {
        label: refused[label]["sensitivity"] if refused else row["recall"]
        for label, row in metrics["per_class"].items()
    }
    specificity = recalls.pop(NORMAL)
    (sensitivity,) = recalls.values()
    return {
        "n": metrics["n"],
        "auc": metrics["auc"],
        "interval": metrics["intervals"]["auc"],
        "sensitivity": sensitivity,
        "specificity": specificity,
    }


def measure(
    pair: Pair,
    recipe: str,
    seed: int,
    sets: Mapping[str, Path],
    workdir: Path,
    overrides: Json | None = None,
) -> Json:
    """What `cxr-jax train SOURCE` and then `cxr-jax evaluate --data` give."""
    settings = {"data.source": sets[pair.trained_on], "seed": seed, **(overrides or {})}
    config = cxr_jax.load_config(recipe, settings)
    result = cxr_jax.train(config, workdir / Path(recipe).stem / f"{pair.trained_on}{seed}")
    metrics = result.metrics
    if pair.tested_on:
        metrics = cxr_jax.evaluate(result.workdir, sets[pair.tested_on])
    finetuning = result.metrics.get("finetuning")
    return _figures(metrics) | ({"tuned": finetuning["kept"]} if finetuning else {})
