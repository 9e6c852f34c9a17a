"""Every config key with its type, default, range and help, as the typed values that the code uses.

This is the only table of keys: `config` checks against it, and docs/configs.md is made from it.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple


class Range(NamedTuple):
    words: str
    holds: Callable[[float], bool]


def between(low: float, high: float) -> Range:
    return Range(f"from {low} to {high}", lambda value: low <= value <= high)


POSITIVE = Range("above 0", lambda value: value > 0)
NOT_NEGATIVE = Range("at least 0", lambda value: value >= 0)
SHARE = Range("between 0 and 1", lambda value: 0 < value < 1)
SHARE_OR_NONE = Range("at least 0 and under 1", lambda value: 0 <= value < 1)
SHARE_OR_ALL = Range("above 0 and at most 1", lambda value: 0 < value <= 1)

PRECISIONS = ("float32", "bfloat16", "int8")
FASTEST = "fastest"  # of those, for predicting on the device at hand


def key[T](default: T, meaning: str, allowed: Range | tuple[str, ...] | None = None) -> T:
    """Declares a config key. `allowed` is a number's range, or a word's choices."""
    return dataclasses.field(default=default, metadata={"meaning": meaning, "allowed": allowed})


@dataclasses.dataclass(frozen=True)
class Columns:
    """A default also stands for its role's other usual names. An empty name means there is none."""

    path: str = key("path", "A manifest's column of image paths or ids.")
    label: str = key("label", "Its column of labels, or one finding to tell from all else.")
    patient: str = key("patient", "Its column of patient ids.")
    split: str = key("split", "Its column that says train, validation or test.")
    site: str = key("site", "Its column of the hospital that each patient id belongs to.")
    study: str = key("study", "Its column of study ids.")
    view: str = key("view", "Its column of views, such as PA or lateral.")


@dataclasses.dataclass(frozen=True)
class SourceOptions:
    """How a source is read. Every command that takes a source accepts these keys."""

    columns: Columns = Columns()
    root: str = key(
        "", "Where a manifest's paths and ids, and archives fetched by hand, are looked up."
    )
    layout: str = key("", "What each level of folders stands for, as in `site/class/patient`.")
    relabel: str = key(
        "", "`THEIRS=OURS` pairs with commas between them. An empty OURS leaves out."
    )
    labels: str = key(
        "auto",
        "Whether a label is one class or [a list of findings](findings.md).",
        ("auto", "classes", "findings"),
    )
    blank: str = key("absent", "What a blank in a finding's column means.", ("absent", "uncertain"))
    uncertain: str = key(
        "ignore",
        "What an uncertain finding counts as. `ignore` keeps it out of the loss and the metrics.",
        ("ignore", "absent", "present"),
    )
    views: str = key("frontal", "`all` keeps lateral views.", ("frontal", "all"))


@dataclasses.dataclass(frozen=True)
class DataSettings(SourceOptions):
    source: str = key("phantom", "A [SOURCE](sources.md).")
    paper_source: str = key("", "The set on which this config follows a paper's protocol.")
    image_size: int = key(
        150,
        "The side of the model's input, in pixels. 0 means the model's own, or its checkpoint's.",
        Range("0, or from 16 to 2048", lambda value: value == 0 or 16 <= value <= 2048),
    )
    focus: str = key(
        "whole",
        "[What the model sees](recipes.md#focus): the lungs alone, the chest around them, or all. "
        "`auto` is `chest` for findings, and else `lungs`.",
        ("auto", "lungs", "chest", "whole"),
    )
    skip_bad_files: bool = key(False, "Leave out unreadable files instead of stopping.")


@dataclasses.dataclass(frozen=True)
class SplitSettings:
    by: str = key(
        "auto",
        "What stays in one part. `auto` is by image on `data.paper_source`, and else by patient.",
        ("auto", "patient", "image"),
    )
    scheme: str = key(
        "repeated",
        "With `repeated`, each index is a new draw. With `kfold`, the index is the test fold. "
        "With `holdout_kfold`, the test part is fixed and the index is the validation fold.",
        ("repeated", "kfold", "holdout_kfold"),
    )
    index: int = key(0, "Which draw or fold, counted from 0.", NOT_NEGATIVE)
    folds: int = key(5, "The number of folds, also in `crossvalidate`.", between(2, 1000))
    test: float = key(0.3, "The test part's share of the set. 0 trains on all.", SHARE_OR_NONE)
    validation: float = key(0.2, "The validation part's share of what the test part leaves.", SHARE)


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    name: str = key("attn_vgg16", "One of the [models](library.md#models), or your own.")
    head: str = key("default", "Another head than the model's own.")
    weights: str = key(
        "imagenet",
        "`imagenet` for the pretrained ones, `none`, a file, a run or an export to go on from, or a "
        "Hugging Face repository for DINOv2.",
    )
    freeze_backbone: bool = key(False, "Train the head alone.")
    adapter_rank: int = key(
        0,
        "Above 0, the head learns first, and then the backbone "
        "[through adapters](recipes.md#fine-tuning) of this rank.",
        between(0, 256),
    )


@dataclasses.dataclass(frozen=True)
class AugmentSettings:
    rotation: float = key(0.0, "The largest turn either way, in degrees.", between(0, 360))
    shift: float = key(0.0, "The largest shift, as a share of the side.", SHARE_OR_NONE)
    shear: float = key(0.0, "The largest shear, in degrees.", between(0, 80))
    zoom: float = key(0.0, "The largest change of size on each axis, as a share.", SHARE_OR_NONE)
    min_scale: float = key(1.0, "Both axes shrink by a factor from this to 1.", SHARE_OR_ALL)
    intensity: float = key(
        0.0, "The largest shift of brightness, from black to white.", between(0, 1)
    )
    flip_horizontal: bool = key(False, "Mirror half of the images.")
    flip_vertical: bool = key(False, "Turn half of the images over.")
    fill: str = key("nearest", "What fills the uncovered corners.", ("nearest", "zero"))
    copies: int = key(
        0,
        "Copies of each training image under another gamma, sharpness, resolution, noise and crop. "
        "-1 means none for findings, and else one.",
        between(-1, 100),
    )
    opacities: str = key(
        "never",
        "Whether to learn from [painted opacities](recipes.md#painted-opacities). `auto` does "
        "where the disease's name says that it is one.",
        ("never", "auto", "always"),
    )

    @property
    def changes_images(self) -> bool:
        """Whether an image differs from step to step. Copies stay the same."""
        return self != AugmentSettings(fill=self.fill, copies=self.copies, opacities=self.opacities)


@dataclasses.dataclass(frozen=True)
class TrainSettings:
    epochs: int = key(10, "Passes over the training part.", POSITIVE)
    batch_size: int = key(12, "Images in a step, over all devices together.", POSITIVE)
    optimizer: str = key("adam", "The optimiser.", ("adam", "sgd"))
    learning_rate: float = key(1e-4, "The highest learning rate.", POSITIVE)
    momentum: float = key(0.9, "The momentum of `sgd`.", SHARE_OR_NONE)
    weight_decay: float = key(0.0, "On kernels only, and decoupled for Adam.", NOT_NEGATIVE)
    label_smoothing: float = key(
        0.0,
        "The share of each target that is spread over all classes. The validation loss is never "
        "smoothed.",
        SHARE_OR_NONE,
    )
    schedule: str = key("constant", "How the learning rate moves.", ("constant", "step", "cosine"))
    decay_rate: float = key(0.4, "The factor of each drop in `step`.", SHARE_OR_ALL)
    decay_epochs: int = key(4, "The epochs between those drops.", POSITIVE)
    warmup: float = key(0.1, "The share of the steps over which `cosine` rises.", SHARE_OR_NONE)
    class_weights: str = key(
        "auto",
        "`auto` weights the classes equally once the largest is 1.5 times the smallest, except in "
        "a paper's protocol.",
        ("auto", "balanced", "none"),
    )
    refit: str = key(
        "none",
        "`auto` trains again on training and validation together, where "
        "[features are computed once](recipes.md#frozen-features).",
        ("none", "auto"),
    )
    head_epochs: int = key(8, "The epochs in which the head learns before adapters do.", POSITIVE)
    head_learning_rate: float = key(24.0, "The highest rate of `sgd` in those epochs.", POSITIVE)
    head_weight_decay: float = key(5e-5, "The weight decay in those epochs.", NOT_NEGATIVE)
    precision: str = key(
        "auto",
        "[What the backbone multiplies in](hardware.md#precision). `auto` rounds only the training steps of a GPU.",
        ("auto", *PRECISIONS),
    )
    steps_per_dispatch: int = key(0, "0 means 1 on a CPU and 16 elsewhere.", NOT_NEGATIVE)
    checkpoint_seconds: float = key(
        600.0, "The time between checkpoints in an epoch.", NOT_NEGATIVE
    )
    keep_checkpoints: int = key(2, "How many of the newest checkpoints are kept.", POSITIVE)


@dataclasses.dataclass(frozen=True)
class ReportSettings:
    positive: str = key("", "Which of two classes is the disease, where their names leave a doubt.")
    decision: str = key(
        "balanced",
        "[How the threshold is set](thresholds.md): `balanced`, `largest`, `sensitivity`, "
        "`specificity`, or a risk such as `0.2`.",
    )
    sensitivity: float = key(0.95, "The aim of the decision `sensitivity`.", SHARE_OR_ALL)
    specificity: float = key(0.95, "The aim of the decision `specificity`.", SHARE_OR_ALL)
    prevalence: float = key(
        0.0, "PPV and NPV are also given at this prevalence. 0 means none.", SHARE_OR_NONE
    )
    age_bands: str = key("", "Where each age band starts, as in `15,45,65`. Empty means quartiles.")


@dataclasses.dataclass(frozen=True)
class Settings:
    name: str = key("run", "A config file's own name. The default run folder is `runs/<name>`.")
    seed: int = key(
        0,
        "Decides splits, initial weights, order, augmentation and dropout.",
        between(0, 2**31 - 1),
    )
    data: DataSettings = DataSettings()
    split: SplitSettings = SplitSettings()
    model: ModelSettings = ModelSettings()
    augment: AugmentSettings = AugmentSettings()
    train: TrainSettings = TrainSettings()
    report: ReportSettings = ReportSettings()

    @property
    def follows_paper(self) -> bool:
        """Whether the split is a paper's own: by image, on its own set, with nothing held together."""
        return self.data.source == self.data.paper_source and self.split.by != "patient"

    @property
    def split_unit(self) -> str:
        by_image = self.follows_paper or self.split.by == "image"
        return "image" if by_image else "patient"


class Key(NamedTuple):
    default: Any  # its type is the key's type
    meaning: str
    allowed: Range | tuple[str, ...] | None


def keys_of(group: Any, prefix: str = "") -> dict[str, Key]:
    """The keys of a group of settings, by their dotted names."""
    keys = {}
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(field.default):
            keys.update(keys_of(field.default, f"{prefix}{field.name}."))
        else:
            keys[prefix + field.name] = Key(field.default, **field.metadata)
    return keys


KEYS = keys_of(Settings)
SOURCE_KEYS = keys_of(SourceOptions, "data.")
PATH_KEYS = ("data.source", "data.root", "model.weights")
