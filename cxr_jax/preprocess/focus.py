"""What a model sees when it may look only at the lungs, or only at the chest around them."""

import math

import numpy as np
from PIL import Image

from cxr_jax.preprocess.filters import distance_to, gaussian_filter
from cxr_jax.preprocess.view import Box, View

_MARGIN = 0.02  # of the lungs' height: it keeps the pleura and the apices where a mask is tight
_CHEST_MARGINS = (0.05, 0.05, 0.05, 0.12)  # of the box: left, top, right, and down over the bases
_LEAST_LUNGS = 0.005  # of the picture; with less, there are no lungs to go by
_MIDDLE_GREY = 128
_LEVELS_PER_DEVIATION = 50
_WHITE = 255


def focus_on(pixels: np.ndarray, soft_mask: np.ndarray, focus: str, size: int) -> View:
    """Crops a uint8 (H, W) picture by its lungs, and standardises its brightness within them.

    `soft_mask` is the lung finder's, on any grid that is stretched over the whole picture.
    `lungs` blanks all else; `chest` keeps a wider box whole. With no lungs, the picture is kept.
    """
    region = _with_margin(soft_mask > 0.5)
    box = _box_around(region > 0.5)
    if focus == "chest":
        box = _widen(box)
    grey = _crop(pixels, box, size)
    lungs = _crop(region, box, size) > 0.5
    levels = _standardise(grey, lungs)
    plane = levels * lungs if focus == "lungs" else levels
    return View(plane, box)


def _with_margin(lungs: np.ndarray) -> np.ndarray:
    """The lungs grown by the margin, as float32 that passes one half along a smooth outline."""
    if lungs.mean() < _LEAST_LUNGS:
        return np.ones(lungs.shape, np.float32)
    margin = _MARGIN * lungs.any(axis=1).sum()
    distance = distance_to(lungs, reach=math.ceil(margin + 1))
    grown = np.clip(margin + 1 - distance, 0, 1).astype(np.float32)
    return gaussian_filter(grown)


def _box_around(region: np.ndarray) -> Box:
    height, width = region.shape
    rows = np.flatnonzero(region.any(axis=1)).tolist()
    columns = np.flatnonzero(region.any(axis=0)).tolist()
    return Box(
        columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height
    )


def _widen(box: Box) -> Box:
    width, height = box.right - box.left, box.bottom - box.top
    moves = np.multiply(_CHEST_MARGINS, (-width, -height, width, height))
    return Box(*np.clip(box + moves, 0, 1).tolist())


def _crop(picture: np.ndarray, box: Box, size: int) -> np.ndarray:
    """The box as float32 (size, size). Rounding waits, as dim lungs span few grey levels."""
    image = Image.fromarray(picture).convert("F")
    edges = box.in_pixels(picture.shape)
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, edges, reducing_gap=3))


def _standardise(grey: np.ndarray, lungs: np.ndarray) -> np.ndarray:
    """uint8 levels from 1 up, with the same mean and deviation in every picture's lungs."""
    sample = grey[lungs] if lungs.any() else grey
    standard = (grey - sample.mean()) / (sample.std() + 1e-3)
    levels = _MIDDLE_GREY + _LEVELS_PER_DEVIATION * standard
    return np.rint(levels).clip(1, _WHITE).astype(np.uint8)
