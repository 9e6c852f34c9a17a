"""What an export says of its model. Only what is named here leaves a run, so no path or id can."""

import dataclasses

from cxr_jax.data.sources import NAMES
from cxr_jax.files import Json
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM
from cxr_jax.runs.folder import RunFolder

OWN = "the author's own"

_RESULTS = (
    "scored_on",
    "by",
    "task",
    "classes",
    "n",
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "mcc",
    "auc",
    "intervals",
    "interval_unit",
    "decision",
    "operating_point",
    "per_class",
    "per_finding",
    "too_few_cases",
    "confusion_matrix",
    "unseen_patients",
    "probes",
    "refused",
    "alarms",
)


def shareable_data(summary: Json) -> Json:
    """A `DataSummary` in which only a public set goes by its name."""
    return {**summary, "source": summary["source"] if summary["source"] in NAMES else OWN}


def shareable_results(metrics: Json) -> Json:
    """The figures of a metrics.json, without its subgroups, whose names are the user's own."""
    results = {name: metrics[name] for name in _RESULTS if name in metrics}
    return {**results, "data": shareable_data(metrics["data"])}


def _internal_results(run: RunFolder, epochs: int) -> Json | None:
    """The run's shareable results on its own data, if they are those of its model of `epochs`."""
    results = run.own_results()
    if results is None:
        return None
    is_pooled = run.results_folder != run.path
    return shareable_results(results) if is_pooled or results["epochs"] == epochs else None


def describe_run(run: RunFolder, epochs: int) -> Json:
    record, settings = run.record(), run.settings()
    split = dataclasses.asdict(record.split)
    weights = settings.model.weights
    return {
        "model": record.model.to_json(),
        "data": shareable_data(dataclasses.asdict(record.data)),
        "split": {name: split[name] for name in ("by", "train", "validation", "test")},
        "initial_weights": weights if weights in (PRETRAINED, RANDOM) else OWN,
        "frozen_backbone": settings.model.freeze_backbone and not settings.augment.changes_images,
        "seed": settings.seed,
        "augment": dataclasses.asdict(settings.augment),
        "train": {**dataclasses.asdict(settings.train), "epochs": epochs},
        "versions": record.versions,
        "test": _internal_results(run, epochs),
    }


def own_results(description: Json) -> Json | None:
    """A model's results on its own data. An older export may hold their names and no values."""
    results = description["test"]
    if not (results and results["n"]):
        return None
    return {"scored_on": "test", **results}
