"""DINOv2 (Oquab et al. 2023), with the layer names of its `transformers` checkpoints.

The class token and the position embeddings are stored with their axes reversed, as the porter
leaves every tensor that is not a convolution's kernel.
"""

import functools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax import ops
from cxr_jax.errors import UserError
from cxr_jax.models.layers import gelu
from cxr_jax.models.pretrained.weights import Weights

UNUSED_TENSORS = ("embeddings.mask_token",)  # it serves only in pretraining

_PROJECTION = "embeddings.patch_embeddings.projection"
_CUBIC_SLOPE = -0.75  # PyTorch's; `jax.image.resize` has -0.5, which the weights do not expect


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys's interpolation kernel, for distances between 0 and 2."""
    near = ((_CUBIC_SLOPE + 2) * distance - (_CUBIC_SLOPE + 3)) * distance**2 + 1
    far = _CUBIC_SLOPE * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, far)


def _bicubic_matrix(old_length: int, new_length: int) -> np.ndarray:
    """The matrix (new, old) that resizes one axis as PyTorch's bicubic interpolation does."""
    targets = np.arange(new_length)
    positions = (targets + 0.5) * old_length / new_length - 0.5
    matrix = np.zeros((new_length, old_length), np.float32)
    for offset in (-1, 0, 1, 2):
        sources = np.floor(positions).astype(int) + offset
        weights = _cubic(np.abs(positions - sources))
        matrix[targets, sources.clip(0, old_length - 1)] += weights
    return matrix


class _Dense(nn.Dense):
    """A dense layer on rows (R, C) that multiplies in the precision of its kernel."""

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        if self.is_initializing():
            return super().__call__(inputs)
        own = self.variables["params"]
        return ops.product(inputs, own["kernel"]) + own["bias"][None]


def _attend(queries: jax.Array, keys: jax.Array, values: jax.Array, dtype: str) -> jax.Array:
    """Softmax attention on (N, T, heads, C), with the factors of its products rounded to `dtype`."""
    queries, keys, values = (factor.swapaxes(1, 2) for factor in (queries, keys, values))
    product = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)
    queries = queries * queries.shape[-1] ** -0.5
    scores = product("nhqc,nhkc->nhqk", queries.astype(dtype), keys.astype(dtype))
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    sums = product("nhqk,nhkc->nhqc", weights.astype(dtype), values.astype(dtype))
    attended = sums / weights.sum(-1, keepdims=True)  # the sums are fewer than the weights
    return attended.swapaxes(1, 2)


class _PatchProjection(nn.Module):
    """Images (N, H, W, 3) to (N, h, w, C): a convolution whose windows tile, as one product."""

    width: int
    patch_size: int

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        count, height, breadth, channels = images.shape
        side = self.patch_size
        shape = (side, side, channels, self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        patches = images.reshape(count, height // side, side, breadth // side, side, channels)
        return jnp.einsum("nhywxc,yxcd->nhwd", patches, kernel) + bias[None, None, None]


class DINOv2(nn.Module):
    """Images (N, H, W, 3) to the last block's normalised patch tokens (N, h, w, width).

    The defaults are those of DINOv2-small. A subclass can read the network in another way by
    calling `embed`, `block` and `final_norm` from its own compact method.
    """

    width: int = 384
    depth: int = 12
    heads: int = 6
    patch_size: int = 14
    position_grid: int = 37  # the checkpoint's `image_size` over its `patch_size`
    mlp_ratio: int = 4
    epsilon: float = 1e-6

    @nn.compact
    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        class_token, patches = self.embed(images)
        tokens = jnp.concatenate([class_token, patches.reshape(len(images), -1, self.width)], 1)
        for number in range(self.depth):
            tokens = self.block(tokens, number)
        tokens = self.final_norm()(tokens)
        return tokens[:, 1:].reshape(patches.shape)

    @nn.nowrap
    def embed(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The class token (N, 1, C) and the patch tokens (N, h, w, C), with positions added."""
        chex.assert_shape(images, (None, None, None, 3))
        count, height, breadth, _ = images.shape
        if self.is_initializing():  # the variables are the same at any size
            images = images[:, height % self.patch_size :, breadth % self.patch_size :]
        elif height % self.patch_size or breadth % self.patch_size:
            raise UserError(
                f"Images of {breadth}×{height} px do not divide into this model's patches. "
                f"Set data.image_size to a multiple of {self.patch_size}."
            )
        patches = _PatchProjection(self.width, self.patch_size, name=_PROJECTION)(images)
        class_position, patch_positions = self._positions(*patches.shape[1:3])
        initial = nn.initializers.normal(0.02)
        class_token = self.param("embeddings.cls_token", initial, (self.width, 1, 1)).T
        class_tokens = jnp.repeat(class_token + class_position, count, axis=0)
        return class_tokens, patches + patch_positions

    @nn.nowrap
    def block(self, tokens: jax.Array, number: int) -> jax.Array:
        """Passes tokens (N, T, C) through one transformer block, counted from 0."""
        name = f"encoder.layer.{number}"
        attended = self._attention(self._norm(f"{name}.norm1")(tokens), f"{name}.attention")
        tokens = tokens + self._scaled(attended, f"{name}.layer_scale1")
        mixed = self._perceptron(self._norm(f"{name}.norm2")(tokens), f"{name}.mlp")
        return tokens + self._scaled(mixed, f"{name}.layer_scale2")

    @nn.nowrap
    def final_norm(self) -> nn.LayerNorm:
        """The layer that normalises the output. Make it once, and apply it to any block's tokens."""
        return self._norm("layernorm")

    @nn.nowrap
    def _attention_dtype(self) -> str:
        """Beside bfloat16 kernels, an accelerator rounds these products too."""
        kernel = self.variables["params"][_PROJECTION]["kernel"]
        return "float32" if jax.default_backend() == "cpu" else kernel.dtype.name

    @nn.nowrap
    def _positions(self, rows: int, columns: int) -> tuple[jax.Array, jax.Array]:
        """The class token's position (1, 1, C), and the patches' resized to (1, rows, columns, C)."""
        side = self.position_grid
        shape = (self.width, 1 + side * side, 1)
        stored = self.param("embeddings.position_embeddings", nn.initializers.normal(0.02), shape)
        # Resized with the channels first, as turning the stored array would take longer.
        grid = stored[:, 1:].reshape(self.width, side, side) @ _bicubic_matrix(side, columns).T
        grid = jnp.einsum("hy,cyw->hwc", _bicubic_matrix(side, rows), grid)
        return stored[:, :1].T, grid[None]

    @nn.nowrap
    def _attention(self, tokens: jax.Array, name: str) -> jax.Array:
        def project(role: str) -> jax.Array:
            projected = self._dense(tokens, f"{name}.attention.{role}", self.width)
            return projected.reshape(*tokens.shape[:2], self.heads, -1)

        dtype = self._attention_dtype()
        attended = _attend(project("query"), project("key"), project("value"), dtype)
        return self._dense(attended.reshape(tokens.shape), f"{name}.output.dense", self.width)

    @nn.nowrap
    def _perceptron(self, tokens: jax.Array, name: str) -> jax.Array:
        hidden = gelu(self._dense(tokens, f"{name}.fc1", self.mlp_ratio * self.width))
        return self._dense(hidden, f"{name}.fc2", self.width)

    @nn.nowrap
    def _dense(self, tokens: jax.Array, name: str, features: int) -> jax.Array:
        rows = tokens.reshape(-1, tokens.shape[-1])
        outputs = _Dense(features, name=name)(rows)
        return outputs.reshape(*tokens.shape[:2], features)

    @nn.nowrap
    def _scaled(self, tokens: jax.Array, name: str) -> jax.Array:
        scale = self.param(f"{name}.lambda1", nn.initializers.ones, (self.width,))
        return tokens * scale[None, None]

    @nn.nowrap
    def _norm(self, name: str) -> nn.LayerNorm:
        return nn.LayerNorm(epsilon=self.epsilon, use_fast_variance=False, name=name)


DINOV2_SMALL = functools.partial(DINOv2, width=384, heads=6)
DINOV2_BASE = functools.partial(DINOv2, width=768, heads=12)


DINOV2_SMALL_WEIGHTS = Weights(
    name="dinov2_small",
    backbone=DINOV2_SMALL,
    origin="facebook/dinov2-small",
    licence="Apache-2.0",
    unused=UNUSED_TENSORS,
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)

DINOV2_BASE_WEIGHTS = Weights(
    name="dinov2_base",
    backbone=DINOV2_BASE,
    origin="facebook/dinov2-base",
    licence="Apache-2.0",
    unused=UNUSED_TENSORS,
    revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    sha256="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
)
