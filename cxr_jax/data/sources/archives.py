"""Zip archives, which are unpacked into the cache without being trusted."""

import hashlib
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from cxr_jax.data.sources import download
from cxr_jax.data.sources.cached import whole_folder
from cxr_jax.errors import Unavailable
from cxr_jax.files import cache_folder

# Gives a member's place in the unpacked folder, or None if it is not wanted.
Placing = Callable[[PurePosixPath], PurePosixPath | None]


class WrongContent(Unavailable):
    """A file that is damaged, or is not the one expected, so that keeping it is of no use."""


def _extract(archive: zipfile.ZipFile, folder: Path, place: Placing) -> None:
    members = {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
    # zipfile never returns more of a member than its declared size.
    if sum(member.file_size for member in members.values()) > download.MAX_BYTES:
        raise WrongContent(f"it swells past the limit of {download.MAX_BYTES >> 30} GiB")
    for path, member in members.items():
        if not (folder / path).is_relative_to(folder) or ".." in path.parts:
            raise WrongContent(f"its entry {member.filename!r} escapes its folder")
    folder.mkdir()
    for path, member in members.items():
        if not member.is_dir() and (inner := place(path)):
            (folder / inner).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (folder / inner).open("wb") as target:
                shutil.copyfileobj(source, target)


def unpack(archive_path: Path, folder: Path, place: Placing = PurePosixPath) -> None:
    """Extracts members into a new folder. Each is checked against its checksum on the way."""
    try:
        with zipfile.ZipFile(archive_path) as archive:
            _extract(archive, folder, place)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise WrongContent(f"it is not a sound zip archive ({error})") from error
    except OSError as error:
        raise Unavailable(
            f"Cannot unpack {archive_path} into {folder.parent}: {error.strerror}. Make room "
            "there, or set CXR_JAX_CACHE to another folder. The archive is kept."
        ) from error


def unpacked(archive_path: Path) -> Path:
    """The folder in the cache that holds a user's archive. It is unpacked once."""
    status = archive_path.stat()
    identity = ascii((str(archive_path), status.st_size, status.st_mtime_ns))
    folder = cache_folder("archives") / hashlib.sha256(identity.encode()).hexdigest()[:16]
    try:
        return whole_folder(folder, lambda scratch: unpack(archive_path, scratch))
    except WrongContent as error:
        raise Unavailable(f"Cannot use {archive_path}: {error}. Fetch it again.") from error
