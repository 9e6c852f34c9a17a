"""A head that scores each patch against what is usual at its place in the lungs."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.models.heads import SCALING, Head
from cxr_jax.models.layers import Activation

_EXTRAS = 3  # after a patch's tokens: its share inside, its row and its column
_WELL_INSIDE = 0.7  # a patch with less shows mostly the outline
_PRIOR_PATCHES = 5  # a place that few images cover leans on the mean of all places


class LungHead(Head):
    """The mean of several linear readings of `LungTrunk`'s patches.

    At each level one reading takes the strongest few patches, which finds a small lesion wherever
    it is. One more takes the mean of the last level, which finds diffuse disease.
    """

    grid: int = 16  # patches along a side
    levels: int = 2
    patch_share: float = 0.625  # of the patches, those most inside, that are stored and read
    peak_share: float = 1 / 64  # of the patches, that make a peak
    # The class with no lesion to find. Peaks of its own would learn what the hospital looks like.
    normal: int | None = None

    def summarise(self, features: jax.Array) -> jax.Array:
        """(N, grid, grid, C + 1) to the patches most inside (N, T, C + 3). float16 can hold them."""
        patches = features.reshape(len(features), self.grid**2, -1)
        _, places = jax.lax.top_k(patches[..., -1], round(self.patch_share * self.grid**2))
        kept = jnp.take_along_axis(patches, places[..., None], 1)
        return jnp.concatenate([kept, jnp.stack(jnp.divmod(places, self.grid), -1)], -1)

    @nn.nowrap
    def scaling_of(self, summaries: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The usual tokens at each place, and each channel's spread around them, in these rows."""
        channels = summaries.shape[-1] - _EXTRAS
        counts = np.zeros((self.grid, self.grid, 1))
        sums = np.zeros((self.grid, self.grid, channels))
        squares = np.zeros(channels)
        for row in rows:
            patches = summaries[row].astype(np.float32)
            patches = patches[_well_inside(patches[:, -_EXTRAS])]
            tokens = patches[:, :channels]
            places = tuple(patches[:, -2:].astype(int).T)
            counts[places] += 1
            sums[places] += tokens
            squares += np.square(tokens).sum(0)

        overall = sums.sum((0, 1)) / counts.sum()
        centre = (sums + _PRIOR_PATCHES * overall) / (counts + _PRIOR_PATCHES)
        squares += (counts * centre**2 - 2 * centre * sums).sum((0, 1))
        spread = np.sqrt(squares.clip(0) / counts.sum()) + 1e-3
        return {"centre": centre.astype(np.float32), "spread": spread.astype(np.float32)}

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        features = features.astype(jnp.float32)
        tokens, shares = features[..., :-_EXTRAS], features[..., -_EXTRAS]
        rows, columns = features[..., -2].astype(int), features[..., -1].astype(int)
        counted = jnp.asarray(_well_inside(shares))[..., None, None]
        scores = self._patch_scores(tokens, rows, columns)

        peaks = _mean_of_highest(scores[:, :, :-1], counted, self._peak_patches)
        means = scores[:, :, -1:].mean(1, where=counted)
        readings = jnp.concatenate([peaks, means], 1)
        # The bias is flat, as weight decay takes any array of more axes for a kernel.
        bias = self.param("bias", nn.initializers.zeros, (readings[0].size,))
        readings += bias.reshape(1, -1, self.num_classes)

        Activation("evidence")(self._evidence_map(scores * counted, rows, columns))
        if not train:
            return readings.mean(1)
        # Each image trains one reading, so that each must do alone and none leans on another.
        chosen = jax.random.randint(self.make_rng("dropout"), (len(readings),), 0, self.levels + 1)
        return readings[jnp.arange(len(readings)), chosen]

    @nn.nowrap
    def _evidence_map(self, scores: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
        """How much each patch speaks for each class over the others: (N, grid, grid, classes)."""
        evidence = scores.mean(2)
        evidence -= evidence.mean(-1, keepdims=True)
        maps = jnp.zeros((len(scores), self.grid, self.grid, self.num_classes))
        return maps.at[jnp.arange(len(scores))[:, None], rows, columns].set(evidence)

    @property
    def _peak_patches(self) -> int:
        return math.ceil(self.peak_share * self.grid**2)

    @nn.nowrap
    def _patch_scores(self, tokens: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
        """Each patch's score (N, T, readings, classes). The last reading is for the mean."""
        channels = tokens.shape[-1]
        width = channels // self.levels
        centre = self.variable(SCALING, "centre", jnp.zeros, (self.grid, self.grid, channels)).value
        spread = self.variable(SCALING, "spread", jnp.ones, (channels,)).value
        shape = (self.levels + 1, width, self.num_classes)
        kernel = self.param("kernel", nn.initializers.normal(0.01), shape) / math.sqrt(width)
        if self.normal is not None:
            kernel = kernel.at[..., self.normal].set(0)

        # Scaling the kernel and centring the scores spares a pass over every token.
        level_read = np.eye(self.levels, dtype=np.float32)[[*range(self.levels), -1]]
        weights = jnp.einsum("rl,rwk->lwrk", level_read, kernel).reshape(channels, -1)
        weights /= spread[:, None]
        scores = tokens @ weights - (centre @ weights)[rows, columns]
        return scores.reshape(*rows.shape, self.levels + 1, self.num_classes)


def _well_inside(shares: np.ndarray | jax.Array) -> np.ndarray | jax.Array:
    """Which patches (..., T) count. At least the one most inside does."""
    return shares >= _WELL_INSIDE * shares.max(-1, keepdims=True)


def _mean_of_highest(scores: jax.Array, counted: jax.Array, count: int) -> jax.Array:
    """The mean over axis 1 of the `count` highest scores that are counted."""
    candidates = jnp.moveaxis(jnp.where(counted, scores, -jnp.inf), 1, -1)
    highest, _ = jax.lax.top_k(candidates, count)
    return highest.mean(-1, where=highest != -jnp.inf)
