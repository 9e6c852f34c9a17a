"""Results as sentences: the lines that open the report and end a command, and the methods."""

from typing import Any

from ml_collections import ConfigDict

from cxr_jax.audit.findings import PROBE_NAMES
from cxr_jax.data.prepared import describe_data
from cxr_jax.evaluation.intervals import RESAMPLES, Interval

METRIC_NAMES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro F1",
    "mcc": "MCC",
    "auc": "ROC AUC",
}


def _accuracy(value: float, interval: Interval) -> str:
    return f"{value:.1%}" + (
        f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else ""
    )


def describe_split(split: dict[str, Any]) -> str:
    how = "as given" if split["ready_made"] else f"by {split['by']}"
    how += "" if split["patients_known"] else " (patients unknown)"
    text = f"{how}; {split['train']} train, {split['validation']} validation, {split['test']} test"
    if split["left_out"]:
        text += (
            f"; {split['left_out']} images left out (see left_out.csv), "
            "as their patient or picture is in a later part"
        )
    return text


def _unseen_line(metrics: dict[str, Any]) -> str:
    unseen = metrics["unseen_patients"]
    if unseen is None:
        return "Patients are unknown, so some of these images may show people seen in training."
    if not unseen["n"]:
        return "Unseen patients: none. Every known patient here was also seen in training."
    return f"Unseen patients: {_accuracy(unseen['accuracy'], unseen['interval'])} on {unseen['n']} images."


def _probe_line(metrics: dict[str, Any]) -> str:
    probes = {
        name: probe for name, probe in metrics["probes"].items() if probe["accuracy"] is not None
    }
    if not probes:
        return "Shortcut probes: too few patients to run them."
    name, probe = max(probes.items(), key=lambda item: item[1]["accuracy"])
    return (
        f"Strongest shortcut probe: {probe['accuracy']:.1%} from {PROBE_NAMES[name]} (majority "
        f"class {probe['majority']:.1%})."
    )


def opening_lines(metrics: dict[str, Any]) -> list[str]:
    images = "test images" if metrics["scored_on"] == "test" else "images"
    lines = [
        f"Accuracy {_accuracy(metrics['accuracy'], metrics['intervals']['accuracy'])} on "
        f"{metrics['n']} {images}.",
        _unseen_line(metrics),
        _probe_line(metrics),
        f"Data: {describe_data(metrics['data'])}.",
    ]
    if "split" in metrics:
        lines.append(f"Split: {describe_split(metrics['split'])}.")
    elif (count := metrics["left_out"]["trained_on"]) is None:
        lines.append("An export does not know its training images, so none could be left out.")
    elif count:
        lines.append(
            f"Left out as copies or near copies of images that the model trained on: {count}."
        )
    return lines


def _augmentation(settings: ConfigDict) -> str:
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
    return (
        f"Training images were augmented by random {', '.join(used)}."
        if used
        else "No augmentation was used."
    )


def methods(config: ConfigDict, record: dict[str, Any], metrics: dict[str, Any]) -> str:
    train, size = config.train, config.data.image_size
    start = {"imagenet": "ImageNet weights", "none": "random weights"}.get(
        config.model.weights, "supplied weights"
    )
    optimiser = "Adam" if train.optimizer == "adam" else f"SGD with momentum {train.momentum:g}"
    weighted = any(weight != 1 for weight in record["class_weights"])
    smoothing = f" with label smoothing {train.label_smoothing:g}" if train.label_smoothing else ""
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    scored = "the test part" if metrics["scored_on"] == "test" else describe_data(metrics["data"])
    kept = (
        "The same training was repeated on the training and validation parts together, and its "
        "last epoch was kept."
        if record.get("refit")
        else f"The epoch with the best validation {'balanced ' if weighted else ''}accuracy was kept."
    )
    start += ", with its backbone frozen," if config.model.freeze_backbone else ""
    return (
        f"The training data were {describe_data(record['data'])}. They were split "
        f"{describe_split(record['split'])} "
        f"(seed {config.seed}, split {config.split.index}). Images were converted to grey and "
        f"resized to {size}×{size} pixels. "
        f"{_augmentation(config.augment)} The model, {config.model.name}, started from {start} "
        "and was trained for "
        f"{train.epochs} epochs by {optimiser} (learning rate {train.learning_rate:g}, "
        f"{train.schedule} schedule, weight decay "
        f"{train.weight_decay:g}, batch size {train.batch_size}) on "
        f"{'class-weighted ' if weighted else ''}cross-entropy{smoothing}, in "
        f"{record['precision']} on {record['devices']}. {kept} A temperature of "
        f"{metrics['temperature']:.2f} was fitted on the held-out predictions for the validation "
        f"part. The model was scored on {scored}. "
        f"Intervals are 95% percentile intervals from {RESAMPLES} bootstrap resamples of "
        f"{metrics['interval_unit']}s. Software: {versions}."
    )
