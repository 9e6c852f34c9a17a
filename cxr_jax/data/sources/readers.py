"""What a SOURCE means, and which reader lists it."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path

from cxr_jax.data.examples import count_reasons, describe_reasons
from cxr_jax.data.sources.archives import unpacked
from cxr_jax.data.sources.folders import read_folder
from cxr_jax.data.sources.listing import SYNTHETIC, Listing
from cxr_jax.data.sources.manifest import manifest_paths, read_manifest
from cxr_jax.data.sources.named import NAMES, read_named_set
from cxr_jax.data.sources.options import DEFAULT_OPTIONS
from cxr_jax.data.sources.published_folders import published_tables, read_published_folder
from cxr_jax.data.sources.radiographs import images_named_by
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute
from cxr_jax.settings import SourceOptions


@dataclasses.dataclass(frozen=True)
class Reader:
    """One kind of source."""

    accepts: Callable[[Path], object]
    read: Callable[[Path, SourceOptions], Listing]


def _read_archive(archive: Path, options: SourceOptions) -> Listing:
    return _read_path(unpacked(archive), options)


# The first that accepts a path reads it.
READERS = (
    Reader(published_tables, read_published_folder),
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


def _read(source: str, options: SourceOptions) -> Listing:
    if source in NAMES:
        return read_named_set(source, options)
    return _read_path(absolute(source), options)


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
    listing = _read(source, options)
    if not listing.examples:
        counts = describe_reasons(count_reasons(listing.left_out))
        raise UserError(f"All of {source} is left out: {counts}. {' '.join(listing.reading)}")
    return dataclasses.replace(listing, origin=SYNTHETIC) if _is_synthetic(listing) else listing


def expand_paths(paths: Iterable[PathLike], options: SourceOptions = DEFAULT_OPTIONS) -> list[str]:
    """The images that files, folders and manifests stand for. Labels are not needed."""
    return images_named_by(paths, lambda manifest: manifest_paths(manifest, options))
