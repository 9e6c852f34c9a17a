"""How large a model is."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.registry import create_model
from cxr_jax.models.spec import preprocessing_for
from cxr_jax.settings import Settings


class Size(NamedTuple):
    trainable: int
    flops: float  # of one image's forward pass, by direct convolution


@functools.cache
def _size(name: str, head: str, classes: int, side: int) -> Size:
    model, image = create_model(name, classes, head=head), jnp.zeros((1, side, side, 3))
    with ops.plain_ops():
        variables = jax.eval_shape(
            functools.partial(model.init, train=False), jax.random.key(0), image
        )
        lowered = jax.jit(functools.partial(model.apply, train=False)).lower(variables, image)
    params = variables["params"]
    if getattr(model, "freeze_backbone", False):
        params = params["head"]
    costs: Any = lowered.cost_analysis() or lowered.compile().cost_analysis()
    return Size(sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params)), costs["flops"])


def model_size(config: Settings, classes: int) -> Size:
    return _size(
        config.model.name,
        config.model.head,
        classes,
        preprocessing_for(config.model, config.data).size,
    )
