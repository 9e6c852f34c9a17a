"""Low-rank adapters (Hu et al. 2022): each dense layer of a backbone learns through two thin matrices.

In a step they run beside their layer, which spares the gradient of its whole kernel. Everywhere
else they are added into that kernel, so the weights that a run keeps are ordinary ones.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import flax.linen as nn
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from cxr_jax.errors import UserError
from cxr_jax.models.network import Variables

ADAPTERS = "adapters"  # beside "backbone" and "head" among the parameters


def with_adapters(variables: Variables, rank: int, seed: int) -> Variables:
    """These variables, with adapters that change nothing yet."""
    rng = np.random.default_rng(seed)
    adapters = {}
    for (*layer, name), kernel in sorted(flatten_dict(variables["params"]).items()):
        if layer[0] != "backbone" or name != "kernel" or kernel.ndim != 2:
            continue
        inputs, outputs = kernel.shape
        down = rng.standard_normal((inputs, rank), np.float32) / np.float32(math.sqrt(inputs))
        adapters[*layer, "down"] = down
        adapters[*layer, "up"] = np.zeros((rank, outputs), np.float32)
    if not adapters:
        raise UserError(
            "Adapters need a backbone with dense layers, such as DINOv2. To train all of this "
            "one, set model.adapter_rank=0."
        )
    return {**variables, "params": {**variables["params"], ADAPTERS: unflatten_dict(adapters)}}


def without_adapters(params: Any) -> Any:
    return {name: tree for name, tree in params.items() if name != ADAPTERS}


def running_adapters(params: Any) -> AbstractContextManager[Any]:
    """Inside this context, each dense layer's output gains that of its adapter in `params`."""
    adapters = flatten_dict(params.get(ADAPTERS, {}))

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        outputs = call(*args, **kwargs)
        if not (isinstance(context.module, nn.Dense) and context.method_name == "__call__"):
            return outputs
        layer = context.module.path
        if (*layer, "down") not in adapters:
            return outputs
        return outputs + (args[0] @ adapters[*layer, "down"]) @ adapters[*layer, "up"]

    return nn.intercept_methods(intercept)


def merged(params: Any) -> Any:
    """The parameters with their adapters added in, in NumPy or JAX."""
    if ADAPTERS not in params:
        return params
    weights, adapters = flatten_dict(without_adapters(params)), flatten_dict(params[ADAPTERS])
    for layer in {path[:-1] for path in adapters}:
        change = adapters[*layer, "down"] @ adapters[*layer, "up"]
        weights[*layer, "kernel"] = weights[*layer, "kernel"] + change
    return unflatten_dict(weights)
