"""DINOv2 on a plane in which 0 means outside: each patch's tokens at several depths."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.models.backbones.dinov2 import DINOv2
from cxr_jax.models.pretrained.weights import IMAGENET

# Of the patches of a crop. It holds nearly all that lie well inside the lungs.
LUNG_SHARE = 0.625
_WHITE = 255
_FILL = 128 / _WHITE  # the lungs' mean: black would make their outline the strongest edge


def most_inside(shares: jax.Array, patch_share: float) -> jax.Array:
    """The places (N, T) of that share of the patches (N, P) which lie most inside."""
    return jax.lax.top_k(shares, round(patch_share * shares.shape[1]))[1]


class LungTrunk(DINOv2):
    """Normalised images (N, H, W, 3) to (N, h, w, levels × width + 1), with DINOv2's variables.

    The last channel is the share of each patch that is inside.
    """

    # Shares of the depth. Early blocks see small lesions best, and the last diffuse disease.
    levels: tuple[float, ...] = (1 / 3, 1 / 2, 2 / 3, 1.0)
    patch_share: float = LUNG_SHARE  # the rest are never computed, and stay zero
    mean: tuple[float, ...] = IMAGENET.mean  # the normalisation that the images had
    std: tuple[float, ...] = IMAGENET.std

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        inside = images[..., :1] > self._normalised(0.5 / _WHITE)[..., :1]
        window = (self.patch_size, self.patch_size)
        shares = nn.avg_pool(inside.astype(jnp.float32), window, window)

        class_token, patches = self.embed(jnp.where(inside, images, self._normalised(_FILL)))
        count, rows, columns, _ = patches.shape
        places = most_inside(shares.reshape(count, -1), self.patch_share)
        kept = jnp.take_along_axis(patches.reshape(count, -1, self.width), places[..., None], 1)
        tokens = jnp.concatenate([class_token, kept], 1)
        after_block = []
        for number in range(self.depth):
            tokens = self.block(tokens, number)
            after_block.append(tokens[:, 1:])

        norm = self.final_norm()
        blocks = [max(round(level * self.depth), 1) for level in self.levels]
        read = jnp.concatenate([norm(after_block[block - 1]) for block in blocks], -1)
        grid = jnp.zeros((count, rows * columns, read.shape[-1]), read.dtype)
        grid = grid.at[jnp.arange(count)[:, None], places].set(read)
        return jnp.concatenate([grid.reshape(count, rows, columns, -1), shares], -1)

    @nn.nowrap
    def _normalised(self, grey: float) -> np.ndarray:
        channels = (grey - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return channels.reshape(1, 1, 1, 3)
