"""Opening a SOURCE at one image size, decoding its files only the first time."""

import hashlib
import importlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from cxr_jax.data.decode.images import in_parallel
from cxr_jax.data.packed import PackedFile, is_packed, write_packed
from cxr_jax.data.prepared import PreparedSet, keep_good
from cxr_jax.data.records import DECODER_VERSION
from cxr_jax.data.sources.listing import NAMES, Listing, canonical, list_source, local_copy
from cxr_jax.data.sources.manifest import DEFAULT_COLUMNS
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute, build_once, cache_folder, write_text

log = logging.getLogger(__name__)


def _hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _file_state(path: str) -> object:
    try:
        state = Path(path).stat()
    except OSError as error:
        return path, error.errno
    return path, state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino


def _file_hash(path: str) -> object:
    try:
        with Path(path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()
    except OSError as error:
        return error.errno


def _content_key(paths: Sequence[str]) -> str:
    """A hash of every file's bytes. It is remembered for as long as no file is touched."""
    memo = cache_folder("hashes") / _hash([_file_state(path) for path in paths])
    if not (memo.exists() and memo.stat().st_size):
        write_text(memo, _hash(list(in_parallel(_file_hash, paths))))
    return memo.read_text()


def packed_file(source: str) -> PackedFile | None:
    path = local_copy(source) if source in NAMES else Path(canonical(source))
    return PackedFile(path) if path and is_packed(path) else None


def open_source(
    source: str,
    size: int | None,
    columns: Mapping[str, str] = DEFAULT_COLUMNS,
    *,
    skip_bad: bool = False,
    tfds: bool = True,
) -> PreparedSet:
    """With no `size`, a prepared file keeps its own and other sources get a small one.

    Work that reads each image once passes `tfds=False`, and saves importing TensorFlow.
    """
    if packed := packed_file(source):
        if size not in (None, packed.image_size):
            raise UserError(
                f"{packed.path} holds images of {packed.image_size} px, but {size} px are needed. "
                f"Prepare it again with --image-size {size}."
            )
        return packed.open()
    return open_listing(
        canonical(source), list_source(source, columns), size or 128, skip_bad=skip_bad, tfds=tfds
    )


def _has_tensorflow() -> bool:
    try:
        importlib.import_module("cxr_jax.data.tfds_store")
    except ImportError as error:
        log.info("TensorFlow is unavailable (%s), so images are cached as a prepared file.", error)
        return False
    return True


def open_listing(
    name: str, listing: Listing, size: int, *, skip_bad: bool = False, tfds: bool = False
) -> PreparedSet:
    paths = [e.path for e in listing.examples]
    key = _hash((_content_key(paths), size, DECODER_VERSION))
    if not (tfds and _has_tensorflow()):
        path = cache_folder("prepared") / f"{_hash((key, name, listing, skip_bad))}.cxr"
        return PackedFile(
            build_once(path, lambda new: write_packed(new, name, listing, size, skip_bad))
        ).open()

    from cxr_jax.data.tfds_store import TfdsStore, write_store

    store = TfdsStore(
        build_once(cache_folder("prepared") / key, lambda new: write_store(new, paths, size)), size
    )
    examples, facts, skipped = keep_good(listing.examples, store.outcomes, skip_bad)
    return PreparedSet(name, listing.origin, examples, facts, store.thumbnails, skipped, store)


def prepare(
    source: str,
    out: PathLike,
    size: int,
    columns: Mapping[str, str] = DEFAULT_COLUMNS,
    *,
    skip_bad: bool = False,
) -> PreparedSet:
    """Writes the prepared file `out`. It replaces only another prepared file."""
    path = absolute(out)
    if packed_file(source):
        raise UserError(f"{source} is already a prepared file. Prepare from the original images.")
    if path.exists():
        try:
            PackedFile(path)
        except (UserError, OSError):
            raise UserError(
                f"{path} exists and is not a prepared file. Choose another --out."
            ) from None
    write_packed(path, canonical(source), list_source(source, columns), size, skip_bad)
    return PackedFile(path).open()
