"""A model's variables before training: pretrained where the config says so, and seeded elsewhere."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax import ops
from cxr_jax.models import find_architecture
from cxr_jax.models.layers import NEW
from cxr_jax.models.network import Normalisation
from cxr_jax.pretrained.catalog import CATALOG
from cxr_jax.pretrained.fetching import locate, read_ported
from cxr_jax.pretrained.porter import Flat, port, read_tensors, variable_shapes


def normalisation_for(model_name: str) -> Normalisation:
    architecture = find_architecture(model_name)
    return (
        CATALOG[architecture.weights].normalisation
        if architecture and architecture.weights
        else Normalisation()
    )


def pretrained_variables(model: nn.Module, model_name: str, setting: str) -> Flat:
    """The variables that `model.weights` provides, keyed by their place in `model`."""
    if setting == "none":
        return {}
    architecture = find_architecture(model_name)
    name = architecture.weights if architecture else None
    path = locate(name, setting)
    if architecture is None:
        return port(read_tensors(path), model, path)
    backbone = architecture.backbone()
    ported = read_ported(name, path) if name else port(read_tensors(path), backbone, path)
    return {
        key.replace("/", "/backbone/", 1): ported[key]
        for key in variable_shapes(backbone)
        if f"/{NEW}" not in key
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
