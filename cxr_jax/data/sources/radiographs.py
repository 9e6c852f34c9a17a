"""The images that some paths stand for, where no labels are needed."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from cxr_jax.data.examples import LeftOut, count_reasons, describe_reasons
from cxr_jax.data.sources.masks import pair_masks
from cxr_jax.data.sources.walking import TABLE_SUFFIXES, walk
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute

log = logging.getLogger(__name__)


def _radiographs_in(folder: Path) -> list[str]:
    contents = walk(folder)
    radiographs = pair_masks(contents.images).radiographs
    if not radiographs:
        raise UserError(f"{folder} holds no images.")
    kept = set(radiographs)
    masks = [LeftOut(image.path, "mask") for image in contents.images if image not in kept]
    if passed_over := contents.left_out + masks:
        log.info("Passing over in %s: %s.", folder, describe_reasons(count_reasons(passed_over)))
    return [image.path for image in radiographs]


def images_named_by(
    paths: Iterable[PathLike], read_manifest: Callable[[Path], Iterable[str]]
) -> list[str]:
    """Each file, and the images in each folder and manifest."""
    images: list[str] = []
    for path in map(absolute, paths):
        if path.is_dir():
            images += _radiographs_in(path)
        elif path.suffix.lower() in TABLE_SUFFIXES and path.exists():
            images += read_manifest(path)
        else:
            images.append(str(path))
    return images
