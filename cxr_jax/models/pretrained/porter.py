"""From a PyTorch state dict to Flax variables. Any unexpected name or shape is an error."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict

from cxr_jax import ops
from cxr_jax.errors import UserError, bullet_list
from cxr_jax.models.pretrained.weights import Naming, torch_name

type Flat = dict[str, np.ndarray]  # keyed "collection/layer/leaf"


def variable_shapes(module: nn.Module, size: int = 96) -> dict[str, tuple[int, ...]]:
    with ops.plain_ops():
        variables = jax.eval_shape(
            lambda: module.init(jax.random.key(0), jnp.zeros((1, size, size, 3)), train=False)
        )
    return {key: value.shape for key, value in flatten_dict(variables, sep="/").items()}


def torch_axes(rank: int) -> tuple[int, ...]:
    """For each axis of a Flax array, the axis of PyTorch's that it is."""
    return (2, 3, 1, 0) if rank == 4 else tuple(reversed(range(rank)))


def torch_shapes(
    shapes: Mapping[str, tuple[int, ...]], naming: Naming = torch_name
) -> dict[str, tuple[int, ...]]:
    return {
        naming(key): tuple(shape[axis] for axis in np.argsort(torch_axes(len(shape))))
        for key, shape in shapes.items()
    }


def read_tensors(path: Path, unused: tuple[str, ...] = ()) -> Flat:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {
                name: file.get_tensor(name)
                for name in file.keys()  # noqa: SIM118
                if not name.startswith(unused) and not name.endswith("num_batches_tracked")
            }
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{path} is not a sound safetensors file ({error}). Fetch it again."
        ) from error


def write_tensors(tensors: Flat, path: Path) -> None:
    # The library's own writer leaves a file that only its owner can read.
    path.write_bytes(safetensors.numpy.save(tensors))


def check_shapes(
    found: Mapping[str, Any], expected: Mapping[str, tuple[int, ...]], origin: object
) -> None:
    problems = [f"{name} is missing" for name in expected if name not in found]
    problems += [f"{name} is unexpected" for name in found if name not in expected]
    problems += [
        f"{name} has shape {found[name].shape}, not {shape}"
        for name, shape in expected.items()
        if name in found and found[name].shape != shape
    ]
    if problems:
        raise UserError(
            f"The weights in {origin} do not fit the model ({len(problems)} "
            f"mismatches):{bullet_list(problems[:10])}"
        )


def port(tensors: Flat, backbone: nn.Module, origin: object, naming: Naming = torch_name) -> Flat:
    """Variables for `backbone`, from tensors in PyTorch's layout or in one that was ported before."""
    shapes = variable_shapes(backbone)
    if any(name.startswith("params/") for name in tensors):
        check_shapes(tensors, shapes, origin)
        return tensors
    check_shapes(tensors, torch_shapes(shapes, naming), origin)
    return {
        key: np.ascontiguousarray(
            tensors[naming(key)].transpose(torch_axes(len(shape))), np.float32
        )
        for key, shape in shapes.items()
    }
