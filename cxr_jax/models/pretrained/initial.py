"""A model's variables before training: pretrained where the config says so, and seeded elsewhere."""

from pathlib import Path
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax import ops
from cxr_jax.errors import UserError
from cxr_jax.files import absolute, file_hash
from cxr_jax.models.backbones.dinov2 import DINOv2
from cxr_jax.models.layers import NEW
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.dinov2_folder import DINOv2Folder, find_folder, is_repository
from cxr_jax.models.pretrained.fetching import (
    PRETRAINED,
    RANDOM,
    SUPPLIED,
    load_own_weights,
    load_weights,
)
from cxr_jax.models.pretrained.porter import Flat, variable_shapes
from cxr_jax.models.pretrained.weights import WeightsOrigin
from cxr_jax.models.registry import Architecture, find_architecture
from cxr_jax.outputs import EXPORT_RECORD, RUN_RECORD, holds_record


class Pretrained(NamedTuple):
    variables: Flat  # keyed by their place in the whole model
    origins: tuple[WeightsOrigin, ...] = ()


def _placed(variables: Flat, place: str) -> Flat:
    """`variables` under the path `place`, which comes after their collection."""
    return {key.replace("/", f"/{place}", 1): value for key, value in variables.items()}


def takes_checkpoints(name: str) -> bool:
    """Whether `model.weights` may name any `transformers` checkpoint of this model's architecture."""
    architecture = find_architecture(name)
    return architecture is not None and isinstance(architecture.backbone(), DINOv2)


def is_trained_model(setting: str) -> bool:
    """Whether `model.weights` names a run or an export."""
    if setting in (PRETRAINED, RANDOM):
        return False
    return any(holds_record(absolute(setting), name) for name in (RUN_RECORD, EXPORT_RECORD))


def own_checkpoint(name: str, setting: str) -> DINOv2Folder | None:
    if setting in (PRETRAINED, RANDOM) or not takes_checkpoints(name) or is_trained_model(setting):
        return None
    return find_folder(setting)


def _backbone_weights(name: str, architecture: Architecture, setting: str) -> Pretrained:
    if folder := own_checkpoint(name, setting):
        source = f"{setting}@{folder.path.name}" if is_repository(setting) else SUPPLIED
        origin = WeightsOrigin(
            name, source, "unknown", file_hash(folder.path / "model.safetensors")
        )
        return Pretrained(folder.variables(), (origin,))
    backbone = architecture.backbone()
    if not architecture.trunks:
        variables, origin = load_own_weights(name, backbone, setting)
        return Pretrained(variables, (origin,))
    if len(architecture.trunks) > 1 and setting != PRETRAINED and Path(setting).is_file():
        files = " and ".join(weights.file_name for weights in architecture.trunks.values())
        raise UserError(f"{name} has several trunks. Set model.weights to a folder with {files}.")
    available, origins = {}, []
    for place, weights in architecture.trunks.items():
        variables, origin = load_weights(weights, setting)
        available.update(_placed(variables, place))
        origins.append(origin)
    # A backbone may be only the first stages of the network that its weights hold.
    needed = [key for key in variable_shapes(backbone) if f"/{NEW}" not in key]
    return Pretrained({key: available[key] for key in needed}, tuple(origins))


def load_pretrained(model: nn.Module, name: str, setting: str) -> Pretrained:
    """What the value of `model.weights` provides for the model of this name."""
    if setting == RANDOM:
        return Pretrained({})
    architecture = find_architecture(name)
    if architecture is None:
        variables, origin = load_own_weights(name, model, setting)
        return Pretrained(variables, (origin,))
    variables, origins = _backbone_weights(name, architecture, setting)
    return Pretrained(_placed(variables, "backbone/"), origins)


def initial_variables(model: nn.Module, size: int, seed: int, given: Flat) -> Variables:
    """The `given` variables, and a seeded draw of the rest."""

    def draw(key: jax.Array) -> dict[str, jax.Array]:
        with ops.plain_ops():
            variables = model.init(key, jnp.zeros((1, size, size, 3)), train=False)
        flat = flatten_dict(variables, sep="/")
        return {name: value for name, value in flat.items() if name not in given}

    drawn = jax.jit(draw)(jax.random.key(seed))
    return unflatten_dict({**drawn, **given}, sep="/")
