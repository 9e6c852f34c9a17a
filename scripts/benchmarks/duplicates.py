"""Precision and recall of near-duplicate detection on real radiographs: SOURCE [OTHER_SOURCE].

Altered copies are planted among SOURCE's images. Files of OTHER_SOURCE that share a stem with one
of SOURCE's are real near duplicates, made by someone else.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.decode.images import grey_pixels, resize
from cxr_jax.data.duplicates.matching import near_duplicates
from cxr_jax.data.loading import open_source
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.records import THUMBNAIL_SIZE
from cxr_jax.data.splits import connected_groups, equal_pairs

_CROPS = (0, 0.03, 0.06, 0.1)  # the most that is cut from each side
_COPIES = 100  # for each crop


def altered(path: str, crop: float, rng: np.random.Generator) -> np.ndarray:
    image = Image.fromarray(grey_pixels(path))
    left, top, right, bottom = rng.uniform(0, crop, 4)
    box = (
        left * image.width,
        top * image.height,
        (1 - right) * image.width,
        (1 - bottom) * image.height,
    )
    side, saved = int(rng.uniform(0.6, 1.4) * image.width), io.BytesIO()
    image.resize((side, side), box=box).save(saved, "JPEG", quality=int(rng.integers(40, 90)))
    return resize(np.asarray(Image.open(saved)), THUMBNAIL_SIZE)


def planted(data: PreparedSet) -> None:
    rng, count = np.random.default_rng(0), len(data.examples)
    originals = rng.choice(count, (len(_CROPS), _COPIES), replace=False)
    copies = [
        altered(data.examples[row].path, crop, rng)
        for crop, rows in zip(_CROPS, originals, strict=True)
        for row in rows
    ]
    planted_pairs = list(
        zip(originals.ravel().tolist(), range(count, count + len(copies)), strict=True)
    )
    found = near_duplicates(np.concatenate([data.thumbnails, copies]))
    detected = connected_groups(count + len(copies), found)
    for crop, hits in zip(
        _CROPS,
        (detected[originals.ravel()] == detected[count:]).reshape(originals.shape),
        strict=True,
    ):
        print(
            f"Recall, resized, recompressed and cropped by up to {crop:.0%} a side: {hits.sum()} of {len(hits)}"
        )
    truth = connected_groups(
        count + len(copies), planted_pairs + equal_pairs(f.picture for f in data.facts)
    )
    unexplained = [(a, b) for a, b in found if truth[a] != truth[b]]
    print(
        f"Precision: at least {len(found) - len(unexplained)} of {len(found)}. Pairs neither "
        "planted nor identical:"
    )
    for pair in unexplained:
        print(f"  {found[pair]:.3f}", *(data.examples[truth[row]].path for row in pair))


def across(first: PreparedSet, second: PreparedSet) -> None:
    offset = len(first.examples)
    row_of = {Path(e.path).stem: row for row, e in enumerate(first.examples)}
    shared = [
        (row_of[stem], offset + row)
        for row, e in enumerate(second.examples)
        if (stem := Path(e.path).stem) in row_of
    ]
    found = near_duplicates(np.concatenate([first.thumbnails, second.thumbnails]))
    crossing = [(a, b) for a, b in found if a < offset <= b]
    print(
        f"Across the sets: {len(set(shared) & set(found))} of {len(shared)} namesakes found, and "
        f"{len(set(crossing) - set(shared))} other pairs."
    )


if __name__ == "__main__":
    sets = [open_source(source, None, tfds=False) for source in sys.argv[1:]]
    planted(sets[0])
    if len(sets) > 1:
        across(*sets)
