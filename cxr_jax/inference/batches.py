"""Running a compiled function over a stream of examples of any length."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from cxr_jax.models.precision import is_transformer
from cxr_jax.parallel import ordered_map, usable_cores

_CORES_PER_BATCH, _MOST_BATCHES = 2, 8


def full_precision() -> contextlib.AbstractContextManager[Any]:
    """Keeps the float32 products traced inside it whole. From Ampere on, a GPU rounds them to TF32."""
    if jax.default_backend() == "cpu":
        return contextlib.nullcontext()
    return jax.default_matmul_precision("float32")


def compiled(function: Callable[..., Any]) -> Any:
    """`jax.jit`, in full precision."""

    def exact(*arguments: Any) -> Any:
        with full_precision():
            return function(*arguments)

    return jax.jit(exact)


def on_each_device(function: Callable[..., Any], variables: Any) -> Callable[..., Any]:
    """`function` with `variables` as its first argument. Calls go to the local devices in turn."""
    devices = itertools.cycle(jax.local_devices())

    @functools.cache
    def variables_on(device: Any) -> Any:
        return jax.device_put(variables, device)

    return lambda *batch: function(variables_on(next(devices)), *batch)


def images_at_once(model: nn.Module, side: int) -> int:
    """Large images go a few at a time on the CPU, where their activations would leave the cache."""
    if jax.default_backend() != "cpu":
        return 128
    if is_transformer(model):
        return 2
    if side < 256:
        return 8
    return 4 if side < 320 else 1


def _round_up(count: int) -> int:
    """To 1, 2, 4, 8, 12, 16, 32, 64 and so on."""
    return 12 if 8 < count <= 12 else 1 << (count - 1).bit_length()


def in_batches(
    function: Callable[..., Any],
    examples: Iterable[tuple[Any, ...]],
    size: int,
    smallest: int = 1,
) -> Iterator[Any]:
    """Each example's share of `function(*batch)`. Batches take few sizes, as each is compiled."""

    def run(numbered: tuple[int, tuple[Any, ...]]) -> list[Any]:
        number, batch = numbered
        padded_size = size if number else min(size, max(smallest, _round_up(len(batch))))
        padded = batch + batch[:1] * (padded_size - len(batch))
        outputs = function(*map(np.stack, zip(*padded, strict=True)))
        leaves, structure = jax.tree.flatten(jax.device_get(outputs))
        # NumPy computes nothing in bfloat16.
        leaves = [leaf if leaf.dtype.kind == "f" else leaf.astype(np.float32) for leaf in leaves]
        return [
            jax.tree.unflatten(structure, [leaf[row] for leaf in leaves])
            for row in range(len(batch))
        ]

    batches = enumerate(itertools.batched(examples, size))
    # Several batches at a time keep the device busy through each one's serial stretches.
    threads = 2 * jax.local_device_count()
    if jax.default_backend() == "cpu":
        threads = max(threads, min(usable_cores() // _CORES_PER_BATCH, _MOST_BATCHES))
    for results in ordered_map(run, batches, threads=threads, ahead=threads):
        yield from results
