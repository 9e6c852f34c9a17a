"""Filters that bring out what tells one chest from another."""

import functools

import numpy as np


@functools.cache
def _gaussian_weights(side: int, new_side: int, sigma: float) -> np.ndarray:
    centres = (np.arange(new_side) + 0.5) * side / new_side - 0.5
    distance = np.abs(centres[:, None] - np.arange(side))
    weights = np.exp(-0.5 * (distance / sigma) ** 2)
    weights[distance > 5 * sigma] = 0  # products of tiny weights would be slow subnormal numbers
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def blur(images: np.ndarray, sigma: float, new_side: int | None = None) -> np.ndarray:
    """Images (n, side, side) under a Gaussian of `sigma` pixels, resampled to `new_side` if given.

    At this size two matrix products are much faster than a convolution.
    """
    side = images.shape[-1]
    weights = _gaussian_weights(side, new_side or side, sigma)
    return weights @ images @ np.ascontiguousarray(weights.T)


def even_contrast(band: np.ndarray, reach: float, floor: float) -> np.ndarray:
    """Divides a band-passed image by its strength within about `reach` pixels.

    This undoes changes of brightness, contrast and gamma, and lets ribs and vessels count as much
    as the outline that all chests share. Detail weaker than `floor` grey levels stays weak.
    """
    return band / np.sqrt(blur(np.square(band), reach) + floor**2)


def _detail(thumbnails: np.ndarray, sigma: float, new_side: int) -> np.ndarray:
    """The structures of about `sigma` pixels at even contrast, as float32 (n, new_side, new_side)."""
    images = thumbnails.astype(np.float32)
    band = blur(images, sigma, new_side) - blur(images, 1.6 * sigma, new_side)
    reach = 2 * sigma * new_side / thumbnails.shape[-1]
    return even_contrast(band, reach, floor=0.3)


def coarse_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Detail at half the size, which still agrees when a pose is a little off."""
    return _detail(thumbnails, 1.5, thumbnails.shape[-1] // 2)


def fine_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Detail as fine as ribs, at the thumbnails' own size."""
    return _detail(thumbnails, 0.9, thumbnails.shape[-1])


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales the last axis to length one. One that holds only rounding errors stays short."""
    length = np.sqrt(np.vecdot(vectors, vectors))
    return vectors / np.maximum(length, 0.1)[..., None]


def correlation(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The correlation (n,) of band-passed images (n, side, side) over the pixels `where`."""
    first = (first * where).reshape(len(where), -1)
    second = (second * where).reshape(len(where), -1)
    return np.vecdot(unit_length(first), unit_length(second))
