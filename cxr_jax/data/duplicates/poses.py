"""Where one picture lies in another, and reading pictures at such places.

A point is (y, x), measured from the centre in fractions of the side, so a picture spans -0.5 to
0.5. A pose is an affine map of points, as a 3 by 3 matrix. Being affine, it also describes the
turn of an oblong film after that was squeezed into a square thumbnail.
"""

import functools
import itertools

import numpy as np


def grid(count: int, reach: float) -> np.ndarray:
    """Points (3, count * count), row by row, from -reach to reach. The third coordinate is one."""
    steps = np.linspace(-reach, reach, count, dtype=np.float32)
    y, x = np.meshgrid(steps, steps, indexing="ij")
    return np.stack([y.ravel(), x.ravel(), np.ones_like(y).ravel()])


def pose(degrees: float, height: float, width: float, down: float, right: float) -> np.ndarray:
    """The pose of a window of the given size, turned about its centre and then moved."""
    cosine = np.cos(np.radians(degrees))
    sine = np.sin(np.radians(degrees))
    matrix = [
        [cosine * height, -sine * width, down],
        [sine * height, cosine * width, right],
        [0, 0, 1],
    ]
    return np.array(matrix, np.float32)


def orientations() -> np.ndarray:
    """The eight poses (8, 3, 3) that mirroring, flipping and quarter turns give."""
    choices = itertools.product((0, 90), (1, -1), (1, -1))
    return np.rint([pose(degrees, height, width, 0, 0) for degrees, height, width in choices])


def is_level(poses: np.ndarray) -> np.ndarray:
    """Whether the edges of each window (n, 3, 3) lie within three degrees of the picture's."""
    edge = np.abs(poses[:, :2, 0])
    return edge.min(1) < np.tan(np.radians(3)) * edge.max(1)


def pixel_positions(points: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat index of the pixel above and left of each point, and how far down and right it lies.

    Points are (..., 2 or 3, count). One outside the picture is moved to the nearest edge.
    """
    position = points[..., :2, :] * np.float32(side) + np.float32((side - 1) / 2)
    position = position.clip(0, side - 1.001)
    whole = np.floor(position)
    fraction = position - whole
    index = whole[..., 0, :] * side + whole[..., 1, :]
    return index.astype(np.intp), fraction[..., 0, :], fraction[..., 1, :]


def warp(images: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """What the window of each pose shows of its float32 image (n, side, side), bilinear."""
    count, side, _ = images.shape
    index, down, right = pixel_positions(poses[:, :2] @ pixel_centres(side), side)
    index += np.arange(count)[:, None] * side * side
    pixels = images.ravel()
    upper = pixels.take(index)
    upper += right * (pixels[1:].take(index) - upper)
    lower = pixels[side:].take(index)
    lower += right * (pixels[side + 1 :].take(index) - lower)
    values = upper + down * (lower - upper)
    return values.reshape(images.shape)


@functools.cache
def pixel_centres(side: int) -> np.ndarray:
    """The points (3, side * side) of a picture's own pixels."""
    return grid(side, reach=0.5 - 0.5 / side)
