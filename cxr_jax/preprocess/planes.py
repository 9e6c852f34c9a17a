"""What altered and painted copies share. A plane is uint8 (H, W), and its 0 means outside."""

import zlib

import numpy as np

WHITE = 255


def draws_for(plane: np.ndarray, seed: int, copy: int) -> np.random.Generator:
    """Its pixels join the seed, so each picture has its own draws wherever it stands in a set."""
    return np.random.default_rng([seed, copy, zlib.crc32(plane.tobytes())])


def as_bright_as(plane: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """`grey` with the plane's mean and deviation inside, as standardising would restore them."""
    inside = plane > 0
    standard = (grey - grey[inside].mean()) / (grey[inside].std() + 1e-6)
    return plane[inside].mean() + plane[inside].std() * standard


def as_plane(levels: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return np.where(inside, np.rint(levels).clip(1, WHITE), 0).astype(np.uint8)
