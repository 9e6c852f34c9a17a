"""Building a grey image a few rows at a time, so that no float copy of the whole is made."""

from collections.abc import Callable

import numpy as np

# uint8 from 0 to 255 for models, or float32 from 0 to 1 for the file's full depth.
Depth = type[np.uint8] | type[np.float32]

_STRIP_PIXELS = 2**17  # A strip's float copies stay in the processor's cache.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def render(
    shape: tuple[int, ...], brightness_of: Callable[[slice], np.ndarray], depth: Depth
) -> np.ndarray:
    """An (H, W) image, from a function that gives some rows as uint8 or as floats in [0, 1]."""
    height, width = shape[:2]
    pixels = np.empty((height, width), depth)
    strip_height = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, strip_height):
        rows = slice(top, min(top + strip_height, height))
        pixels[rows] = at_depth(brightness_of(rows), depth)
    return pixels


def at_depth(brightness: np.ndarray, depth: Depth) -> np.ndarray:
    """Brightness, given as uint8 or as floats in [0, 1], at the depth asked for."""
    if brightness.dtype == depth:
        return brightness
    if brightness.dtype == np.uint8:
        return brightness / np.float32(255)
    if depth is np.uint8:
        return np.rint(brightness * 255).astype(np.uint8)
    return brightness.astype(np.float32)


def to_grey(unit: np.ndarray) -> np.ndarray:
    """(H, W) from grey or RGB in [0, 1], with or without alpha.

    What is transparent is black, like the film around an exposure.
    """
    if unit.ndim == 2:
        return unit
    channels = unit.shape[-1]
    grey = unit[..., 0] if channels < 3 else np.minimum(unit[..., :3] @ _LUMA, 1)
    if channels in (2, 4):
        return grey * unit[..., -1]
    return grey
