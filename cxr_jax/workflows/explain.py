"""Writing a heat-map picture for each of many files."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cxr_jax.data.store import picture_hash
from cxr_jax.errors import BadImage, raise_if_any
from cxr_jax.files import PathLike, absolute, replacing
from cxr_jax.inference.explanation import Explanation
from cxr_jax.inference.predictor import Predictor
from cxr_jax.picture_files import place_for, save_picture
from cxr_jax.preprocess.resizing import fitted_shape
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.overlays import side_by_side

_SUFFIX = ".heatmap.png"
_LONGEST_ARRAY_SIDE = 8192  # which bounds the memory


def _save_arrays(target: Path, explanation: Explanation) -> None:
    """As `np.savez_compressed`, with one map in memory at a time."""
    shape = fitted_shape(explanation.image.shape, _LONGEST_ARRAY_SIDE)
    with (
        replacing(target) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name in explanation.names:
            with archive.open(f"{name}.npy", "w") as stream:
                np.save(stream, explanation.map_at(name, shape), allow_pickle=False)


def save_explanations(
    predictor: Predictor,
    paths: Sequence[str],
    out: PathLike,
    label: str | None = None,
    arrays: bool = False,
) -> Iterator[Path]:
    """Yields each picture's path as it is written. Bad files are named together at the end."""
    predictor.class_index(label)  # a wrong one is refused before any work
    class_names = drawn_names(predictor.classes)
    bad = []
    for path in paths:
        try:
            (explanation,) = predictor.explain(path, label)
        except BadImage as error:
            bad.append(error)
            continue
        picture = picture_hash(explanation.image)
        target = place_for(absolute(out), Path(path).stem, _SUFFIX, picture)
        save_picture(target, side_by_side(explanation, class_names[explanation.label]), picture)
        if arrays:
            _save_arrays(target.with_suffix(".npz"), explanation)
        yield target
    raise_if_any(bad, len(paths))
