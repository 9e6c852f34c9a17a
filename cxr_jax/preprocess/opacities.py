"""Synthetic opacities, painted into normal lungs to make extra examples of disease.

A painted film differs from its original in nothing else, so a model that learns from both must
look at the opacity, and not at the age or the machine that goes with disease in its data.
"""

import numpy as np
from scipy import ndimage

from cxr_jax.preprocess.planes import as_bright_as, as_plane, draws_for

_MOST_OPACITIES = 3
_RADII = (0.027, 0.107)  # of the side: the deviations of an opacity's Gaussian outline
_DENSITIES = (0.7, 1.6)  # in deviations of the lungs' brightness
_GRAINS = (0.0045, 0.0135)  # of the side
_MOTTLING = (0.1, 0.5)  # of the density
_CLEARANCE = 0.03  # of the side, between an opacity's centre and the lungs' outline


def painted_copy(plane: np.ndarray, seed: int, copy: int) -> np.ndarray:
    """A uint8 plane of focus `lungs` with one to three mottled opacities in it.

    It is a pure function of its arguments, and keeps the outline and the standard brightness.
    """
    inside = plane > 0
    if not inside.any():
        return plane
    random = draws_for(plane, seed, copy)
    mean, deviation = plane[inside].mean(), plane[inside].std()
    grey = (plane - mean) / (deviation + 1e-6)

    depth = ndimage.distance_transform_edt(inside)
    deep = depth >= min(_CLEARANCE * max(plane.shape), depth.max())
    aerated = deep & (grey <= np.quantile(grey[deep], 0.8))
    for centre in random.choice(np.argwhere(aerated), random.integers(_MOST_OPACITIES) + 1):
        grey += _opacity(random, centre, plane.shape)

    return as_plane(as_bright_as(plane, grey), inside)


def _opacity(random: np.random.Generator, centre: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    side = max(shape)
    radii = side * random.uniform(*_RADII, (2, 1, 1))
    distances = (np.indices(shape) - centre[:, None, None]) / radii
    outline = np.exp(-np.square(distances).sum(0) / 2)
    grain = ndimage.gaussian_filter(random.standard_normal(shape), side * random.uniform(*_GRAINS))
    texture = 1 + random.uniform(*_MOTTLING) * grain / (grain.std() + 1e-6)
    return random.uniform(*_DENSITIES) * outline * texture.clip(0)
