"""Every change of an image's size."""

import numpy as np
from PIL import Image

type Shape = tuple[int, ...]  # height, then width


def resize(pixels: np.ndarray, shape: Shape) -> np.ndarray:
    """A uint8 image or a float32 map (H, W) at another shape, bilinear and antialiased."""
    image = Image.fromarray(pixels)
    resized = image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, reducing_gap=2)
    return np.array(resized)


def resize_mask(mask: np.ndarray, shape: Shape) -> np.ndarray:
    """A bool mask at another shape. A pixel is marked where most of its area was."""
    image = Image.fromarray(mask.astype(np.uint8) * 255)
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BOX)) > 127


def fitted_shape(shape: Shape, longest: int) -> Shape:
    """`shape`, shrunk with its aspect kept so that no side passes `longest`."""
    scale = min(1, longest / max(shape))
    return tuple(max(1, round(side * scale)) for side in shape)
