"""Running a compiled function over a stream of examples of any length."""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np


def images_at_once(side: int) -> int:
    """Large images go a few at a time on the CPU, where their activations would leave the cache."""
    if jax.default_backend() != "cpu":
        return 128
    return 16 if side < 256 else 4 if side < 320 else 1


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

    def run(batch: list[tuple[Any, ...]], padded_size: int) -> list[Any]:
        padded = batch + batch[:1] * (padded_size - len(batch))
        outputs = function(*map(np.stack, zip(*padded, strict=True)))
        leaves, structure = jax.tree.flatten(jax.device_get(outputs))
        return [
            jax.tree.unflatten(structure, [leaf[row].astype(np.float32) for leaf in leaves])
            for row in range(len(batch))
        ]

    stream = iter(examples)
    pending: collections.deque[Future[list[Any]]] = collections.deque()
    # Two batches at a time keep the cores busy through each one's serial stretches.
    with ThreadPoolExecutor(2) as pool:
        while batch := list(itertools.islice(stream, size)):
            padded_size = size if pending else min(size, max(smallest, _round_up(len(batch))))
            pending.append(pool.submit(run, batch, padded_size))
            if len(pending) > 2:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()
