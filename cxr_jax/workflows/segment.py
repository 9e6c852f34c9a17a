"""The lung finder by itself: one image's mask, and a PNG file for each of many."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.decode import ImageLike, grey_pixels, name_of
from cxr_jax.data.store import picture_hash
from cxr_jax.errors import BadImage, NotFrontal, raise_if_any
from cxr_jax.files import PathLike, absolute
from cxr_jax.parallel import map_images
from cxr_jax.picture_files import place_for, save_picture
from cxr_jax.preprocess.lungs import Lungs, find_lungs

_SUFFIX = ".lungs.png"


def _find(image: ImageLike, pixels: np.ndarray, anyway: bool) -> Lungs:
    lungs = find_lungs(pixels)
    if lungs.problem and not anyway:
        raise NotFrontal(name_of(image), lungs.problem)
    return lungs


def lung_mask(image: ImageLike, *, anyway: bool = False) -> np.ndarray:
    """The lungs of a file or an array, as bool (H, W) at its own size.

    A picture that seems to be no frontal chest film is refused, unless `anyway`.
    """
    pixels = grey_pixels(image)
    return _find(image, pixels, anyway).mask(pixels.shape)


def save_masks(paths: Sequence[str], out: PathLike, *, anyway: bool = False) -> Iterator[Path]:
    """Yields each mask's path as it is written. Bad files are named together at the end."""

    def find(path: str) -> tuple[Lungs, tuple[int, ...], str]:
        pixels = grey_pixels(path)
        return _find(path, pixels, anyway), pixels.shape, picture_hash(pixels)

    bad = []
    for path, found in zip(paths, map_images(find, paths), strict=True):
        if isinstance(found, BadImage):
            bad.append(found)
            continue
        lungs, shape, picture = found
        target = place_for(absolute(out), Path(path).stem, _SUFFIX, picture)
        save_picture(target, Image.fromarray(lungs.mask(shape) * np.uint8(255)), picture)
        yield target
    raise_if_any(bad, len(paths))
