"""Masks, however their marked pixels are stored."""

from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.decode import raster
from cxr_jax.data.decode.failures import naming
from cxr_jax.data.decode.limits import room_for
from cxr_jax.data.decode.strips import render
from cxr_jax.errors import BadImage
from cxr_jax.files import PathLike

_FORMATS = (*raster.FORMATS, "GIF", "PPM")
_FLAT_SHARE = 0.25  # of a value's pixels that must lie inside an even patch, for it to be a label
_NOISE_SHARE = 1 / 8  # of the highest value, below which a lossy mask holds only ripples


def read_mask(path: PathLike) -> np.ndarray:
    """A mask as bool (H, W), upright: true wherever it has any label. It may be empty.

    Soft or lossy edges are cut at half the lowest label, so that they add nothing to its area.
    """
    with naming(path), Path(path).open("rb") as stream:
        image = raster.open_raster(stream, _FORMATS)
        with room_for(image.height, image.width):
            values = raster.read_strictly(image, stream, _values)
            marked = _marked(values, is_lossy=image.format in raster.JPEG_FORMATS)
            return raster.upright(marked, image)


def _values(image: Image.Image) -> np.ndarray:
    """One number a pixel, which is lowest for the background."""
    image.load()
    if image.mode == "L" or image.mode.startswith(("I", "F")):
        return np.asarray(image)
    shape = (image.height, image.width)
    shown = render(shape, lambda rows: _strongest_channel(raster.rows_of(image, rows)), np.uint8)
    if shown.any():
        return shown
    # Nothing shows on black, so any mask is in the alpha channel or the palette's indices.
    if image.mode not in ("P", "LA", "RGBA"):
        return shown
    hidden = np.asarray(image.getchannel(len(image.getbands()) - 1))
    return hidden - hidden.min()


def _strongest_channel(strip: Image.Image) -> np.ndarray:
    """Brightness by the strongest channel, since luminance would lose a blue label."""
    red, green, blue, alpha = np.moveaxis(np.asarray(strip.convert("RGBA")), -1, 0)
    strongest = np.maximum(np.maximum(red, green), blue)
    return (strongest.astype(np.uint16) * alpha // 255).astype(np.uint8)


def _marked(values: np.ndarray, is_lossy: bool) -> np.ndarray:
    background, highest = float(values.min()), float(values.max())
    if not np.isfinite([background, highest]).all():
        raise BadImage("holds values that are not finite")
    if background == highest:
        return values > 0
    levels, is_flat = _levels(values)
    heights = levels.astype(float) - background
    is_noisy = is_lossy or is_flat.mean() < 0.5
    floor = _NOISE_SHARE * heights[-1] if is_noisy else 0
    lowest_label = heights[is_flat & (heights > floor)].min(initial=heights[-1])
    return values >= background + lowest_label / 2


def _levels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and which of them fill even patches, as edges and ripples do not."""
    levels, counts = np.unique(values, return_counts=True)
    inner = values[1:-1, 1:-1]
    is_even = inner == values[:-2, 1:-1]
    for neighbour in (values[2:, 1:-1], values[1:-1, :-2], values[1:-1, 2:]):
        is_even &= inner == neighbour
    even_levels, counts_in_patches = np.unique(inner[is_even], return_counts=True)
    even_counts = np.zeros_like(counts)
    even_counts[np.searchsorted(levels, even_levels)] = counts_in_patches
    return levels, even_counts >= _FLAT_SHARE * counts
