"""The lung finder's network: a small U-Net whose encoder also says what kind of picture it sees."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict
from safetensors.numpy import load_file

from cxr_jax.preprocess.frontal import Kind
from cxr_jax.preprocess.lung_input import PAIR_SHAPE, SIDE

WEIGHTS = Path(__file__).with_name("lung_finder.safetensors")

_PATCH = 4
_WIDTHS = (24, 48, 64, 96)

_loading = threading.Lock()


class _Layer(nn.Module):
    """Convolution, batch normalisation and ReLU."""

    width: int
    kernel: int = 3
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = nn.Conv(self.width, (self.kernel, self.kernel), self.stride, use_bias=False)(x)
        x = nn.BatchNorm(use_running_average=not train, momentum=0.95)(x)
        return nn.relu(x)


def _fold_patches(x: jax.Array) -> jax.Array:
    """(N, SIDE, SIDE, C) to one cell for each patch, whose pixels become its channels."""
    cells = SIDE // _PATCH
    x = x.reshape(len(x), cells, _PATCH, cells, _PATCH, -1)
    return x.swapaxes(2, 3).reshape(len(x), cells, cells, -1)


def _unfold_patches(x: jax.Array) -> jax.Array:
    """One cell for each patch, with a channel for each of its pixels, to (N, SIDE, SIDE)."""
    x = x.reshape(*x.shape[:3], _PATCH, _PATCH)
    return x.swapaxes(2, 3).reshape(len(x), SIDE, SIDE)


class LungNet(nn.Module):
    """Maps (N, SIDE, SIDE, 2) inputs to lung logits (N, SIDE, SIDE) and kind logits (N, kinds).

    It works on 4×4 patches, as convolutions over single pixels would cost most of the time and
    an outline as smooth as a lung's does not need them.
    """

    kinds: int

    @nn.compact
    def __call__(
        self, inputs: jax.Array, *, train: bool, outlined: int | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """With `outlined`, only so many pictures get a mask: in training the rest have none."""
        x = _Layer(_WIDTHS[0], kernel=1)(_fold_patches(inputs), train=train)
        x = _Layer(_WIDTHS[0])(x, train=train)
        skips = []
        for width in _WIDTHS[1:]:
            skips.append(x)
            x = _Layer(width, stride=2)(x, train=train)
            x = x + _Layer(width)(x, train=train)

        summary = _Layer(_WIDTHS[-1])(x, train=train).mean(axis=(1, 2))
        kind_logits = nn.Dense(self.kinds)(summary)

        x = x[:outlined]
        for skip in reversed(skips):
            width = skip.shape[-1]
            x = _Layer(width, kernel=1)(x, train=train)
            x = jnp.repeat(jnp.repeat(x, 2, axis=1), 2, axis=2)
            x = _Layer(width)(x + skip[:outlined], train=train)
        lung_logits = _unfold_patches(nn.Conv(_PATCH**2, (3, 3))(x))
        return lung_logits, kind_logits


def stored_variables() -> dict[str, Any]:
    """The weights that ship with the package, in float32."""
    stored = {name: array.astype(np.float32) for name, array in load_file(WEIGHTS).items()}
    return unflatten_dict(stored, sep="/")


def apply_network(variables: dict[str, Any], pair: jax.Array) -> Any:
    """The network as a function that JAX can trace."""
    return LungNet(len(Kind)).apply(variables, pair, train=False)


@functools.cache
def _compiled() -> Callable[[np.ndarray], tuple[jax.Array, jax.Array]]:
    variables = jax.device_put(stored_variables())
    pair = jax.ShapeDtypeStruct(PAIR_SHAPE, np.float32)
    with jax.default_matmul_precision("highest"):  # a GPU would otherwise round more coarsely
        compiled = jax.jit(apply_network).lower(variables, pair).compile()
    return functools.partial(compiled, variables)


def run_in_jax(pair: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `LungNetwork` that the package itself uses."""
    with _loading:
        network = _compiled()
    return jax.device_get(network(pair))
