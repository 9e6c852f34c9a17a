"""Makes any Linen module's dropout and batch norm independent of devices and of padding."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax import ops


def _dropout(module: nn.Dropout, x: jax.Array, rows: jax.Array) -> jax.Array:
    """Each example's mask comes from its own key, wherever in the batch it sits."""
    key, keep = module.make_rng(module.rng_collection), 1 - module.rate
    shared = [axis % x.ndim for axis in module.broadcast_dims]
    shape = [1 if axis in shared else size for axis, size in enumerate(x.shape)][1:]
    mask = jax.vmap(lambda row: jax.random.bernoulli(jax.random.fold_in(key, row), keep, shape))(
        rows
    )
    return jnp.where(mask, x / keep, 0)


def _batch_norm(module: nn.BatchNorm, x: jax.Array, real: jax.Array, axis_name: str) -> jax.Array:
    x = jnp.moveaxis(x, module.axis, -1)
    scale = module.get_variable("params", "scale", jnp.ones(x.shape[-1]))
    bias = module.get_variable("params", "bias", jnp.zeros(x.shape[-1]))
    y, *statistics = ops.batch_norm(x, scale, bias, real, module.epsilon, axis_name)
    for name, value in zip(("mean", "var"), statistics, strict=True):
        old: jax.Array = module.get_variable("batch_stats", name)
        module.put_variable(
            "batch_stats", name, module.momentum * old + (1 - module.momentum) * value
        )
    return jnp.moveaxis(y, -1, module.axis)


def as_one_batch(rows: jax.Array, axis_name: str) -> AbstractContextManager[Any]:
    """`rows` names this device's examples; a negative one is padding."""

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module

        def training(flag: str) -> bool:
            given = args[1] if len(args) > 1 else kwargs.get(flag)
            return context.method_name == "__call__" and not (
                getattr(module, flag) if given is None else given
            )

        if (
            isinstance(module, nn.Dropout)
            and training("deterministic")
            and 0 < module.rate < 1
            and len(args[0]) == len(rows)
        ):
            return _dropout(module, args[0], rows)
        if isinstance(module, nn.BatchNorm) and training("use_running_average"):
            return _batch_norm(module, args[0], rows >= 0, axis_name)
        return call(*args, **kwargs)

    return nn.intercept_methods(intercept)
