"""Masks that lie among a folder's images, and the radiograph that each belongs to."""

import collections
import dataclasses
import functools
from collections.abc import Sequence

from cxr_jax.data.examples import LeftOut
from cxr_jax.data.sources.walking import ImageFile
from cxr_jax.data.sources.words import STORAGE_WORDS, words

_MASK_WORDS = frozenset(
    {"mask", "masks", "lungmask", "lungmasks", "segmentation", "segmentations", "groundtruth"}
)
_LESION_WORDS = frozenset({"lesion", "lesions", "infection", "opacity", "opacities"})
# These mark a mask only beside a radiograph that has the same name without them.
_HINT_WORDS = _LESION_WORDS | {
    *("lung", "lungs", "seg", "segs", "gt", "ground", "truth", "roi", "contour", "contours"),
    *("label", "labels", "annotation", "annotations"),
}
_MARKERS = _MASK_WORDS | _HINT_WORDS
_IGNORED_WORDS = _MARKERS | STORAGE_WORDS | {"manual", "binary"}

_Words = tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Pairing:
    """A folder's images, sorted into radiographs and masks."""

    radiographs: list[ImageFile]
    masks: dict[str, dict[str, str]]  # by the radiograph's path, and then by kind
    left_out: list[LeftOut]


@functools.lru_cache(maxsize=4096)
def _folder_words(folders: tuple[str, ...]) -> _Words:
    return tuple(word for folder in folders for word in words(folder))


def _all_words(image: ImageFile) -> _Words:
    return (*_folder_words(image.folders), *words(image.stem))


def _plain(name_words: Sequence[str]) -> _Words:
    return tuple(word for word in name_words if word not in _IGNORED_WORDS)


def _identity(image: ImageFile) -> tuple[_Words, _Words]:
    """What a mask's folders and name share with those of its radiograph."""
    return _plain(_folder_words(image.folders)), _plain(words(image.stem))


def _kind(mask: ImageFile, radiograph: ImageFile) -> str:
    own_words = collections.Counter(_all_words(mask)) - collections.Counter(_all_words(radiograph))
    return "lesion_mask" if _LESION_WORDS.intersection(own_words) else "lung_mask"


def _is_hinted_mask(image: ImageFile, twin: ImageFile) -> bool:
    """Whether hints mark an image as the mask of its twin, and not as one of another class.

    normal/1.png and normal/lungs/1.png are a pair, but the classes lung/ and lung_opacity/ are not.
    """
    own = {word for word in _all_words(image) if word in _MARKERS}
    twins = {word for word in _all_words(twin) if word in _MARKERS}
    same_top = image.folders[:1] == twin.folders[:1]
    twin_top_is_storage = STORAGE_WORDS.issuperset(_folder_words(twin.folders[:1]))
    return own > twins and (same_top or twin_top_is_storage)


def pair_masks(images: Sequence[ImageFile]) -> Pairing:
    """Finds the masks by their names, as in CLASS/masks/1.png or 1_mask.png, and pairs them."""
    markers = {image: _MARKERS.intersection(_all_words(image)) for image in images}
    if not any(markers.values()):
        return Pairing(list(images), {}, [])
    # A word that every path has, as in a wrapper folder, marks nothing.
    mask_words = _MASK_WORDS - frozenset.intersection(*markers.values())

    identities = {image: _identity(image) for image in images}
    plainest: dict[tuple[_Words, _Words], ImageFile] = {}
    by_name = collections.defaultdict(list)
    for image in sorted(images, key=lambda image: len(markers[image])):
        if not markers[image] & mask_words:
            plainest.setdefault(identities[image], image)
            by_name[identities[image][1]].append(image)

    radiographs = []
    left_out = []
    found = collections.defaultdict(list)
    for image in images:
        twin = plainest.get(identities[image])
        if markers[image] & mask_words:
            namesakes = by_name[identities[image][1]]
            owner = twin or (namesakes[0] if len(namesakes) == 1 else None)
            if owner:
                found[owner.path, _kind(image, owner)].append(image.path)
            else:
                left_out.append(LeftOut(image.path, "mask without one radiograph"))
        elif twin and twin is not image and _is_hinted_mask(image, twin):
            found[twin.path, _kind(image, twin)].append(image.path)
        else:
            radiographs.append(image)

    masks: dict[str, dict[str, str]] = {}
    kept_paths = {image.path for image in radiographs}
    for (owner_path, kind), paths in found.items():
        if len(paths) == 1 and owner_path in kept_paths:
            masks.setdefault(owner_path, {})[kind] = paths[0]
        else:
            left_out += [LeftOut(path, "one of several masks", owner_path) for path in paths]
    return Pairing(radiographs, masks, left_out)
