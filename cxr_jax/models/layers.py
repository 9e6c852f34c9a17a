"""The building blocks of every architecture.

Layers carry the dotted names that timm and torchvision give them, so one porter serves all.
"""

import dataclasses
from collections.abc import Callable, Sequence

import flax.linen as nn
import jax

from cxr_jax import ops

NEW = "new."  # the prefix of a backbone's layers that no pretrained file holds

Window = int | tuple[int, int]
Nonlinearity = Callable[[jax.Array], jax.Array] | None


def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU. JAX's own goes through erfc, which takes twice as long on the CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


class Activation(nn.Module):
    """Names a value, so that heat maps and probes can find it. It changes nothing."""

    label: str

    def __call__(self, x: jax.Array) -> jax.Array:
        return x


class Curve(nn.Module):
    """An elementwise function whose slope at a point can mislead, so heat maps take its chord."""

    function: Callable[[jax.Array], jax.Array]

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.function(x)


class Staged(nn.Module):
    """A backbone that can also give the output of each of its stages."""

    def stages(self, x: jax.Array, *, train: bool) -> list[jax.Array]:
        raise NotImplementedError

    def stages_and_hidden(
        self, x: jax.Array, *, train: bool
    ) -> tuple[list[jax.Array], list[jax.Array]]:
        """Also the hidden layer of each block's perceptron, where blocks have one."""
        return self.stages(x, train=train), []

    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        return self.stages(x, train=train)[-1]


class ConvWeights(nn.Module):
    shape: tuple[int, int, int, int]
    use_bias: bool

    @nn.compact
    def __call__(self) -> tuple[jax.Array, ...]:
        kernel = self.param("kernel", nn.initializers.he_normal(), self.shape)
        return (
            (kernel, self.param("bias", nn.initializers.zeros, self.shape[-1:]))
            if self.use_bias
            else (kernel,)
        )


def conv(
    x: jax.Array,
    name: str,
    features: int | None,
    window: Window = 1,
    stride: int = 1,
    *,
    padded: bool = True,
    bias: bool = False,
) -> jax.Array:
    """Pads by half the window on every side, as PyTorch models do. No `features` means depthwise."""
    rows, columns = (window, window) if isinstance(window, int) else window
    channels = (x.shape[-1], features) if features else (1, x.shape[-1])
    kernel, *offset = ConvWeights((rows, columns, *channels), bias, name=name)()
    padding = ((rows // 2 * padded,) * 2, (columns // 2 * padded,) * 2)
    y = ops.conv(x, kernel, (stride, stride), padding)
    return y + offset[0][None, None, None] if bias else y


def conv_stage(
    x: jax.Array, names: Sequence[str], features: int, pooling: str, window: int
) -> jax.Array:
    """One 3×3 convolution with bias and ReLU for each name, then a pool."""
    widths = [x.shape[-1], *[features] * len(names)]
    layers = [
        ConvWeights((3, 3, width, features), True, name=name)()
        for name, width in zip(names, widths, strict=False)
    ]
    return ops.conv_stage(x, layers, pooling, window)


@dataclasses.dataclass(frozen=True)
class Normalised:
    """Batch-normalised layers for one pass through one network."""

    train: bool
    epsilon: float = 1e-5

    def norm(self, x: jax.Array, name: str, then: Nonlinearity = ops.relu) -> jax.Array:
        x = nn.BatchNorm(not self.train, momentum=0.9, epsilon=self.epsilon, name=name)(x)
        return then(x) if then else x

    def conv(
        self,
        x: jax.Array,
        names: tuple[str, str],
        features: int | None,
        window: Window = 1,
        stride: int = 1,
        *,
        padded: bool = True,
        then: Nonlinearity = ops.relu,
    ) -> jax.Array:
        return self.norm(conv(x, names[0], features, window, stride, padded=padded), names[1], then)
