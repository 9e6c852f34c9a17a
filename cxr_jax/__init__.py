"""Chest X-ray classification in JAX. For research only: this is not a medical device."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that `cxr-jax --help` need not wait for JAX. See also __init__.pyi.
_HOMES = {
    "Activation": "models.layers",
    "Data": "library.data",
    "Evaluation": "library.results",
    "Predictor": "inference.predictor",
    "Result": "library.results",
    "UserError": "errors",
    "audit_source": "library.sets",
    "calibrate": "library.evaluating",
    "compare_runs": "library.evaluating",
    "create_model": "models.registry",
    "crossvalidate": "library.training",
    "evaluate": "library.evaluating",
    "explain": "library.pictures",
    "export": "workflows.export",
    "load_config": "config",
    "load_data": "library.data",
    "lung_mask": "workflows.segment",
    "make_config": "config",
    "prepare": "library.sets",
    "pretrained_model": "library.models",
    "read_image": "data.decode",
    "register_backbone": "models.registry",
    "register_model": "models.registry",
    "reproduce": "library.papers",
    "restore": "inference.restoring",
    "segment": "library.pictures",
    "train": "library.training",
    "tune_process": "process",
}
_MODULES = ("cache", "ops", "recipes")
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
