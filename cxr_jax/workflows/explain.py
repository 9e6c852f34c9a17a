"""Writing heat-map pictures for each of many files."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from cxr_jax.data.store import picture_hash
from cxr_jax.errors import BadImage, UserError, raise_if_any
from cxr_jax.files import PathLike, absolute, replacing
from cxr_jax.inference.explanation import Explanation, leading
from cxr_jax.inference.predictor import Predictor
from cxr_jax.picture_files import place_for, save_picture
from cxr_jax.preprocess.resizing import fitted_shape
from cxr_jax.reports.fonts import drawn_names
from cxr_jax.reports.overlays import side_by_side

_SUFFIX = ".heatmap.png"
_LONGEST_NAME = 40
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


def _names_in_files(classes: Sequence[str]) -> dict[str, str]:
    """Each class's name as any file system takes it. They are numbered if two would be alike."""
    names = [re.sub(r"[^\w-]+", "_", label)[:_LONGEST_NAME] for label in classes]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names, start=1)]
    return dict(zip(classes, names, strict=True))


def _chosen(each: dict[str, Explanation], label: str | None, every: bool) -> list[Explanation]:
    if label is not None:
        return [each[label]]
    wanted = [explanation for explanation in each.values() if every or explanation.called]
    return wanted or [leading(each.values())]


def save_explanations(
    predictor: Predictor,
    paths: Sequence[str],
    out: PathLike,
    label: str | None = None,
    arrays: bool = False,
    *,
    every: bool = False,
) -> Iterator[Path]:
    """Yields each picture's path as it is written. Bad files are named together at the end.

    An image gets a picture for `label`, for `every` class, or else for each that is predicted.
    """
    if every and label is not None:
        raise UserError("Give --label or --all, not both.")
    predictor.class_index(label)  # a wrong one is refused before any work
    class_names = drawn_names(predictor.classes)
    suffixes = dict.fromkeys(predictor.classes, _SUFFIX)
    if every or not predictor.spec.task.exclusive:
        names = _names_in_files(predictor.classes)
        suffixes = {label: f".{name}{_SUFFIX}" for label, name in names.items()}
    bad = []
    for path in paths:
        try:
            (each,) = predictor.explain_all(path)
        except BadImage as error:
            bad.append(error)
            continue
        for explanation in _chosen(each, label, every):
            picture = picture_hash(explanation.image)
            target = place_for(absolute(out), Path(path).stem, suffixes[explanation.label], picture)
            save_picture(target, side_by_side(explanation, class_names[explanation.label]), picture)
            if arrays:
                _save_arrays(target.with_suffix(".npz"), explanation)
            yield target
    raise_if_any(bad, len(paths))
