"""The settings of a run: defaults, overrides, validation and the JSON round trip."""

import json
import math
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cxr_jax.errors import UserError, bullet_list, suggestion
from cxr_jax.files import CHECKOUT, PathLike, read_json

_DEFAULTS: dict[str, Any] = {
    "name": "run",
    "seed": 0,
    "data.source": "phantom",
    "data.paper_source": "",
    "data.image_size": 150,
    "data.skip_bad_files": False,
    "data.columns.path": "path",
    "data.columns.label": "label",
    "data.columns.patient": "patient",
    "data.columns.split": "split",
    "split.by": "auto",
    "split.scheme": "repeated",
    "split.index": 0,
    "split.folds": 5,
    "split.test": 0.3,
    "split.validation": 0.2,
    "model.name": "attn_vgg16",
    "model.head": "default",
    "model.weights": "imagenet",
    "model.freeze_backbone": False,
    "augment.rotation": 0.0,
    "augment.shift": 0.0,
    "augment.shear": 0.0,
    "augment.zoom": 0.0,
    "augment.min_scale": 1.0,
    "augment.intensity": 0.0,
    "augment.flip_horizontal": False,
    "augment.flip_vertical": False,
    "augment.fill": "nearest",
    "train.epochs": 10,
    "train.batch_size": 12,
    "train.optimizer": "adam",
    "train.learning_rate": 1e-4,
    "train.momentum": 0.9,
    "train.weight_decay": 0.0,
    "train.label_smoothing": 0.0,
    "train.schedule": "constant",
    "train.decay_rate": 0.4,
    "train.decay_epochs": 4,
    "train.warmup": 0.1,
    "train.class_weights": "auto",
    "train.refit": "none",
    "train.precision": "auto",
    "train.steps_per_dispatch": 0,
    "train.checkpoint_seconds": 600.0,
    "train.keep_checkpoints": 2,
    "report.sensitivity": 0.95,
}

_CHOICES = {
    "split.by": ("auto", "patient", "image"),
    "split.scheme": ("repeated", "kfold", "holdout_kfold"),
    "augment.fill": ("nearest", "zero"),
    "train.optimizer": ("adam", "sgd"),
    "train.schedule": ("constant", "step", "cosine"),
    "train.class_weights": ("auto", "balanced", "none"),
    "train.refit": ("none", "auto"),
    "train.precision": ("auto", "float32", "bfloat16"),
}

# Any other number must not be negative.
_RANGES: list[tuple[str, Callable[[float], bool], tuple[str, ...]]] = [
    ("from 16 to 2048", lambda v: 16 <= v <= 2048, ("data.image_size",)),
    ("from 0 to 2147483647", lambda v: 0 <= v < 2**31, ("seed",)),
    ("at least 2", lambda v: v >= 2, ("split.folds",)),
    ("between 0 and 1", lambda v: 0 < v < 1, ("split.test", "split.validation")),
    (
        "at least 0 and under 1",
        lambda v: 0 <= v < 1,
        ("augment.zoom", "train.momentum", "train.warmup", "train.label_smoothing"),
    ),
    (
        "above 0 and at most 1",
        lambda v: 0 < v <= 1,
        ("augment.min_scale", "train.decay_rate", "report.sensitivity"),
    ),
    (
        "above 0",
        lambda v: v > 0,
        (
            "train.epochs",
            "train.batch_size",
            "train.learning_rate",
            "train.decay_epochs",
            "train.keep_checkpoints",
        ),
    ),
]


def flatten(config: ConfigDict | Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat.update(flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value})
    return flat


def _convert(key: str, value: Any) -> Any:
    """`value`, which may be text from a command line, as the type of the key's default."""
    if key not in _DEFAULTS:
        raise UserError(f"Unknown config key {key}. {suggestion(key, _DEFAULTS)}")
    kind = type(_DEFAULTS[key])
    try:
        return (
            {"true": True, "false": False}[str(value).lower()] if kind is bool else kind(str(value))
        )
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise UserError(f"Config key {key} takes {wanted}, not {value!r}.") from None


def _check(flat: Mapping[str, Any]) -> None:
    for key, choices in _CHOICES.items():
        if flat[key] not in choices:
            raise UserError(
                f"Config key {key} cannot be {flat[key]!r}. {suggestion(flat[key], choices)}"
            )
    ranges = {key: (words, holds) for words, holds, keys in _RANGES for key in keys}
    for key, value in flat.items():
        words, holds = ranges.get(key, ("at least 0", lambda v: v >= 0))
        if type(value) in (int, float) and not (math.isfinite(value) and holds(value)):
            raise UserError(f"Config key {key} must be {words}, not {value}.")
    if flat["split.scheme"] != "repeated" and flat["split.index"] >= flat["split.folds"]:
        raise UserError(
            f"Config key split.index counts folds from 0, so it must be under {flat['split.folds']}."
        )


def make_config(*layers: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """The defaults with each layer of settings laid over them, checked. Keys may be dotted."""
    flat = dict(_DEFAULTS)
    for layer in layers:
        flat.update({key: _convert(key, value) for key, value in flatten(layer).items()})
    _check(flat)
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *groups, leaf = key.split(".")
        node = tree
        for group in groups:
            node = node.setdefault(group, {})
        node[leaf] = value
    return ConfigDict(tree).lock()


def bundled_configs() -> dict[str, Path]:
    in_wheel = Path(__file__).parent / "configs"
    folder = in_wheel if in_wheel.is_dir() else CHECKOUT / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def load_config(name: PathLike, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A bundled config by name, a Python file with `get_config()`, or a run's config.json."""
    path = Path(name)
    if not path.is_file():
        bundled = bundled_configs()
        if str(name) not in bundled:
            raise UserError(
                f"No config file or bundled config {name}. {suggestion(path.stem, bundled)}"
            )
        path = bundled[str(name)]
    if path.suffix == ".json":
        return make_config(read_json(path), overrides or {})
    try:
        settings = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        raise UserError(
            f"Cannot run get_config() of {path}. {type(error).__name__}: {error}"
        ) from error
    return make_config(settings, {"name": path.stem}, overrides or {})


def follows_paper(config: ConfigDict) -> bool:
    """Whether the split is a paper's own: by image, on its own set, with nothing held together."""
    return config.data.source == config.data.paper_source and config.split.by != "patient"


def augments(config: ConfigDict) -> bool:
    settings = flatten(config.augment, "augment.")
    return any(value != _DEFAULTS[key] for key, value in settings.items() if key != "augment.fill")


def split_unit(config: ConfigDict) -> str:
    return "image" if follows_paper(config) or config.split.by == "image" else "patient"


def describe_changes(old: ConfigDict, new: ConfigDict, ignore: tuple[str, ...] = ()) -> str:
    before, after = flatten(old), flatten(new)
    return bullet_list(
        f"{key}: {json.dumps(before[key])} there, {json.dumps(after[key])} here"
        for key in before
        if before[key] != after[key] and key not in ignore
    )
