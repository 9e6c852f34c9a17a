"""The cache of whatever can be computed again: pixels, features, ported weights and compiled code.

An entry is one file, named by a hash of all that its content depends on, and opens with a
checksum. So processes share the cache without locks, and a missing or damaged entry is just a miss.
"""

import contextlib
import functools
import hashlib
import io
import json
import logging
import math
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.files import cache_folder, cache_root, replacing

log = logging.getLogger(__name__)

ENTRIES = "entries"
_DEFAULT_GIGABYTES = 20
_CHECKSUM_BYTES = 4
_TRIM_EVERY = 0.05  # of the limit, written

_trimming = threading.Lock()
_written_since_trim = 0


class Usage(NamedTuple):
    entries: int = 0
    bytes: int = 0


def limit() -> int:
    """The most bytes that the entries may take."""
    setting = os.environ.get("CXR_JAX_CACHE_GB") or _DEFAULT_GIGABYTES
    with contextlib.suppress(ValueError):
        if 0 <= float(setting) < math.inf:
            return int(float(setting) * 1e9)
    raise UserError(f"CXR_JAX_CACHE_GB must be a number of gigabytes, not {setting!r}.")


def make_key(*parts: object) -> str:
    """The key of an entry whose content depends on these plain values alone."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _path(kind: str, key: str) -> Path:
    return cache_root().joinpath(ENTRIES, kind, key[:2], key)


def _checksum(key: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)


def read(kind: str, key: str) -> bytes | None:
    """An entry's content, unless it is missing or damaged."""
    path = _path(kind, key)
    try:
        with path.open("rb", buffering=0) as stream:
            checksum = stream.read(_CHECKSUM_BYTES)
            content = stream.readall()
        os.utime(path)  # marks it as recently used
    except OSError:
        return None
    return content if checksum == _checksum(key, content) else None


@functools.cache
def _warn_once(cause: str | None) -> None:
    log.warning("Cannot write to the cache in %s (%s), so work may repeat.", cache_root(), cause)


def write(kind: str, key: str, content: bytes) -> None:
    global _written_since_trim
    path = _path(kind, key)
    try:
        if not path.parent.is_dir():
            cache_folder(ENTRIES)  # makes it private
        with replacing(path) as scratch, scratch.open("wb") as stream:
            stream.write(_checksum(key, content))
            stream.write(content)
    except OSError as error:
        _warn_once(error.strerror)
    _written_since_trim += len(content)
    if _written_since_trim > _TRIM_EVERY * limit():
        trim()


def read_array(kind: str, key: str) -> np.ndarray | None:
    content = read(kind, key)
    return None if content is None else np.load(io.BytesIO(content))


def write_array(kind: str, key: str, array: np.ndarray) -> None:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    write(kind, key, buffer.getvalue())


def remember(kind: str, key: str, compute: Callable[[], bytes]) -> bytes:
    """An entry's content, computed and stored if need be. A failure is never stored."""
    content = read(kind, key)
    if content is None:
        content = compute()
        write(kind, key, content)
        trim()
    return content


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for parent, _, names in folder.walk():
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # another process has just dropped it
                yield parent / name, (parent / name).lstat()


def trim() -> None:
    """Drops the least recently used entries until the rest fit. Call it after a run of writes."""
    global _written_since_trim
    with _trimming:
        if not _written_since_trim:
            return
        _written_since_trim = 0
        entries = [
            (state.st_mtime_ns, state.st_size, str(path))
            for path, state in _files(cache_root() / ENTRIES)
        ]
        excess = sum(size for _, size, _ in entries) - limit()
        for _, size, path in sorted(entries):
            if excess <= 0:
                break
            with contextlib.suppress(OSError):
                Path(path).unlink()
            excess -= size


def folder_usage(folder: Path) -> Usage:
    sizes = [state.st_size for _, state in _files(folder)]
    return Usage(len(sizes), sum(sizes))


def usage() -> dict[str, Usage]:
    """What each kind of entry takes."""
    return {kind.name: folder_usage(kind) for kind in sorted(cache_root().glob(f"{ENTRIES}/*/"))}


def clear() -> None:
    """Drops every entry. Work that is under way computes what it needs again."""
    for path, _ in _files(cache_root() / ENTRIES):
        path.unlink(missing_ok=True)
