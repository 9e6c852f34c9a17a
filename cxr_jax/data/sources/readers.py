"""What a SOURCE means, and which reader lists it."""

import collections
import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path

from cxr_jax.data.sources.archives import unpacked
from cxr_jax.data.sources.folders import read_folder
from cxr_jax.data.sources.listing import SYNTHETIC, Listing
from cxr_jax.data.sources.manifest import manifest_paths, read_manifest
from cxr_jax.data.sources.masks import pair_masks
from cxr_jax.data.sources.named import NAMES, read_named_set
from cxr_jax.data.sources.options import DEFAULT_OPTIONS, SourceOptions
from cxr_jax.data.sources.published import published_tables
from cxr_jax.data.sources.walking import TABLE_SUFFIXES, walk
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute


@dataclasses.dataclass(frozen=True)
class Reader:
    """One kind of source."""

    accepts: Callable[[Path], object]
    read: Callable[[Path, SourceOptions], Listing]


def _read_published_tables(folder: Path, options: SourceOptions) -> Listing:
    listing = Listing([])
    for table, part in published_tables(folder).items():
        own = read_manifest(table, options)
        examples = [dataclasses.replace(e, part=part or e.part) for e in own.examples]
        sentence = f"{table.name} lists the {part} part." if part else f"{table.name} is read."
        news = [line for line in own.reading if line not in listing.reading]
        listing = listing.revised(listing.examples + examples, own.left_out, [sentence, *news])
    return listing


def _read_archive(archive: Path, options: SourceOptions) -> Listing:
    folder = unpacked(archive)
    wrappers = [path for path in folder.iterdir() if published_tables(path)]
    return _read_path(wrappers[0] if wrappers else folder, options)


# The first that accepts a path reads it.
READERS = (
    Reader(published_tables, _read_published_tables),
    Reader(Path.is_dir, read_folder),
    Reader(lambda path: path.suffix.lower() == ".zip", _read_archive),
    Reader(Path.exists, read_manifest),
)


def _read_path(path: Path, options: SourceOptions) -> Listing:
    if not path.exists():
        raise UserError(
            f"The data source {path} does not exist. Give a folder of class folders, a CSV "
            f"manifest, a zip archive, a prepared file, or one of {', '.join(NAMES)}."
        )
    reader = next(reader for reader in READERS if reader.accepts(path))
    return reader.read(path, options)


def canonical(source: str) -> str:
    """A name as it is, and a path made absolute so that it means the same from any folder."""
    return source if source in NAMES else str(absolute(source))


def _is_synthetic(listing: Listing) -> bool:
    sources = {example.metadata.get("source") for example in listing.examples}
    if len(sources) > 1 or None in sources:
        return False
    from cxr_jax.data.sources import phantom  # it brings NumPy and Pillow

    return sources == {phantom.SOURCE}


def list_source(source: str, options: SourceOptions = DEFAULT_OPTIONS) -> Listing:
    """A source's examples, what it leaves out, and how it was read. No image is decoded."""
    if source in NAMES:
        listing = read_named_set(source, options)
    else:
        listing = _read_path(absolute(source), options)
    if not listing.examples:
        reasons = collections.Counter(entry.reason for entry in listing.left_out)
        counts = ", ".join(f"{reason} ({count})" for reason, count in reasons.items())
        raise UserError(f"All of {source} is left out: {counts}. {' '.join(listing.reading)}")
    return dataclasses.replace(listing, origin=SYNTHETIC) if _is_synthetic(listing) else listing


def expand_paths(paths: Iterable[PathLike], options: SourceOptions = DEFAULT_OPTIONS) -> list[str]:
    """The images that files, folders and manifests stand for. Labels are not needed."""
    images: list[str] = []
    for path in map(absolute, paths):
        if path.is_dir():
            radiographs = pair_masks(walk(path).images).radiographs
            if not radiographs:
                raise UserError(f"{path} holds no images.")
            images += [image.path for image in radiographs]
        elif path.suffix.lower() in TABLE_SUFFIXES and path.exists():
            images += manifest_paths(path, options)
        else:
            images.append(str(path))
    return images
