"""Loads the pictures that the lung finder learns from, and says which are held out."""

import csv
import dataclasses
import zlib
from pathlib import Path

import numpy as np
from scipy import ndimage

from cxr_jax import read_image
from cxr_jax.data.sources.phantom import CLASSES, make_phantom
from cxr_jax.preprocess.lungs import shrink
from scripts.train_lung_finder.heart import remove_heart

STORED_SIDE = 160  # a little above the network's, to leave room for zooming in
MASKED_MANIFEST = "regions_covid.csv"
UNMASKED_MANIFESTS = ("kermany.csv", "nih.csv")

_PHANTOM_SEED = 7919  # not one that the demo or the tests use


@dataclasses.dataclass(frozen=True)
class Picture:
    """A uint8 square, and its lung mask from 0 to 255 if one is known."""

    pixels: np.ndarray
    lungs: np.ndarray | None = None


def read_pixels(path: Path) -> np.ndarray:
    """An image file as uint8 (H, W), by the package's own decoder."""
    return np.rint(read_image(path) * 255).astype(np.uint8)


def read_rows(manifest: Path) -> list[dict[str, str]]:
    """A manifest's rows, by column name."""
    with manifest.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def list_files(folder: Path) -> list[Path]:
    """Every file under a folder, in a fixed order."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


def is_for_training(manifest: Path, row: dict[str, str]) -> bool:
    """Whether a row is learnt from: nine tenths of the patients with masks, half of the others."""
    if manifest.name not in (MASKED_MANIFEST, *UNMASKED_MANIFESTS):
        return False
    tenths = 9 if manifest.name == MASKED_MANIFEST else 5
    return zlib.crc32(row["patient"].encode()) % 10 < tenths


def load_films(manifest: Path) -> list[Picture]:
    """A manifest's training films, with their masks where it has them."""
    films = []
    for row in read_rows(manifest):
        if not is_for_training(manifest, row):
            continue
        pixels = _load(manifest.parent / row["path"])
        if row.get("lung_mask"):
            drawn = _load(manifest.parent / row["lung_mask"]) > 127
            films.append(Picture(pixels, _with_rim(remove_heart(pixels, drawn))))
        else:
            films.append(Picture(pixels))
    return films


def load_folders(folders: list[Path]) -> list[list[Picture]]:
    """The pictures of each folder, kept apart so that a small folder is drawn as often as a large."""
    return [[Picture(_load(path)) for path in list_files(folder)] for folder in folders]


def make_phantoms(count: int, rng: np.random.Generator) -> list[Picture]:
    """Phantoms of every class, in shapes from 40 to 400 pixels a side."""
    pictures = []
    for patient in range(count):
        height, width = (40 * 10 ** rng.random(2)).astype(int)
        label = CLASSES[patient % len(CLASSES)]
        phantom = make_phantom(label, _PHANTOM_SEED, patient, shape=(height, width))
        levels = (phantom.lungs | phantom.lesion).astype(np.uint8) * 255
        lungs = shrink(levels, STORED_SIDE) > 127
        pictures.append(Picture(shrink(phantom.image, STORED_SIDE), _with_rim(lungs)))
    return pictures


def _with_rim(lungs: np.ndarray) -> np.ndarray:
    """A bool mask as levels, one pixel wider: the network would round off thinner angles."""
    return ndimage.maximum_filter(lungs, size=3).astype(np.uint8) * 255


def _load(path: Path) -> np.ndarray:
    return shrink(read_pixels(path), STORED_SIDE)
