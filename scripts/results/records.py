"""The result files in docs/results/: what is kept of each finished run."""

import shlex
from typing import Any

import numpy as np

from cxr_jax.files import CHECKOUT, read_json, write_json
from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps
from cxr_jax.runs.classifier import Classifier
from cxr_jax.runs.folder import RunFolder
from scripts.results.rows import ROWS, TABLES

FILES = CHECKOUT / "docs" / "results"


def stored(name: str) -> dict[str, Any]:
    path = FILES / f"{name}.json"
    return read_json(path) if path.exists() else {"splits": {}}


def _epoch_choice(run: RunFolder) -> dict[str, Any]:
    """Paper 1 does not say which epoch it scores, so this shows how much that matters."""
    last = read_checkpoint(run.checkpoints, saved_steps(run.checkpoints)[0], ("last",)).trees[
        "last"
    ]
    classifier = Classifier(run.record()["model"], last["variables"])
    examples, history = run.predictions().examples, run.history()
    guesses = np.take(classifier.classes, classifier.predict([e.path for e in examples]).argmax(1))
    best = max(history, key=lambda row: (row["validation_accuracy"], -row["validation_loss"]))
    return {
        "best_epoch": int(best["epoch"]),
        "last_epoch_accuracy": float(np.mean(guesses == [e.label for e in examples])),
        "validation_accuracies": [round(row["validation_accuracy"], 4) for row in history],
    }


def _figures(run: RunFolder, seconds: float | None) -> dict[str, Any]:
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
        "data_fingerprint": record["data"]["fingerprint"],
        "devices": record["devices"],
        "jax": record["versions"]["jax"],
    }


def store(name: str, index: int, run: RunFolder, seconds: float | None) -> None:
    figures = _figures(run, seconds) | (_epoch_choice(run) if name in TABLES["paper1"] else {})
    splits = dict(sorted({**stored(name)["splits"], str(index): figures}.items()))
    command = shlex.join(["cxr-jax", *ROWS[name].arguments()])
    write_json(FILES / f"{name}.json", {"command": command, "splits": splits})
