"""The result files in docs/results/: what is kept of each finished run."""

import numpy as np

from cxr_jax.files import CHECKOUT, Json, read_json, write_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps
from cxr_jax.runs.folder import RunFolder
from cxr_jax.workflows.assessing import predict_set
from cxr_jax.workflows.reopening import open_part
from cxr_jax.workflows.saved import saved_predictions
from scripts.results.rows import ROWS, TABLES

FILES = CHECKOUT / "docs" / "results"


def stored(name: str) -> Json:
    path = FILES / f"{name}.json"
    return read_json(path) if path.exists() else {"splits": {}}


def current_splits(name: str) -> Json:
    """Those that are stored, unless the row's command has changed since."""
    record = stored(name)
    return record["splits"] if record.get("command") == ROWS[name].command else {}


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


def _spaced(numbers: np.ndarray) -> str:
    return " ".join(map(str, numbers.astype(int)))


def _hits(run: RunFolder) -> Json:
    """Whether each test image was called right, and a number for its patient, to pair two runs."""
    predictions = saved_predictions(run)
    return {"hits": _spaced(predictions.correct), "patients": _spaced(predictions.groups)}


def _figures(run: RunFolder, seconds: float | None) -> Json:
    metrics, record = run.results(), run.record()
    return {
        "epochs": metrics["epochs"],
        "steps": saved_steps(run.checkpoints)[0],
        "n": metrics["n"],
        "accuracy": metrics["accuracy"],
        "interval": metrics["intervals"]["accuracy"],
        "unseen_n": metrics["unseen_patients"]["n"],
        "unseen_accuracy": metrics["unseen_patients"]["accuracy"],
        "border_accuracy": metrics["probes"]["border"]["accuracy"],
        "seconds": seconds,
        "data_fingerprint": record.data.fingerprint,
        "devices": record.devices,
        "jax": record.versions["jax"],
        **_hits(run),
    }


def store(name: str, index: int, run: RunFolder, seconds: float | None) -> None:
    figures = _figures(run, seconds) | (_epoch_choice(run) if name in TABLES["paper1"] else {})
    splits = dict(sorted({**current_splits(name), str(index): figures}.items()))
    write_json(FILES / f"{name}.json", {"command": ROWS[name].command, "splits": splits})
