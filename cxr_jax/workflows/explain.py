"""Writing a heat-map picture for each of many files."""

import contextlib
import itertools
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from cxr_jax.data.store import picture_hash
from cxr_jax.errors import BadImage, raise_if_any
from cxr_jax.files import PathLike, absolute, replacing
from cxr_jax.inference.explanation import Explanation
from cxr_jax.inference.predictor import Predictor
from cxr_jax.outputs import SOFTWARE
from cxr_jax.preprocess.resizing import fitted_shape
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.overlays import side_by_side

_SUFFIX = ".heatmap.png"
_LONGEST_ARRAY_SIDE = 8192  # which bounds the memory


def _may_write(target: Path, picture: str) -> bool:
    """Whether `target` is free, or our own earlier map of the same picture."""
    if not target.exists():
        return not target.with_suffix(".npz").exists()
    with contextlib.suppress(OSError), Image.open(target) as earlier:
        return (earlier.info.get("Software"), earlier.info.get("Picture")) == (SOFTWARE, picture)
    return False


def _target(folder: Path, stem: str, picture: str) -> Path:
    """Files in different folders often share a name, so later ones get a number."""
    stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    targets = (folder / f"{name}{_SUFFIX}" for name in stems)
    return next(target for target in targets if _may_write(target, picture))


def _save_picture(target: Path, sheet: Image.Image, picture: str) -> None:
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", SOFTWARE)
    notes.add_text("Picture", picture)
    with replacing(target) as scratch:
        sheet.save(scratch, "PNG", compress_level=3, pnginfo=notes)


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
        target = _target(absolute(out), Path(path).stem, picture)
        _save_picture(target, side_by_side(explanation, class_names[explanation.label]), picture)
        if arrays:
            _save_arrays(target.with_suffix(".npz"), explanation)
        yield target
    raise_if_any(bad, len(paths))
