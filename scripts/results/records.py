"""The result files in docs/results/: what is kept of each finished run."""

import shlex

from cxr_jax.files import CHECKOUT, Json, read_json, write_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps
from cxr_jax.runs.folder import RunFolder
from cxr_jax.workflows.assessing import predict_set
from cxr_jax.workflows.reopening import open_part
from scripts.results.rows import ROWS, TABLES

FILES = CHECKOUT / "docs" / "results"


def stored(name: str) -> Json:
    path = FILES / f"{name}.json"
    return read_json(path) if path.exists() else {"splits": {}}


def _epoch_choice(run: RunFolder) -> Json:
    """Paper 1 does not say which epoch it scores, so this shows how much that matters."""
    newest = read_checkpoint(run.checkpoints, saved_steps(run.checkpoints)[0], ("last",))
    predictor = Predictor(run.record().model, newest.trees["last"]["variables"])
    predictions = predict_set(predictor, open_part(run, "test"))
    history = run.history()
    best = max(history, key=lambda row: (row["validation_accuracy"], -row["validation_loss"]))
    return {
        "best_epoch": int(best["epoch"]),
        "last_epoch_accuracy": float(predictions.correct.mean()),
        "validation_accuracies": [round(row["validation_accuracy"], 4) for row in history],
    }


def _figures(run: RunFolder, seconds: float | None) -> Json:
    metrics, record = run.results(), run.record()
    return {
        "n": metrics["n"],
        "accuracy": metrics["accuracy"],
        "interval": metrics["intervals"]["accuracy"],
        "unseen_n": metrics["unseen_patients"]["n"],
        "unseen_accuracy": metrics["unseen_patients"]["accuracy"],
        "border_accuracy": metrics["probes"]["border"]["accuracy"],
        "seconds": seconds,
        "fastest_epoch_seconds": min(row["seconds"] for row in run.history()),
        "data_fingerprint": record.data.fingerprint,
        "devices": record.devices,
        "jax": record.versions["jax"],
    }


def store(name: str, index: int, run: RunFolder, seconds: float | None) -> None:
    figures = _figures(run, seconds) | (_epoch_choice(run) if name in TABLES["paper1"] else {})
    splits = dict(sorted({**stored(name)["splits"], str(index): figures}.items()))
    command = shlex.join(["cxr-jax", *ROWS[name].arguments()])
    write_json(FILES / f"{name}.json", {"command": command, "splits": splits})
