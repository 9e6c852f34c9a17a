"""When the tuned CPU paths apply, and how they cut a batch to fit the cache."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import jax
import jax.numpy as jnp

# A user context is part of jit's cache key, so switching it retraces.
_plain = jax.make_user_context(default_value=False)

# Several arrays of this size are alive at once, and together they should stay in the last cache.
BLOCK_BYTES = 6 << 20


def plain_ops() -> AbstractContextManager[None]:
    """Inside this context every operation is JAX's own, which forward-mode derivatives need."""
    return _plain(True)


def is_tuned(x: jax.Array) -> bool:
    is_usual = x.dtype in (jnp.float32, jnp.bfloat16)
    return is_usual and not _plain.value and jax.default_backend() == "cpu"


def images_per_block(batch: int, image_floats: int, weight_floats: int) -> int:
    """The most images that fit the cache, but enough to be worth reading the weights for."""
    wanted = max(1, max(BLOCK_BYTES // 4, 2 * weight_floats) // image_floats)
    if 2 * wanted > batch:
        return batch
    # A divisor leaves no remainder, which would have to be compiled separately.
    return min(
        (n for n in range(1, batch + 1) if batch % n == 0),
        key=lambda n: max(n / wanted, wanted / n),
    )


def map_blocks(function: Callable[[jax.Array], jax.Array], x: jax.Array, size: int) -> jax.Array:
    """`function(x)`, for a function that treats images independently, `size` images at a time."""
    if size == len(x):
        return function(x)
    y = jax.lax.map(function, x.reshape(-1, size, *x.shape[1:]))
    return y.reshape(-1, *y.shape[2:])
