"""Convolution, products, pooling and normalisation, with tuned CPU paths behind plain signatures."""

from cxr_jax.ops.convolution import conv, conv_stage, relu
from cxr_jax.ops.dispatch import plain_ops
from cxr_jax.ops.normalisation import batch_norm
from cxr_jax.ops.pooling import avg_pool, cell_means, cell_moments, max_pool
from cxr_jax.ops.products import product, to_int8

__all__ = [
    "avg_pool",
    "batch_norm",
    "cell_means",
    "cell_moments",
    "conv",
    "conv_stage",
    "max_pool",
    "plain_ops",
    "product",
    "relu",
    "to_int8",
]
