"""The folder that users share: weights, class names and a model card, with nothing about patients."""

import dataclasses
import json
import re
from pathlib import Path

import jax
from flax.traverse_util import flatten_dict

from cxr_jax.data.sources import NAMES
from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute, file_hash, sealed, write_json, write_text
from cxr_jax.inference.restoring import (
    EXPORT_WEIGHTS,
    Trained,
    export_record,
    is_export,
    restore_run,
)
from cxr_jax.metrics import SINGLE_LABEL_METRICS
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM
from cxr_jax.models.pretrained.porter import write_tensors
from cxr_jax.outputs import EXPORT_RECORD, holds_record, is_unused, staging
from cxr_jax.preprocess.preprocessing import LUNGS_ONLY
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import AugmentSettings
from cxr_jax.upgrades import FORMAT_VERSION

_CARD_FILE = "README.md"
_OWN = "the author's own"
_CARD = """\
# Chest X-ray classifier

For research only. This is not a medical device, and must not guide anyone's care.
It may have learnt how its training images were acquired rather than what they show,
so test it on your own data before you rely on any figure here.

{limits}Load it with `cxr_jax.restore(FOLDER)`, or run `cxr-jax predict FOLDER IMAGE`.
Weights that began from pretrained ones keep their licence.

The model, the data, the training settings and the results on the test part:

{fence}json
{details}
{fence}
"""


def _shareable(run: RunFolder, trained: Trained) -> Json:
    """Only what is named here leaves the run, so no path, id or metadata can slip through."""
    record, settings = run.record(), run.settings()
    data, split = dataclasses.asdict(record.data), dataclasses.asdict(record.split)
    weights = settings.model.weights
    results = run.results() if run.metrics.exists() else {}
    if results.get("epochs") != len(trained.history):  # they would be another model's
        results = {}
    reported = (
        "n",
        *SINGLE_LABEL_METRICS,
        "intervals",
        "unseen_patients",
        "probes",
        "refused",
    )
    return {
        "model": record.model.to_json(),
        "data": {
            "source": data["source"] if data["source"] in NAMES else _OWN,
            **{name: data[name] for name in ("origin", "images", "counts", "patients")},
        },
        "split": {name: split[name] for name in ("by", "train", "validation", "test")},
        "initial_weights": weights if weights in (PRETRAINED, RANDOM) else _OWN,
        "seed": settings.seed,
        "augment": dataclasses.asdict(settings.augment),
        "train": {**dataclasses.asdict(settings.train), "epochs": len(trained.history)},
        "versions": record.versions,
        "test": {name: results.get(name) for name in reported},
    }


def _card(description: Json) -> str:
    details = json.dumps(description, indent=2, ensure_ascii=False)
    longest_ticks = max(len(ticks) for ticks in re.findall("`*", details))
    fence = "`" * max(3, longest_ticks + 1)  # labels stay text
    is_blinkered = description["model"]["preprocessing"]["focus"] == "lungs"
    limits = f"{LUNGS_ONLY}\n\n" if is_blinkered else ""
    return _CARD.format(limits=limits, fence=fence, details=details)


def _lineage(description: Json) -> object:
    """What all exports of one run share, however long it has trained."""
    shared = [description[name] for name in ("data", "split", "seed")]
    shared.append(AugmentSettings(**description["augment"]))
    learning = [description["train"][name] for name in ("optimizer", "learning_rate", "batch_size")]
    return description["model"]["name"], description["model"]["classes"], shared, learning


def _check_target(folder: Path, description: Json) -> None:
    """The folder must be new, empty, or an export of the same run as we left it."""
    if is_unused(folder):
        return
    earlier = export_record(folder) if holds_record(folder, EXPORT_RECORD) else None
    if not earlier or _lineage(earlier) != _lineage(description):
        raise UserError(
            f"{folder} is not an empty folder, nor an earlier export of this run. Choose another."
        )
    card = folder / _CARD_FILE
    if card.exists() and earlier["card_sha256"] not in (None, file_hash(card)):
        raise UserError(f"{card} has changed since we wrote it. Move it, or choose another folder.")


def export(path: PathLike, out: PathLike) -> Path:
    """Writes the run's model to the folder `out`, and returns that folder."""
    run, folder = RunFolder(path), absolute(out)
    if is_export(path):
        raise UserError(f"{run.path} is already an export. Copy it as it is.")
    trained = restore_run(run)
    description = _shareable(run, trained)
    _check_target(folder, description)
    variables = flatten_dict(jax.device_get(trained.predictor.variables), sep="/")
    with staging(folder, last=EXPORT_RECORD) as scratch:
        write_tensors(variables, scratch / EXPORT_WEIGHTS)
        write_text(scratch / _CARD_FILE, _card(description))
        record = {
            "format_version": FORMAT_VERSION,
            **description,
            "calibration": dataclasses.asdict(trained.predictor.calibration),
            "weights_sha256": file_hash(scratch / EXPORT_WEIGHTS),
            "card_sha256": file_hash(scratch / _CARD_FILE),
        }
        write_json(scratch / EXPORT_RECORD, sealed(record))
    return folder
