"""Which precision a model computes in, and its weights in that precision."""

import functools
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax import ops
from cxr_jax.errors import UserError
from cxr_jax.models.backbones.dinov2 import DINOv2
from cxr_jax.models.network import Variables
from cxr_jax.settings import PRECISIONS

_AMPERE = 8
_PROCESSOR_FACTS = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}
_INT8_FLAGS = {"avx512_vnni", "avx_vnni"}


@functools.cache
def _processor_flags() -> set[str]:
    """Only Linux says what they are."""
    return set(_PROCESSOR_FACTS.read_text().split() if _PROCESSOR_FACTS.exists() else ())


def has_bfloat16() -> bool:
    """Whether the device multiplies in bfloat16 itself. Any other does so more slowly."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return bool(_BFLOAT16_FLAGS & _processor_flags())
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return device.platform == "tpu" or (generation.isdigit() and int(generation) >= _AMPERE)


def is_transformer(model: nn.Module) -> bool:
    return isinstance(getattr(model, "backbone", None), DINOv2)


def step_precision(setting: str) -> str:
    """That of the steps which pass through the backbone, under this `train.precision`."""
    if setting in ("float32", "bfloat16"):
        return setting
    return "bfloat16" if jax.default_backend() != "cpu" and has_bfloat16() else "float32"


def check_precision(precision: str, model: nn.Module) -> None:
    if precision not in PRECISIONS:
        raise UserError(f"The precision must be one of {', '.join(PRECISIONS)}, not {precision!r}.")
    if precision == "int8" and not is_transformer(model):
        raise UserError("Only the DINOv2 models run in int8. Use float32 or bfloat16.")


def scoring_precision(setting: str, model: nn.Module) -> str:
    """That of a new run's frozen features and predictions, under this `train.precision`.

    It is never reduced unasked, as even bfloat16 can move a risk by over 0.01. A run would then
    disagree with its LiteRT export, and with itself on another processor.
    """
    return setting if is_transformer(model) and setting != "auto" else "float32"


def fastest_precision(model: nn.Module) -> str:
    """For predicting with this model on this device."""
    on_cpu = jax.default_backend() == "cpu"
    if on_cpu and not is_transformer(model):
        return "float32"  # in which Winograd's tiles can be larger
    if on_cpu and _INT8_FLAGS & _processor_flags():
        return "int8"
    return "bfloat16" if has_bfloat16() else "float32"


def in_precision(variables: Variables, precision: str) -> Variables:
    """The variables with the kernels outside the head rounded. Layers multiply as their kernel is."""
    flat = flatten_dict(variables)
    for path, leaf in flat.items():
        if path[-1] != "kernel" or path[1] == "head":
            continue
        if precision != "int8":
            flat[path] = jnp.asarray(leaf, precision)
        elif leaf.ndim == 2:
            flat[path] = ops.to_int8(leaf)
    return unflatten_dict(flat)
