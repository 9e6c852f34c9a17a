"""Random changes that make a few hundred films stand for other patients and other hospitals."""

import numpy as np
from PIL import Image, ImageFilter

from cxr_jax.preprocess.lung_input import SIDE
from scripts.train_lung_finder.pictures import STORED_SIDE, Picture

_CORNERS = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])  # (x, y), in Pillow's order for a quad


def smooth_noise(rng: np.random.Generator, cells: int, side: int) -> np.ndarray:
    """A float32 (side, side) field of about unit deviation, with `cells` bumps along a side."""
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))


def whiten_lungs(picture: Picture, rng: np.random.Generator) -> Picture:
    """Paints disease into one lung or both: patches, an effusion, or a complete white-out."""
    if picture.lungs is None:
        return picture
    position = np.linspace(0, 1, STORED_SIDE, dtype=np.float32)
    if rng.random() < 0.5:
        extent = 0.5 + smooth_noise(rng, int(rng.integers(3, 10)), STORED_SIDE)
    else:
        level = rng.uniform(-0.1, 0.6)
        extent = (position[:, None] - level) * rng.uniform(4, 20)
    opacity = np.clip(extent, 0, 1) * rng.uniform(0.5, 0.95)
    if rng.random() < 0.6:
        one_side = np.clip(0.5 + rng.choice([-20, 20]) * (position - 0.5), 0, 1)
        opacity = opacity * one_side[None, :]

    # A soft, widened edge, or the paint itself would draw the outline for the network.
    blurred = Image.fromarray(picture.lungs).filter(ImageFilter.BoxBlur(int(rng.integers(4, 9))))
    opacity = opacity * np.minimum(np.asarray(blurred) / np.float32(160), 1)
    tissue = np.quantile(picture.pixels[::4, ::4], rng.uniform(0.6, 0.9))
    pixels = picture.pixels + opacity * np.maximum(tissue - picture.pixels, 0)
    return Picture(pixels.astype(np.uint8), picture.lungs)


def reframe(picture: Picture, rng: np.random.Generator) -> Picture:
    """Crops or pads, tilts, tapers and mirrors a picture, to the network's size."""
    has_wide_margins = rng.random() < 0.2
    zoom = rng.uniform(1.1, 2.0) if has_wide_margins else rng.uniform(0.8, 1.1)
    reach = zoom * np.exp(rng.normal(0, 0.11, 2))
    if not has_wide_margins and rng.random() < 0.1:
        reach[rng.integers(2)] *= rng.uniform(1.2, 1.9)  # bars on two sides, as in a screenshot
    corners = _CORNERS * reach + rng.normal(0, 0.04, (4, 2))
    corners[:, 0] *= 1 + rng.normal(0, 0.06) * _CORNERS[:, 1]  # an infant's chest is a bell
    angle = np.radians(rng.normal(0, 5) if rng.random() < 0.85 else rng.uniform(-25, 25))
    corners = corners @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners += rng.uniform(-1, 1, 2) * (0.08 + 0.8 * np.maximum(reach - 1, 0))
    corners[:, 0] *= rng.choice([-1, 1])
    quad = ((corners + 1) * STORED_SIDE / 2).ravel().tolist()

    def warp(array: np.ndarray, fill: int) -> np.ndarray:
        warped = Image.fromarray(array).transform(
            (SIDE, SIDE), Image.Transform.QUAD, quad, Image.Resampling.BILINEAR, fillcolor=fill
        )
        return np.asarray(warped)

    margin = int(rng.choice([0, 255, rng.integers(256)], p=[0.6, 0.15, 0.25]))
    lungs = None if picture.lungs is None else warp(picture.lungs, 0)
    return Picture(warp(picture.pixels, margin), lungs)


def reexpose(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Changes sharpness, tone, evenness and noise, and adds labels, as another detector might."""
    image = Image.fromarray(pixels)
    if rng.random() < 0.15:
        side = int(rng.integers(40, 110))
        image = image.resize((side, side), Image.Resampling.BILINEAR)
        image = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    grey = _tone_curve(pixels, rng)[np.asarray(image)]
    if rng.random() < 0.3:
        blurred = _blur(grey, int(rng.integers(1, 10)))
        grey += rng.uniform(0.3, 1.5) * (grey - blurred)
    if rng.random() < 0.5:
        grey += rng.uniform(0, 0.35) * grey.std() * smooth_noise(rng, 3, SIDE)
    if rng.random() < 0.25:
        grey += rng.uniform(0, 0.1) * grey.std() * rng.standard_normal(grey.shape, np.float32)
    for _ in range(rng.poisson(0.5)):
        top, left = rng.integers(SIDE, size=2)
        height, width = rng.integers(2, 22, size=2)
        grey[top : top + height, left : left + width] = rng.choice([0, 1])
    return np.clip(grey * 255, 0, 255).astype(np.uint8)


def _blur(grey: np.ndarray, radius: int) -> np.ndarray:
    levels = Image.fromarray((grey * 255).astype(np.uint8))
    return np.asarray(levels.filter(ImageFilter.BoxBlur(radius))) / np.float32(255)


def _tone_curve(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rising map from the 256 levels into [0, 1]: gamma, and at times equalising or clipping."""
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.35))
    if rng.random() < 0.2:
        equalised = np.bincount(pixels.ravel(), minlength=256).cumsum() / pixels.size
        curve += rng.random() * (equalised - curve)
    if rng.random() < 0.2:
        darkest, brightest = np.quantile(
            curve[pixels[::8, ::8]], [rng.uniform(0, 0.2), rng.uniform(0.75, 1)]
        )
        curve = np.clip((curve - darkest) / max(brightest - darkest, 0.1), 0, 1)
    return curve.astype(np.float32)
