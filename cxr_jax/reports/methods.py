"""How a run was made, as a paragraph for a paper."""

from typing import NamedTuple

from cxr_jax.data.dataset import DataSummary
from cxr_jax.evaluation.intervals import RESAMPLES
from cxr_jax.files import Json
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM, SUPPLIED
from cxr_jax.reports.summary import describe_data
from cxr_jax.runs.folder import History
from cxr_jax.runs.record import RunRecord
from cxr_jax.settings import AugmentSettings, Settings

_STARTS = {PRETRAINED: "pretrained weights", RANDOM: "random weights"}
_FOCUSES = {
    "whole": "",
    "chest": ", cropped to the chest around automatically found lungs, standardised within those,",
    "lungs": ", cropped to automatically found lungs, standardised within them, blanked outside them,",
}


class Training(NamedTuple):
    """What a run knows of its model's making, and an export does not."""

    settings: Settings
    record: RunRecord
    history: History


def _augmentation(settings: AugmentSettings, painted: bool) -> str:
    changes = [
        (settings.rotation, f"rotation (±{settings.rotation:g}°)"),
        (settings.shift, f"shifts (±{settings.shift:.0%})"),
        (settings.shear, f"shear (±{settings.shear:g}°)"),
        (settings.zoom, f"zoom (±{settings.zoom:.0%})"),
        (settings.min_scale < 1, f"scaling ({settings.min_scale:g} to 1)"),
        (settings.intensity, f"intensity shifts (±{settings.intensity:.0%})"),
        (settings.flip_horizontal, "horizontal flips"),
        (settings.flip_vertical, "vertical flips"),
    ]
    used = [text for active, text in changes if active]
    sentences = [f"Training images were augmented by random {', '.join(used)}."] if used else []
    if settings.copies:
        sentences.append(
            f"Copies of each training image ({settings.copies}) were added under another gamma, "
            "sharpness, resolution, noise and crop."
        )
    if painted:
        sentences.append(
            "A copy of each normal training image with synthetic opacities was added to the disease class."
        )
    return " ".join(sentences) or "No augmentation was used."


def _data(training: Training) -> str:
    settings, record, _ = training
    size = record.model.preprocessing.size
    return (
        f"The training data were {describe_data(record.data, shared=True)}. They were split "
        f"{record.split.describe()} (seed {settings.seed}, split {settings.split.index}). "
        f"Images were converted to grey{_FOCUSES[record.model.preprocessing.focus]} and resized to "
        f"{size}×{size} pixels."
    )


def _learning(training: Training) -> str:
    settings, record, history = training
    train = settings.train
    start = _STARTS.get(settings.model.weights, "supplied weights")
    if origins := [own.origin for own in record.model.weights if own.origin != SUPPLIED]:
        start += f" ({', '.join(origin.partition('@')[0] for origin in origins)})"
    if settings.model.freeze_backbone:
        start += ", with its backbone frozen,"
    optimiser = "Adam" if train.optimizer == "adam" else f"SGD with momentum {train.momentum:g}"
    weighted = any(weight != 1 for weight in record.class_weights)
    loss = "class-weighted cross-entropy" if weighted else "cross-entropy"
    if train.label_smoothing:
        loss += f" with label smoothing {train.label_smoothing:g}"
    criterion = "balanced accuracy" if weighted else "accuracy"
    kept = f"The epoch with the best validation {criterion} was kept."
    if record.refit:
        kept = (
            "The same training was repeated on the training and validation parts together, and "
            "its last epoch was kept."
        )
    return (
        f"The model, {settings.model.name}, started from {start} and was trained for "
        f"{len(history)} epochs by {optimiser} (learning rate {train.learning_rate:g}, "
        f"{train.schedule} schedule, weight decay {train.weight_decay:g}, batch size "
        f"{train.batch_size}) on {loss}, in {record.precision} on {record.devices}. {kept}"
    )


def _scoring(metrics: Json) -> str:
    scored = "the test part"
    if metrics["scored_on"] != "test":
        scored = describe_data(DataSummary(**metrics["data"]), shared=True)
    return (
        f"A temperature of {metrics['temperature']:.2f} was fitted on the held-out predictions for "
        f"the validation part. The model was scored on {scored}. Intervals are 95% percentile "
        f"intervals from {RESAMPLES} bootstrap resamples of {metrics['interval_unit']}s."
    )


def methods(training: Training, metrics: Json) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in training.record.versions.items())
    sentences = [
        _data(training),
        _augmentation(training.settings.augment, training.record.painted),
        _learning(training),
        _scoring(metrics),
        f"Software: {versions}.",
    ]
    return " ".join(sentences)
