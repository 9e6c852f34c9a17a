"""How a result was made, as paragraphs for a paper's Methods."""

from typing import NamedTuple

from cxr_jax import __version__
from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.sources import NAMES
from cxr_jax.data.splits import SplitSummary
from cxr_jax.evaluation.numbers import counted, listed
from cxr_jax.evaluation.wording import INTERVALS
from cxr_jax.files import Json
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM, SUPPLIED
from cxr_jax.models.pretrained.weights import WeightsOrigin
from cxr_jax.models.registry import CATALOG
from cxr_jax.models.spec import ModelSpec
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.reports.decisions import describe_decision, describe_labels
from cxr_jax.reports.summary import describe_finetuning, describe_recalibration
from cxr_jax.runs.folder import History
from cxr_jax.runs.record import RunRecord
from cxr_jax.settings import AugmentSettings, Settings
from cxr_jax.tasks.calibration import Calibration

_STARTS = {PRETRAINED: "published pretrained weights", RANDOM: "random weights"}
_FOCUSES = {
    "whole": "The whole image was used.",
    "chest": (
        "The lungs were found automatically, the image was cropped to the chest around them, and "
        "its brightness was standardised within them."
    ),
    "lungs": (
        "The lungs were found automatically, the image was cropped to them, its brightness was "
        "standardised within them, and everything outside them was blanked."
    ),
}


class Training(NamedTuple):
    """What a run knows of its model's making, and an export does not."""

    settings: Settings
    record: RunRecord
    history: History


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _images(data: DataSummary) -> str:
    text = counted(data.images, "image")
    if data.patients:
        text += f" of {counted(data.patients, 'patient')}"
    if data.source in NAMES:
        text += f" from {data.source}, {data.origin}"
    counts = ", ".join(f"{count:,} {label}" for label, count in data.counts.items())
    if data.picked_finding:
        counts = f"{data.counts.get('1', 0):,} with {data.picked_finding}"
    return f"{text} ({counts})"


def _excluded(record: RunRecord) -> str:
    split = record.split
    count = record.data.images - split.train - split.validation - split.test
    return f"Of these, {count:,} could not be used." if count else ""


def _split(split: SplitSummary) -> str:
    if not split.test:
        return ""
    how = "as the source gave them" if split.ready_made else f"at random by {split.by}"
    return (
        f"The images were divided {how} into {split.train:,} for training, {split.validation:,} for "
        f"validation and {split.test:,} for testing."
    )


def _folds(metrics: Json) -> str:
    held_out = (
        f"each {metrics['by']}" if metrics["by"] else f"each of {len(metrics['folds'])} folds"
    )
    return (
        f"In cross-validation, {held_out} was held out in turn and scored by a model that was "
        "trained, calibrated and given its threshold without it. The held-out predictions were "
        "pooled, and a final model was trained on all the folds together."
    )


def _overlap(copies: int | None) -> str:
    if copies is None:
        return "They could not be checked against its training images."
    if copies:
        return f"Copies of its training images ({copies:,}) had been excluded from these."
    return "None of these was found to be a copy of a training image."


def _data(metrics: Json, training: Training | None) -> str:
    scored = DataSummary(**metrics["data"])
    sentences = []
    if training:
        sentences.append(f"The model was developed on {_images(training.record.data)}.")
        sentences.append(_excluded(training.record))
    if "folds" in metrics:
        sentences.append(_folds(metrics))
    elif training:
        sentences.append(_split(training.record.split))
    if metrics["scored_on"] == "other data":
        sentences.append(f"The finished model was evaluated on a further {_images(scored)}.")
        sentences.append(_overlap(metrics["left_out"]["trained_on"]))
    if metrics["interval_unit"] != "patient":
        sentences.append("Patient identifiers were not available.")
    if "labels" in metrics and (scored.picked_finding or "per_finding" in metrics):
        sentences.append(describe_labels(**metrics["labels"]))
    return _sentences(*sentences)


def _preprocessing(preprocessing: Preprocessing, metrics: Json) -> str:
    size = preprocessing.size
    return _sentences(
        f"Each image was converted to {preprocessing.bits}-bit grey as a viewer shows it.",
        _FOCUSES[preprocessing.focus],
        f"It was then resized to {size}×{size} pixels.",
        "Images that did not seem to be frontal chest films were excluded automatically."
        if "refused" in metrics
        else "",
    )


def _weights(weights: WeightsOrigin) -> str:
    name = weights.origin.partition("@")[0]
    if weights.origin == SUPPLIED:
        return f"weights that the user supplied (SHA-256 {weights.sha256[:12]})"
    if weights.name not in CATALOG or name != CATALOG[weights.name].origin:
        return f"the weights of {name}"
    learnt_from = "without labels on everyday photographs"
    if "dinov2" not in weights.name:
        learnt_from = "on ImageNet's everyday photographs"
    return f"the published weights {name}, pretrained {learnt_from} (licence: {weights.licence})"


def _what_learnt(settings: Settings) -> str:
    if rank := settings.model.adapter_rank:
        return (
            "A small classifier on top of the frozen network was trained first, for "
            f"{counted(settings.train.head_epochs, 'epoch')}. The network was then fine-tuned "
            f"through low-rank adapters (LoRA, rank {rank})."
        )
    if settings.model.freeze_backbone:
        return "The network was frozen, and only a small classifier on top of it was trained."
    return ""


def _model(spec: ModelSpec, training: Training | None, metrics: Json) -> str:
    if spec.weights:
        start = listed([_weights(weights) for weights in spec.weights])
    else:  # the first release stored no origins
        setting = training.settings.model.weights if training else ""
        start = _STARTS.get(setting, "weights whose origin was not recorded")
    kind = "vision transformer" if "dinov2" in spec.name else "neural network"
    return _sentences(
        f"The model was the {kind} {spec.name}, started from {start}.",
        _what_learnt(training.settings) if training else "",
        describe_finetuning(metrics),
    )


def _augmentation(settings: AugmentSettings, painted: bool) -> str:
    changes = [
        (settings.rotation, f"rotation (±{settings.rotation:g}°)"),
        (settings.shift, f"shifts (±{settings.shift:.0%})"),
        (settings.shear, f"shear (±{settings.shear:g}°)"),
        (settings.zoom, f"zoom (±{settings.zoom:.0%})"),
        (settings.min_scale < 1, f"scaling ({settings.min_scale:g} to 1)"),
        (settings.intensity, f"brightness (±{settings.intensity:.0%})"),
        (settings.flip_horizontal, "horizontal flips"),
        (settings.flip_vertical, "vertical flips"),
    ]
    used = [text for active, text in changes if active]
    sentences = [f"Training images were varied by random {listed(used)}."] if used else []
    if settings.copies:
        sentences.append(
            f"To mimic other X-ray machines, each training image was also learnt in "
            f"{counted(settings.copies, 'altered version')} (contrast, sharpness, resolution, noise "
            "and crop)."
        )
    if painted:
        sentences.append(
            "A copy of each normal training image, with synthetic opacities painted in, was learnt "
            "as diseased."
        )
    return " ".join(sentences) or "No augmentation was used."


def _is_weighted(record: RunRecord) -> bool:
    return record.model.task.exclusive and any(weight != 1 for weight in record.class_weights)


def _what_was_kept(settings: Settings, record: RunRecord) -> str:
    is_tuned = bool(settings.model.adapter_rank)
    if record.refit:
        what = "The frozen model's training" if is_tuned else "The same training"
        return f"{what} was then repeated on the training and validation parts together."
    criterion = "balanced accuracy" if _is_weighted(record) else "accuracy"
    if is_tuned or not record.model.task.exclusive:
        criterion = "AUC"
    return f"The pass with the best {criterion} on the validation images was chosen."


def _learning(training: Training) -> str:
    settings, record, history = training
    train = settings.train
    optimiser = "Adam" if train.optimizer == "adam" else f"SGD with momentum {train.momentum:g}"
    loss = "class-weighted cross-entropy" if _is_weighted(record) else "cross-entropy"
    if train.label_smoothing:
        loss += f" with label smoothing {train.label_smoothing:g}"
    stage = "Fine-tuning" if settings.model.adapter_rank else "Training"
    return _sentences(
        _augmentation(settings.augment, record.painted),
        f"{stage} made {counted(len(history), 'pass', 'passes')} (epochs) over the images, by "
        f"{optimiser} on {loss} (learning rate {train.learning_rate:g}, {train.schedule} schedule, "
        f"weight decay {train.weight_decay:g}, batch size {train.batch_size}, random seed "
        f"{settings.seed}).",
        _what_was_kept(settings, record),
    )


def _risks(calibration: Calibration, metrics: Json) -> str:
    biases = calibration.bias if isinstance(calibration.bias, list) else [calibration.bias]
    method = "logistic recalibration (a slope and an intercept)"
    if not any(biases):
        method = "temperature scaling"
    fitted_on = calibration.decision.fitted_on or "predictions for the validation images"
    return _sentences(
        f"The network's scores were turned into risks by {method}, fitted on {fitted_on}.",
        describe_recalibration(metrics),
        describe_decision(metrics, for_paper=True),
    )


def _statistics(metrics: Json) -> str:
    measures = "Discrimination was measured by the area under the ROC curve (AUC)"
    if "operating_point" not in metrics:
        kind = "finding" if "per_finding" in metrics else "class"
        measures += f" of each {kind} against the rest and by their unweighted mean"
    return _sentences(
        f"{measures}, and calibration by its slope and intercept and by the Brier score.",
        INTERVALS,
        metrics["by_patient"]["rule"] if metrics["by_patient"] else "",
    )


def _software(spec: ModelSpec, training: Training | None) -> str:
    text = f"The analysis used cxr-jax {__version__}, and scored images in {spec.precision}."
    if training and training.record.versions:
        record = training.record
        versions = listed([f"{name} {version}" for name, version in record.versions.items()])
        text += f" Training used {versions}, in {record.precision} on {record.devices}."
    return text


def methods(
    metrics: Json, spec: ModelSpec, calibration: Calibration, training: Training | None
) -> dict[str, str]:
    """Each paragraph under its heading."""
    paragraphs = {
        "Data": _data(metrics, training),
        "Images": _preprocessing(spec.preprocessing, metrics),
        "Model": _model(spec, training, metrics),
        "Training": _learning(training) if training else "",
        "Risks and decision": _risks(calibration, metrics),
        "Statistics": _statistics(metrics),
        "Software": _software(spec, training),
    }
    return {heading: text for heading, text in paragraphs.items() if text}
