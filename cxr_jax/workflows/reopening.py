"""Opening a run's own images again, from its stored split, wherever they have moved with it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import MASK_COLUMNS, Example
from cxr_jax.data.loading import decode_listing, prepared_file
from cxr_jax.data.sources import NAMES, Listing
from cxr_jax.errors import UserError, bullet_list
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.record import READER_VERSION
from cxr_jax.runs.stored_split import StoredImage

_REMEDY = "Put them back, or evaluate with --data SOURCE."
_SAME_THUMBNAIL = 2  # grey levels, on average


def relocated(old: str, run: Path) -> str:
    """Where a path is now, if a folder that held both it and the run was moved or renamed."""
    if not Path(old).is_absolute() or Path(old).exists():
        return old
    names = Path(old).parts[1:]
    candidates = (
        anchor.joinpath(*names[start:])
        for anchor in (*run.parents, run)
        for start in range(len(names))
    )
    return str(next((path for path in candidates if path.exists()), old))


@dataclasses.dataclass(frozen=True)
class Move:
    """A source's place when the run began, and now."""

    then: str
    now: str

    def of_path(self, path: str) -> str:
        if self.then == self.now or self.then in NAMES:
            return path
        then, now = Path(self.then), Path(self.now)
        # What moved is the source itself or one of the folders above it.
        for old, new in zip([then, *then.parents], [now, *now.parents], strict=False):
            if Path(path).is_relative_to(old):
                moved = new / Path(path).relative_to(old)
                return str(moved) if moved.exists() else path
        return path

    def of_example(self, example: Example) -> Example:
        masks = {
            name: self.of_path(path)
            for name, path in example.metadata.items()
            if name in MASK_COLUMNS and path
        }
        metadata = {**example.metadata, **masks}
        return dataclasses.replace(example, path=self.of_path(example.path), metadata=metadata)


def open_stored(
    images: Sequence[StoredImage], move: Move, origin: str, preprocessing: Preprocessing
) -> Dataset:
    """One row for each stored image, under its stored label whatever the source says now."""
    examples = [image.example for image in images]
    file = prepared_file(move.now)
    if file and file.preprocessing.view_settings == preprocessing.view_settings:
        data = file.open()
        row_of = {picture: row for row, picture in enumerate(data.pictures)}
        if all(image.picture in row_of for image in images):
            rows = [row_of[image.picture] for image in images]
            return dataclasses.replace(data.select(rows), examples=examples)
    listing = Listing([move.of_example(example) for example in examples], origin)
    data, _ = decode_listing(move.now, listing, preprocessing)
    if data.left_out:
        problems = bullet_list(item.detail for item in data.left_out)
        raise UserError(f"Images of this run are gone or damaged:{problems}\n{_REMEDY}")
    return data


def changed_files(run: RunFolder, rows: Sequence[int], data: Dataset) -> list[str]:
    """Those of `data` that are not the pictures at these rows of the run's split."""
    images = run.split().images
    differing = [
        (row, place)
        for place, row in enumerate(rows)
        if images[row].picture != data.pictures[place]
    ]
    if differing and run.record().reader_version != READER_VERSION:
        # Today's decoder reads some files otherwise, so the hash alone proves no change.
        thumbnails = run.thumbnails()
        begun = run.file("thumbnails.npy").stat().st_mtime

        def is_same_file(row: int, place: int) -> bool:
            distance = np.abs(thumbnails[row].astype(int) - data.thumbnails[place]).mean()
            state = Path(data.examples[place].path).stat()
            return distance <= _SAME_THUMBNAIL or max(state.st_mtime, state.st_ctime) < begun

        differing = [pair for pair in differing if not is_same_file(*pair)]
    return [data.examples[place].path for _, place in differing]


def open_part(run: RunFolder, part: str) -> Dataset:
    """One part of a run, in the order of its split. The pictures must be unchanged."""
    record, source = run.record(), run.settings().data.source
    images = run.split().images
    rows = [row for row, image in enumerate(images) if image.part == part]
    move = Move(source, relocated(source, run.path))
    wanted = [images[row] for row in rows]
    data = open_stored(wanted, move, record.data.origin, record.model.preprocessing)
    if changed := changed_files(run, rows, data):
        raise UserError(
            f"These {part} images have changed since training:{bullet_list(changed)}\n{_REMEDY}"
        )
    return data
