"""A split that is kept in a file for each part, such as NIH's test_list.txt."""

import dataclasses
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from cxr_jax.data.examples import LeftOut
from cxr_jax.data.sources.columns import find_column, read_manifest_table
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.parts import latest, part_names
from cxr_jax.data.sources.tables import read_text
from cxr_jax.data.sources.walking import path_endings
from cxr_jax.settings import Columns


def _entries(list_file: Path, columns: Columns) -> Iterator[str]:
    """The images that a list names. A line of a text file may go on with a label."""
    if list_file.suffix == ".txt":
        lines = [line.strip() for line in read_text(list_file).splitlines()]
        cells = lines + [re.split(r"[,;\s]", line)[0] for line in lines]
    else:
        table = read_manifest_table(list_file, columns)
        cells = table.cells(find_column(table, "path", columns.path))
    return (cell.replace("\\", "/").removeprefix("./") for cell in cells if cell)


def with_listed_parts(listing: Listing, files: Collection[Path], columns: Columns) -> Listing:
    """Takes the parts from those `files` that are named after one, if they set images aside."""
    names = part_names(path.stem for path in files)
    lists = [path for path in sorted(files) if path.stem in names and not names[path.stem].rest]
    part_of_entry: dict[str, str] = {}
    for path in lists:
        for entry in _entries(path, columns):
            part_of_entry[entry] = latest([names[path.stem].part, part_of_entry.get(entry, "")])
    if not part_of_entry:
        return listing

    parts = [
        latest(part_of_entry.get(ending, "") for ending in path_endings(example.path))
        for example in listing.examples
    ]
    list_names = " and ".join(path.name for path in lists)
    if latest(parts) in ("", "train"):
        sentence = f"None of these images is set aside by {list_names}."
        return listing.revised(listing.examples, reading=[sentence])

    unlisted_part = "" if "train" in parts else "train"
    examples = []
    left_out = []
    for example, part in zip(listing.examples, parts, strict=True):
        if part or unlisted_part:
            examples.append(dataclasses.replace(example, part=part or unlisted_part))
        else:
            left_out.append(LeftOut(example.path, "in no list of the split", example.where))
    sentence = f"The parts come from {list_names}; {flag('columns.split')} ignores them."
    return listing.revised(examples, left_out, [sentence])
