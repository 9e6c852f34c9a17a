"""Writing a heat-map picture for each of many files."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cxr_jax.data.decode.images import grey_pixels
from cxr_jax.data.decode.levels import BadImage, raise_if_any
from cxr_jax.explain.overlays import side_by_side
from cxr_jax.files import PathLike, absolute, replacing
from cxr_jax.runs.classifier import Classifier

_SUFFIX = ".heatmap.png"  # so that a picture written beside its radiograph never replaces it


def _unique_stems(paths: Sequence[str]) -> Iterator[str]:
    """Files in different folders often share a name."""
    used: set[str] = set()
    for path in paths:
        stem = Path(path).stem
        choices = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
        name = next(choice for choice in choices if choice.casefold() not in used)
        used.add(name.casefold())
        yield name


def save_explanations(
    classifier: Classifier,
    paths: Sequence[str],
    out: PathLike,
    label: str | None = None,
    arrays: bool = False,
) -> Iterator[Path]:
    """Yields each picture's path as it is written. Bad files are named together at the end."""
    classifier.class_index(label)
    bad = []
    for path, stem in zip(paths, _unique_stems(paths), strict=True):
        try:
            (explanation,) = classifier.explain([grey_pixels(path)], label)
        except BadImage as error:
            bad.append(error)
            continue
        target = absolute(out) / f"{stem}{_SUFFIX}"
        with replacing(target) as scratch:
            side_by_side(explanation).save(scratch, "PNG", compress_level=3)
        if arrays:
            np.savez_compressed(target.with_suffix(".npz"), allow_pickle=False, **explanation.maps)
        yield target
    raise_if_any(bad, len(paths))
