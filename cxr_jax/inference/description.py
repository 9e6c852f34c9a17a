"""What an export says of its model. Only what is named here leaves a run, so no path or id can."""

import dataclasses

from cxr_jax import cache
from cxr_jax.data.sources import NAMES
from cxr_jax.evaluation.alarms import alarms_without_results
from cxr_jax.files import Json, read_json
from cxr_jax.inference.population import population_of
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import Trained
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM
from cxr_jax.runs.folder import RunFolder
from cxr_jax.tasks.calibration import Calibration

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
    "finetuning",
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


def state_of(calibration: Calibration) -> str:
    """A name for a model as it now stands, which training or calibrating it changes."""
    fitted = (calibration.temperature, calibration.bias, calibration.thresholds)
    return cache.make_key(*fitted, calibration.decision.cutoffs)


def _alarms(run: RunFolder, predictor: Predictor, results: Json | None) -> list[Json]:
    if results and "alarms" in results:
        return results["alarms"]
    path = run.results_folder / "audit.json"
    audit = read_json(path) if path.is_file() else None
    decision = dataclasses.asdict(predictor.calibration.decision)
    return alarms_without_results(audit, predictor.spec.preprocessing.focus, decision)


def describe_run(run: RunFolder, trained: Trained) -> Json:
    record, settings = run.record(), run.settings()
    epochs = len(trained.history)
    results = _internal_results(run, epochs)
    split = dataclasses.asdict(record.split)
    weights = settings.model.weights
    return {
        "model": record.model.to_json(),
        "data": shareable_data(dataclasses.asdict(record.data)),
        "population": population_of([image.example for image in run.split().images]),
        "split": {name: split[name] for name in ("by", "train", "validation", "test")},
        "initial_weights": weights if weights in (PRETRAINED, RANDOM) else OWN,
        "frozen_backbone": settings.model.freeze_backbone and not settings.augment.changes_images,
        "seed": settings.seed,
        "augment": dataclasses.asdict(settings.augment),
        "train": {**dataclasses.asdict(settings.train), "epochs": epochs},
        "versions": record.versions,
        "state": state_of(trained.predictor.calibration),
        "test": results,
        "alarms": _alarms(run, trained.predictor, results),
    }


def own_results(description: Json) -> Json | None:
    """A model's results on its own data. An older export may hold their names and no values."""
    results = description["test"]
    if not (results and results["n"]):
        return None
    return {"scored_on": "test", "classes": description["model"]["classes"], **results}
