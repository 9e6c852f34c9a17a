"""Synthetic pictures that are not films: noise, clouds, shapes and pages of text."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from scripts.train_lung_finder.augment import smooth_noise
from scripts.train_lung_finder.pictures import STORED_SIDE, Picture


def make_drawings(count: int, rng: np.random.Generator) -> list[Picture]:
    """Pictures of each sort in turn. They cover what a collection of photographs lacks."""
    sorts = (_clouds, _shapes, _shapes, _page, _waves)
    return [Picture(sorts[number % len(sorts)](rng)) for number in range(count)]


def _to_levels(field: np.ndarray) -> np.ndarray:
    return (255 * (field - field.min()) / np.ptp(field)).astype(np.uint8)


def _clouds(rng: np.random.Generator) -> np.ndarray:
    """Noise with any spectrum, from a smooth gradient to static."""
    slope = rng.uniform(-2, 1)
    octaves = [cells**slope * smooth_noise(rng, cells, STORED_SIDE) for cells in (2, 4, 9, 40, 160)]
    return _to_levels(np.sum(octaves, axis=0))


def _shapes(rng: np.random.Generator) -> np.ndarray:
    image = Image.fromarray(_clouds(rng) // int(rng.integers(1, 8)))
    draw = ImageDraw.Draw(image)
    for _ in range(int(np.exp(rng.uniform(0, 4)))):
        left, top = rng.integers(-20, STORED_SIDE, size=2).tolist()
        width, height = rng.integers(4, 100, size=2).tolist()
        shape = (draw.ellipse, draw.rectangle, draw.line)[rng.integers(3)]
        shape((left, top, left + width, top + height), fill=int(rng.integers(256)))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(rng.exponential(1.5))))


def _page(rng: np.random.Generator) -> np.ndarray:
    side = int(rng.integers(100, 400))
    paper = int(rng.choice([0, 230, 255]))
    image = Image.new("L", (side, side), paper)
    draw = ImageDraw.Draw(image)
    letters = list(string.ascii_letters + " " * 10)
    for top in range(10, side, int(rng.integers(20, 60))):
        line = "".join(rng.choice(letters, rng.integers(5, side // 6)))
        draw.text((10, top), line, fill=255 - paper)
    return np.asarray(image.resize((STORED_SIDE, STORED_SIDE), Image.Resampling.BILINEAR))


def _waves(rng: np.random.Generator) -> np.ndarray:
    """Ramps, stripes and checks."""
    y, x = np.mgrid[:STORED_SIDE, :STORED_SIDE] / STORED_SIDE
    across, down = np.exp(rng.uniform(-1, 4.5, 2))
    return _to_levels(np.sin(across * x + rng.uniform(0, 6)) * np.cos(down * y))
