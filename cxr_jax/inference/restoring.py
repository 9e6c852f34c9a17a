"""Restoring a predictor from a run or an export. Both hold only data, never code."""

import logging
from pathlib import Path
from typing import NamedTuple

from flax.traverse_util import unflatten_dict

from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute, file_hash, read_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.models.pretrained.porter import read_tensors
from cxr_jax.models.spec import ModelSpec
from cxr_jax.outputs import EXPORT_RECORD
from cxr_jax.runs.folder import History, RunFolder
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.upgrades import upgrade_export_record

log = logging.getLogger(__name__)

EXPORT_WEIGHTS = "model.safetensors"


class Trained(NamedTuple):
    predictor: Predictor
    history: History  # of the epochs that it was chosen from


def is_export(path: PathLike) -> bool:
    return (absolute(path) / EXPORT_RECORD).is_file()


def export_record(folder: Path) -> Json:
    path = folder / EXPORT_RECORD
    return upgrade_export_record(read_json(path), path, folder / EXPORT_WEIGHTS)


def _restore_export(folder: Path, dtype: str | None) -> Predictor:
    record = export_record(folder)
    weights = folder / EXPORT_WEIGHTS
    if file_hash(weights) != record["weights_sha256"]:
        raise UserError(
            f"{weights} is damaged: its SHA-256 differs from model.json's. Copy it again."
        )
    variables = unflatten_dict(read_tensors(weights), sep="/")
    spec = ModelSpec.from_json(record["model"])
    return Predictor(spec, variables, Calibration.from_json(record["calibration"]), dtype)


def restore_run(run: RunFolder, dtype: str | None = None) -> Trained:
    """The model that the run's results describe or, until it has any, the best so far."""
    from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps  # an export needs no Orbax

    record = run.record()
    steps = saved_steps(run.checkpoints)
    result = record.result if record.result and record.result.step in steps else None
    checkpoint = None
    if steps:
        checkpoint = read_checkpoint(
            run.checkpoints, result.step if result else steps[0], ("best",)
        )
    if not (checkpoint and checkpoint.trees):
        raise UserError(
            f"{run.path} has no checkpoint of a whole epoch. Run its training command to continue it."
        )
    history = checkpoint.progress.history
    epochs = run.settings().train.epochs
    if len(history) < epochs:
        log.warning(
            "%s is unfinished; using its model after %d of %d epochs.",
            run.path,
            len(history),
            epochs,
        )
    calibration = result.calibration if result else checkpoint.progress.calibration
    variables = checkpoint.trees["best"]["variables"]
    return Trained(Predictor(record.model, variables, calibration, dtype), history)


def restore(
    path: PathLike,
    *,
    dtype: str | None = None,
    anyway: bool = False,
    threshold: float | None = None,
) -> Predictor:
    """The best-on-validation model of a run or an export.

    `dtype` is "float32", "bfloat16", "int8" or "fastest". By default it is the run's own precision.
    A model that finds the lungs refuses pictures that seem to be no frontal chest films, unless
    `anyway`. `threshold` replaces the stored decision with that risk.
    """
    if is_export(path):
        predictor = _restore_export(absolute(path), dtype)
    else:
        predictor = restore_run(RunFolder(path), dtype).predictor
    predictor.anyway = anyway
    predictor.calibration = predictor.calibration.at_threshold(predictor.spec.task, threshold)
    return predictor
