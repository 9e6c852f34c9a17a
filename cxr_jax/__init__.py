"""Chest X-ray classification in JAX. For research only: this is not a medical device."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `cxr-jax --help` need not wait for JAX.
_HOMES = {
    "Activation": "models.layers",
    "Classifier": "runs.classifier",
    "UserError": "errors",
    "audit_source": "experiment.auditing",
    "compare_runs": "experiment.comparing",
    "create_model": "models",
    "evaluate": "experiment.evaluating",
    "export": "runs.exporting",
    "load_config": "config",
    "make_config": "config",
    "read_image": "data.decode.images",
    "register_backbone": "models",
    "register_model": "models",
    "restore": "runs.restoring",
    "train": "experiment.running",
    "tune_process": "process",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
