"""Configs at the edge of the program: loading, overriding and checking them, and typing the result."""

import dataclasses
import math
import runpy
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cxr_jax.errors import UserError, suggestion
from cxr_jax.files import CHECKOUT, PathLike, read_json
from cxr_jax.settings import KEYS, PATH_KEYS, SOURCE_KEYS, Range, Settings, SourceOptions
from cxr_jax.upgrades import upgrade_config

type Layer = ConfigDict | Mapping[str, Any]

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number"}


def flatten(config: Layer | Settings, prefix: str = "") -> dict[str, Any]:
    """Each value by its dotted key."""
    if isinstance(config, Settings):
        config = dataclasses.asdict(config)
    flat = {}
    for name, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        else:
            flat[prefix + name] = value
    return flat


def _convert(name: str, value: Any) -> Any:
    """`value`, which may be text from a command line, as the key's type."""
    if name not in KEYS:
        raise UserError(f"Unknown config key {name}. {suggestion(name, KEYS)}")
    kind = type(KEYS[name].default)
    try:
        if kind is bool:
            return {"true": True, "false": False}[str(value).lower()]
        return kind(str(value))
    except (KeyError, ValueError):
        raise UserError(f"Config key {name} takes {_TYPE_NAMES[kind]}, not {value!r}.") from None


def _check(name: str, value: Any) -> None:
    allowed = KEYS[name].allowed
    if isinstance(allowed, Range):
        if not (math.isfinite(value) and allowed.holds(value)):
            raise UserError(f"Config key {name} must be {allowed.words}, not {value}.")
    elif allowed and value not in allowed:
        raise UserError(f"Config key {name} cannot be {value!r}. {suggestion(value, allowed)}")


def _fill[T](group: T, values: Mapping[str, Any], prefix: str = "") -> T:
    """A copy of a group of settings, with those of the dotted `values` that belong in it."""
    changes = {}
    for name, default in vars(group).items():
        if dataclasses.is_dataclass(default):
            changes[name] = _fill(default, values, f"{prefix}{name}.")
        elif prefix + name in values:
            changes[name] = values[prefix + name]
    return dataclasses.replace(group, **changes)  # type: ignore[type-var]


def make_settings(*layers: Layer | Settings) -> Settings:
    """The defaults with each layer laid over them, checked and typed. Keys may be dotted."""
    values = {}
    for layer in layers:
        values.update({name: _convert(name, value) for name, value in flatten(layer).items()})
    for name, value in values.items():
        _check(name, value)
    settings = _fill(Settings(), values)
    split = settings.split
    if split.scheme != "repeated" and split.index >= split.folds:
        raise UserError(
            f"Config key split.index counts folds from 0, so it must be under {split.folds}."
        )
    return settings


def make_config(*layers: Layer) -> ConfigDict:
    """A config from the defaults and these layers. Each is a config or a mapping, and later ones win."""
    return ConfigDict(dataclasses.asdict(make_settings(*layers))).lock()


def column_keys(columns: Mapping[str, str] | None) -> dict[str, str]:
    """The config keys that name these columns by role."""
    return {f"data.columns.{role}": name for role, name in (columns or {}).items()}


def source_options(
    values: Mapping[str, str] | None = None, columns: Mapping[str, str] | None = None
) -> SourceOptions:
    """How to read a source, from keys such as "data.root", and from column names by role."""
    values = {**column_keys(columns), **(values or {})}
    for name in values:
        if name not in SOURCE_KEYS:
            raise UserError(f"Only {', '.join(SOURCE_KEYS)} can be set here, not {name}.")
    return make_settings(values).data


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
        return make_config(upgrade_config(read_json(path), path.parent), overrides or {})
    try:
        config = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        raise UserError(
            f"Cannot run get_config() of {path}. {type(error).__name__}: {error}"
        ) from error
    return make_config(config, {"name": path.stem}, overrides or {})


def is_path(name: str, value: object) -> bool:
    """Whether this key's value is a place on disk, which may move and may name someone."""
    return name in PATH_KEYS and Path(str(value)).is_absolute()


def command_for(settings: Settings, *, with_paths: bool = True) -> str:
    """The command that repeats a run."""
    if settings.name not in bundled_configs():
        return "cxr-jax train --config config.json"
    bundled = flatten(load_config(bundled_configs()[settings.name]))
    flags = [
        f"--config.{name}={'PATH' if is_path(name, value) and not with_paths else value}"
        for name, value in flatten(settings).items()
        if value != bundled[name]
    ]
    return shlex.join(["cxr-jax", "train", "--config", settings.name, *flags])
