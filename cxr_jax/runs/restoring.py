"""Restoring a classifier from a run or an export. Both hold only data, never code."""

import logging

import numpy as np
from flax.traverse_util import unflatten_dict

from cxr_jax.errors import UserError
from cxr_jax.evaluation.calibration import softmax, threshold_for
from cxr_jax.files import PathLike, read_json
from cxr_jax.pretrained.porter import read_tensors
from cxr_jax.runs.classifier import Classifier
from cxr_jax.runs.folder import RunFolder, check_format

log = logging.getLogger(__name__)

EXPORT_RECORD, EXPORT_WEIGHTS = "model.json", "model.safetensors"


def is_export(run: RunFolder) -> bool:
    return (run.path / EXPORT_RECORD).is_file()


def restore(path: PathLike, *, dtype: str = "float32") -> Classifier:
    """The best-on-validation model of a run or an export. `dtype="bfloat16"` suits a GPU."""
    run = RunFolder(path)
    if is_export(run):
        record = check_format(read_json(run.path / EXPORT_RECORD), run.path)
        variables = unflatten_dict(read_tensors(run.path / EXPORT_WEIGHTS), sep="/")
        return Classifier(
            record["model"], variables, record["temperature"], record["thresholds"], dtype
        )

    from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps  # an export needs no Orbax

    record, steps = run.record(), saved_steps(run.checkpoints)
    checkpoint = read_checkpoint(run.checkpoints, steps[0], ("best",)) if steps else None
    if not (checkpoint and checkpoint.trees):
        raise UserError(
            f"{run.path} has no checkpoint of a whole epoch. Run its training command to continue it."
        )
    config, progress, best = run.config(), checkpoint.progress, checkpoint.trees["best"]
    if len(progress.history) < config.train.epochs:
        log.warning(
            "%s has trained %d of its %d epochs; using the best so far.",
            run.path,
            len(progress.history),
            config.train.epochs,
        )
    classes, probabilities = (
        record["model"]["classes"],
        softmax(best["validation_logits"], progress.temperature),
    )
    labels = np.array(run.labels_of("validation"))
    thresholds = {
        label: threshold_for(probabilities[labels == label, c], config.report.sensitivity)
        for c, label in enumerate(classes)
        if label in labels
    }
    return Classifier(record["model"], best["variables"], progress.temperature, thresholds, dtype)
