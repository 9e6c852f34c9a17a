"""A model's variables before training: pretrained where the config says so, and seeded elsewhere."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax import ops
from cxr_jax.errors import UserError
from cxr_jax.models import find_architecture
from cxr_jax.models.backbones.pyramid import Pyramid
from cxr_jax.models.layers import NEW
from cxr_jax.models.network import Normalisation
from cxr_jax.pretrained.catalog import CATALOG
from cxr_jax.pretrained.fetching import file_name, locate, read_ported
from cxr_jax.pretrained.porter import Flat, port, read_tensors, variable_shapes


def normalisation_for(model_name: str) -> Normalisation:
    architecture = find_architecture(model_name)
    return (
        CATALOG[architecture.weights].normalisation
        if architecture and architecture.weights
        else Normalisation()
    )


def _trunk_variables(trunk: nn.Module, name: str | None, setting: str, place: str) -> Flat:
    path = locate(name, setting)
    ported = read_ported(name, path) if name else port(read_tensors(path), trunk, path)
    return {
        key.replace("/", f"/{place}/", 1): ported[key]
        for key in variable_shapes(trunk)
        if f"/{NEW}" not in key
    }


def pretrained_variables(model: nn.Module, model_name: str, setting: str) -> Flat:
    """The variables that `model.weights` provides, keyed by their place in `model`."""
    if setting == "none":
        return {}
    architecture = find_architecture(model_name)
    if architecture is None:
        path = locate(None, setting)
        return port(read_tensors(path), model, path)
    backbone = architecture.backbone()
    if not isinstance(backbone, Pyramid):
        return _trunk_variables(backbone, architecture.weights, setting, "backbone")
    if len(backbone.trunks) > 1 and setting != "imagenet" and Path(setting).is_file():
        files = " and ".join(file_name(name) for name, _ in backbone.trunks)
        raise UserError(
            f"{model_name} has several trunks. Set model.weights to a folder with {files}."
        )
    return {
        key: value
        for name, trunk in backbone.trunks
        for key, value in _trunk_variables(trunk(), name, setting, f"backbone/{name}").items()
    }


def initial_variables(model: nn.Module, size: int, seed: int, pretrained: Flat) -> dict[str, Any]:
    def draw(key: jax.Array) -> dict[str, jax.Array]:
        with ops.plain_ops():
            variables = model.init(key, jnp.zeros((1, size, size, 3)), train=False)
        return {
            name: value
            for name, value in flatten_dict(variables, sep="/").items()
            if name not in pretrained
        }

    return unflatten_dict({**jax.jit(draw)(jax.random.key(seed)), **pretrained}, sep="/")
