"""The folders of public sets whose labels are in tables: NIH ChestX-ray14, CheXpert and RSNA."""

import dataclasses
from pathlib import Path

from cxr_jax.data.examples import LeftOut, label_key
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.manifest import read_manifest
from cxr_jax.data.sources.walking import walk
from cxr_jax.data.sources.words import commonest_spellings
from cxr_jax.settings import SourceOptions

# A pattern for each set's images, and its tables with the part that each holds.
_SETS = (
    ("images*", {"Data_Entry_2017_v2020.csv": ""}),
    ("images*", {"Data_Entry_2017.csv": ""}),
    ("stage_2_train_images", {"stage_2_train_labels.csv": ""}),  # its test images have no labels
    ("train/patient[0-9]*", {"train.csv": "train", "valid.csv": "validation"}),
)


def published_tables(root: Path) -> dict[Path, str]:
    """The tables of a public set in `root` or in its only folder, each with its part."""
    inner = [path for path in root.glob("[!._]*") if path.is_dir()]
    folders = [root, *inner] if len(inner) == 1 else [root]
    for folder in folders:
        for pattern, tables in _SETS:
            if any(folder.glob(pattern)) and all((folder / name).is_file() for name in tables):
                return {folder / name: part for name, part in tables.items()}
    return {}


def _other_files(root: Path, listing: Listing, tables: dict[Path, str]) -> list[LeftOut]:
    """The files of the folder that no row stands for."""
    contents = walk(root)
    unlisted = [LeftOut(image.path, "in no row of the table") for image in contents.images]
    known = {example.path for example in listing.examples}
    known |= {entry.path for entry in listing.left_out} | set(map(str, tables))
    return [entry for entry in unlisted + contents.left_out if entry.path not in known]


def read_published_folder(root: Path, options: SourceOptions) -> Listing:
    """Lists a public set by its tables, and accounts for every other file of its folder."""
    tables = published_tables(root)
    listing = Listing([])
    for table, part in tables.items():
        own = read_manifest(table, options)
        examples = [dataclasses.replace(e, part=part or e.part) for e in own.examples]
        sentence = f"{table.name} lists the {part} part." if part else f"{table.name} is read."
        news = [line for line in own.reading if line not in listing.reading]
        listing = listing.revised(listing.examples + examples, own.left_out, [sentence, *news])
        listing = dataclasses.replace(
            listing, lists_findings=own.lists_findings, picked_finding=own.picked_finding
        )
    spellings = commonest_spellings((example.label for example in listing.examples), label_key)
    examples = [dataclasses.replace(e, label=spellings[e.label]) for e in listing.examples]
    return listing.revised(examples, _other_files(root, listing, tables))
