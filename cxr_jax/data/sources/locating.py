"""From what a manifest calls its images to the files themselves."""

import collections
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path

from cxr_jax.data.sources.masks import pair_masks
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.walking import path_endings, walk
from cxr_jax.errors import UserError
from cxr_jax.files import absolute

_SAMPLE_SIZE = 200


def _below(base: Path, cell: str, dropped: int = 0) -> str:
    """The path that a cell gives, once some of its leading folders are dropped."""
    return str(absolute(base / cell.split("/", dropped)[-1]))


def _share_found(sample: Sequence[str], base: Path, dropped: int) -> float:
    paths = {_below(base, cell, dropped) for cell in sample}
    try:
        return sum(Path(path).is_file() for path in paths) / len(sample)
    except OSError:  # such as a name that is too long, in a column that holds no paths
        return 0


def _search(cells: Collection[str], base: Path, want_masks: bool) -> dict[str, str]:
    """The image anywhere below `base` whose path ends as each cell does, with or without a suffix."""
    images = walk(base, strict=False).images
    radiographs = set(pair_masks(images).radiographs)
    matches = collections.defaultdict(set)
    for image in images:
        if (image in radiographs) != want_masks:
            for ending in path_endings("/".join((*image.folders, image.name))):
                if ending in cells:
                    matches[ending].add(image.path)
    for cell, paths in matches.items():
        if len(paths) > 1:
            first, second, *_ = sorted(paths)
            raise UserError(
                f"The manifest's {cell!r} could be {first} or {second}. Write the path in full, "
                f"or name the folder of the images with {flag('root', 'FOLDER')}."
            )
    return {cell: paths.pop() for cell, paths in matches.items()}


def _paths_of(cells: list[str], bases: Sequence[Path], masks: bool) -> tuple[dict[str, str], str]:
    """Tries the cells as they are written, then without leading folders, and then a search."""
    sample = cells[:: max(len(cells) // _SAMPLE_SIZE, 1)]
    as_written = {cell: _below(bases[0], cell) for cell in cells}
    share_as_written = _share_found(sample, bases[0], 0)
    if share_as_written > 0.5:
        return as_written, ""

    most_dropped = min(cell.count("/") for cell in sample)
    for dropped, base in itertools.product(range(most_dropped + 1), bases):
        if _share_found(sample, base, dropped) > share_as_written:
            shortened = {cell: _below(base, cell, dropped) for cell in cells}
            if len(set(shortened.values())) == len(set(as_written.values())):
                return shortened, "The paths are read without their leading folders."

    if all(Path(cell).is_absolute() for cell in sample):  # no search could match them
        return as_written, ""
    found = _search(as_written, bases[0], masks)
    if sum(cell in found for cell in sample) / len(sample) > share_as_written:
        return as_written | found, "The images are found by name, in any subfolder."
    return as_written, ""


def locate(
    cells: Sequence[str], bases: Sequence[Path], *, masks: bool = False
) -> tuple[list[str], str]:
    """The file for each cell of a column, and a sentence if that took more than joining paths.

    One way is chosen for the whole column, so that a missing file stays missing and is never
    replaced by its namesake in another folder. Empty cells stay empty.
    """
    cells = [cell.replace("\\", "/") for cell in cells]
    distinct = list(dict.fromkeys(filter(None, cells)))
    if not distinct:
        return cells, ""
    paths, sentence = _paths_of(distinct, bases, masks)
    return [paths.get(cell, "") for cell in cells], sentence
