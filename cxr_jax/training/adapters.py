"""Low-rank adapters (Hu et al. 2022): each kernel of a backbone learns as a product of thin matrices.

The product is added to the kernel before the model runs. So no model knows of adapters, and the
weights that a run keeps are ordinary ones.
"""

import math
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax.models.network import Variables

ADAPTERS = "adapters"  # beside "backbone" and "head" among the parameters


def with_adapters(variables: Variables, rank: int, seed: int) -> Variables:
    """These variables, with adapters that change nothing yet."""
    rng = np.random.default_rng(seed)
    adapters = {}
    for path, kernel in sorted(flatten_dict(variables["params"]["backbone"]).items()):
        if path[-1] != "kernel":
            continue
        inputs, outputs = math.prod(kernel.shape[:-1]), kernel.shape[-1]
        down = rng.standard_normal((inputs, rank), np.float32) / np.float32(math.sqrt(inputs))
        adapters[*path, "down"] = down
        adapters[*path, "up"] = np.zeros((rank, outputs), np.float32)
    return {**variables, "params": {**variables["params"], ADAPTERS: unflatten_dict(adapters)}}


def without_adapters(params: Any) -> Any:
    return {name: tree for name, tree in params.items() if name != ADAPTERS}


def _adapted(weights: Any, adapters: Any) -> Any:
    if not isinstance(weights, dict):
        return weights + (adapters["down"] @ adapters["up"]).reshape(weights.shape)
    return {**weights, **{name: _adapted(weights[name], adapters[name]) for name in adapters}}


def merged(params: Any) -> Any:
    """The parameters as the model takes them, in NumPy or JAX."""
    if ADAPTERS not in params:
        return params
    return {**without_adapters(params), "backbone": _adapted(params["backbone"], params[ADAPTERS])}
