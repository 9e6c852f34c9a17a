"""A split that is kept in text files with one image a line, such as NIH's test_list.txt."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from cxr_jax.data.examples import LeftOut
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.parts import latest, part_names
from cxr_jax.data.sources.tables import read_text
from cxr_jax.data.sources.walking import path_endings


def _entries(list_file: Path) -> Iterator[str]:
    """The images that a list names. A line may go on with a label, after a space or a comma."""
    for line in read_text(list_file).splitlines():
        entry = line.strip().replace("\\", "/").removeprefix("./")
        if entry:
            yield entry
            yield entry.replace(",", " ").partition(" ")[0].partition("\t")[0]


def with_listed_parts(listing: Listing, folders: Iterable[Path]) -> Listing:
    """Gives the examples the parts that lists in `folders` give them, if any list sets some aside."""
    text_files = sorted({path for folder in folders for path in folder.glob("[!.]*.txt")})
    names = part_names(path.stem for path in text_files)
    lists = [path for path in text_files if path.stem in names and not names[path.stem].rest]
    part_of_entry: dict[str, str] = {}
    for path in lists:
        for entry in _entries(path):
            part_of_entry[entry] = latest([names[path.stem].part, part_of_entry.get(entry, "")])
    if not part_of_entry:
        return listing

    parts = [
        latest(part_of_entry.get(ending, "") for ending in path_endings(example.path))
        for example in listing.examples
    ]
    if latest(parts) in ("", "train"):
        return listing

    unlisted_part = "" if "train" in parts else "train"
    examples = []
    left_out = []
    for example, part in zip(listing.examples, parts, strict=True):
        if part or unlisted_part:
            examples.append(dataclasses.replace(example, part=part or unlisted_part))
        else:
            left_out.append(LeftOut(example.path, "in no list of the split", example.where))
    sentence = (
        f"The parts come from {' and '.join(path.name for path in lists)}; "
        f"{flag('columns.split')} ignores them."
    )
    return listing.revised(examples, left_out, [sentence])
