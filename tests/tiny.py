"""A user's own small model, in plain Linen layers. The command line takes this file as a plugin."""

import flax.linen as nn

import cxr_jax


class Tiny(nn.Module):
    @nn.compact
    def __call__(self, x, *, train):
        x = nn.BatchNorm(not train, momentum=0.5)(nn.Conv(4, (3, 3), 2, use_bias=False)(x))
        return nn.avg_pool(nn.relu(x), (2, 2), (2, 2))


cxr_jax.register_backbone("tiny", Tiny, head="attention")


class TinyDense(nn.Module):
    @nn.compact
    def __call__(self, x, *, train):
        return nn.Dense(4)(Tiny()(x, train=False))


cxr_jax.register_backbone("tiny_dense", TinyDense)
