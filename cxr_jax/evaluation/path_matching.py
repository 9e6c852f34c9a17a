"""Finding the image that a row of someone else's table means. It may come from another machine."""

import collections
import filecmp
import re
from collections.abc import Hashable, Sequence
from pathlib import Path

from cxr_jax.data.sources.walking import without_suffix

type Parts = tuple[str, ...]


def _parts(path: str) -> Parts:
    return tuple(part for part in re.split(r"[/\\]", path) if part not in ("", ".")) or ("",)


def _without_type(parts: Parts) -> Parts:
    return (*parts[:-1], without_suffix(parts[-1]))


def _unique(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    counts = collections.Counter(keys)
    return {key: index for index, key in enumerate(keys) if counts[key] == 1}


def _is_namesake(theirs: Path, ours: Path) -> bool:
    """Whether both files are here under one name, with different content."""
    try:
        is_elsewhere = theirs.name == ours.name and not theirs.samefile(ours)
        return is_elsewhere and not filecmp.cmp(theirs, ours, shallow=False)
    except (OSError, ValueError):  # such as a file that is not on this machine
        return False


def match_paths(cells: Sequence[str], folder: Path, paths: Sequence[str]) -> dict[int, int]:
    """For each of `paths` that a cell names, that cell's index. `folder` is the table's own.

    A cell names the file whose path ends as it does, with or without the file's type. The longest
    ending wins, and one that fits several cells or several files matches none.
    """
    theirs, ours = list(map(_parts, cells)), list(map(_parts, paths))
    spellings = [(theirs, ours), (list(map(_without_type, theirs)), list(map(_without_type, ours)))]
    cell_of: dict[int, int] = {}
    taken: set[int] = set()
    for depth in range(max(map(len, theirs)), 0, -1):
        for their_parts, our_parts in spellings:
            files = _unique([parts[-depth:] for parts in our_parts])
            for ending, cell in _unique([parts[-depth:] for parts in their_parts]).items():
                if ending in files and files[ending] not in cell_of and cell not in taken:
                    cell_of[files[ending]] = cell
                    taken.add(cell)
    return {
        file: cell
        for file, cell in cell_of.items()
        if not _is_namesake(folder / cells[cell], Path(paths[file]))
    }
