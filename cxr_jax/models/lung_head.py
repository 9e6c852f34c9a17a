"""A head that scores each patch against what is usual at its place in the lungs."""

import math
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.models.backbones.lung_trunk import LUNG_SHARE, most_inside
from cxr_jax.models.heads import SCALING, Head, Moments
from cxr_jax.models.layers import Activation

_EXTRAS = 3  # after a patch's tokens: its share inside, its row and its column
_WELL_INSIDE = 0.7  # a patch with less shows mostly the outline
_BIAS_GAIN = 0.3  # at the rate that suits the kernels, a plain bias would swing
_PRIOR_PATCHES = 5  # a place that few images cover leans on the mean of all places


class LungHead(Head):
    """The mean of several linear readings of `LungTrunk`'s patches.

    At each level one reading takes the strongest few patches, which finds a small lesion wherever
    it is. One more takes the mean of the last level, which finds diffuse disease.
    """

    summary_dtype: ClassVar[str] = "float16"
    levels: int = 4
    patch_share: float = LUNG_SHARE  # of the patches, those most inside, that are stored and read
    peak_share: float = 1 / 128  # of the patches, that make a peak
    # The class with no lesion to find. Peaks of its own would learn what the hospital looks like.
    normal: int | None = None

    def summarise(self, features: jax.Array) -> jax.Array:
        """(N, grid, grid, C + 1) to the patches most inside (N, T, C + 3)."""
        count, grid = features.shape[:2]
        patches = features.reshape(count, grid**2, -1)
        places = most_inside(patches[..., -1], self.patch_share)
        kept = jnp.take_along_axis(patches, places[..., None], 1)
        return jnp.concatenate([kept, jnp.stack(jnp.divmod(places, grid), -1)], -1)

    @nn.nowrap
    def _grid(self, summaries: np.ndarray | jax.Array) -> int:
        """The patches along a side of the image, from how many of them were kept."""
        return round(math.sqrt(summaries.shape[1] / self.patch_share))

    @nn.nowrap
    def moments_of(self, summaries: np.ndarray, rows: np.ndarray) -> Moments:
        channels = summaries.shape[-1] - _EXTRAS
        grid = self._grid(summaries)
        counts = np.zeros((grid, grid, 1))
        sums = np.zeros((grid, grid, channels))
        squares = np.zeros(channels)
        for row in rows:
            patches = summaries[row]
            patches = patches[_well_inside(patches[:, -_EXTRAS].astype(np.float32))]
            patches = patches.astype(np.float32)
            tokens = patches[:, :channels]
            places = tuple(patches[:, -2:].astype(int).T)
            counts[places] += 1
            sums[places] += tokens
            squares += np.square(tokens).sum(0)
        return {"counts": counts, "sums": sums, "squares": squares}

    @nn.nowrap
    def scaling_from(self, moments: Moments) -> dict[str, np.ndarray]:
        """The usual tokens at each place, and each channel's spread around them."""
        counts, sums = moments["counts"], moments["sums"]
        overall = sums.sum((0, 1)) / counts.sum()
        centre = (sums + _PRIOR_PATCHES * overall) / (counts + _PRIOR_PATCHES)
        squares = moments["squares"] + (counts * centre**2 - 2 * centre * sums).sum((0, 1))
        spread = np.sqrt(squares.clip(0) / counts.sum()) + 1e-3
        return {"centre": centre.astype(np.float32), "spread": spread.astype(np.float32)}

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        features = jnp.asarray(features, jnp.float32)
        tokens, shares = features[..., :-_EXTRAS], features[..., -_EXTRAS]
        rows, columns = features[..., -2].astype(int), features[..., -1].astype(int)
        counted = jnp.asarray(_well_inside(shares))[..., None, None]
        scores = self._patch_scores(tokens, rows, columns)

        peak_patches = math.ceil(self.peak_share * self._grid(features) ** 2)
        peaks = _mean_of_highest(scores[:, :, :-1], counted, peak_patches)
        means = scores[:, :, -1:].mean(1, where=counted)
        readings = self._with_normal(jnp.concatenate([peaks, means], 1))
        # The bias is flat, as weight decay takes any array of more axes for a kernel.
        bias = self.param("bias", nn.initializers.zeros, (readings[0].size,))
        readings += _BIAS_GAIN * bias.reshape(1, -1, self.num_classes)

        Activation("embedding")(tokens.mean(1, where=counted[..., 0]))
        Activation("evidence")(self._evidence_map(scores * counted, rows, columns))
        # In training each reading is scored alone, so that none leans on another.
        return readings if train else readings.mean(1)

    @nn.nowrap
    def _with_normal(self, scores: jax.Array) -> jax.Array:
        """Puts the normal class's score, which is always 0, among the others on the last axis."""
        if self.normal is None:
            return scores
        before, after = jnp.split(scores, [self.normal], -1)
        return jnp.concatenate([before, jnp.zeros_like(scores[..., :1]), after], -1)

    @nn.nowrap
    def _evidence_map(self, scores: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
        """How much each patch speaks for each class over the others: (N, grid, grid, classes)."""
        evidence = self._with_normal(scores.mean(2))
        evidence -= evidence.mean(-1, keepdims=True)
        grid = self._grid(scores)
        maps = jnp.zeros((len(scores), grid, grid, self.num_classes))
        return maps.at[jnp.arange(len(scores))[:, None], rows, columns].set(evidence)

    @nn.nowrap
    def _patch_scores(self, tokens: jax.Array, rows: jax.Array, columns: jax.Array) -> jax.Array:
        """Each patch's score (N, T, readings, classes but the normal one). The last reading is for the mean."""
        channels = tokens.shape[-1]
        grid = self._grid(tokens)
        width = channels // self.levels
        centre = self.variable(SCALING, "centre", jnp.zeros, (grid, grid, channels)).value
        spread = self.variable(SCALING, "spread", jnp.ones, (channels,)).value
        shape = (self.levels + 1, width, self.num_classes)
        kernel = self.param("kernel", nn.initializers.normal(0.01), shape) / math.sqrt(width)
        if self.normal is not None:
            kernel = jnp.concatenate(
                [kernel[..., : self.normal], kernel[..., self.normal + 1 :]], -1
            )

        scores = []
        for level in range(self.levels):
            own = slice(level * width, (level + 1) * width)
            is_last = level == self.levels - 1
            kernels = kernel[level:] if is_last else kernel[level : level + 1]
            # Scaling the kernel and centring the scores spares a pass over every token.
            weights = jnp.concatenate(list(kernels), -1) / spread[own, None]
            scores.append(tokens[..., own] @ weights - (centre[..., own] @ weights)[rows, columns])
        return jnp.concatenate(scores, -1).reshape(*rows.shape, self.levels + 1, -1)


def _well_inside(shares: np.ndarray | jax.Array) -> np.ndarray | jax.Array:
    """Which patches (..., T) count. At least the one most inside does."""
    return shares >= _WELL_INSIDE * shares.max(-1, keepdims=True)


def _mean_of_highest(scores: jax.Array, counted: jax.Array, count: int) -> jax.Array:
    """The mean over axis 1 of the `count` highest scores that are counted."""
    candidates = jnp.moveaxis(jnp.where(counted, scores, -jnp.inf), 1, -1)
    _, places = jax.lax.top_k(candidates, count)  # LiteRT cannot convert the values alone
    highest = jnp.take_along_axis(candidates, places, -1)
    return highest.mean(-1, where=highest != -jnp.inf)
