"""Public files, from the cache, from a copy fetched by hand, or else from their hosts."""

import dataclasses
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from cxr_jax.data.sources.archives import WrongContent, unpack
from cxr_jax.data.sources.cached import whole_folder
from cxr_jax.data.sources.download import download
from cxr_jax.errors import Unavailable
from cxr_jax.files import absolute, cache_folder


@dataclasses.dataclass(frozen=True)
class Remote:
    """A public file."""

    url: str
    file_name: str  # of a copy that is fetched by hand
    folder: str = ""  # for an archive, the one folder that is wanted, below its wrapper

    def place(self, member: PurePosixPath) -> PurePosixPath | None:
        """Where a member of the archive is unpacked to, if it is wanted."""
        inner = PurePosixPath(*member.parts[1:])
        is_wanted = member.parts[0] != "__MACOSX" and inner.is_relative_to(self.folder)
        return inner if is_wanted else None


def _fetched_by_hand(remote: Remote, root: str) -> Path | None:
    folders = filter(None, (root, os.environ.get("CXR_JAX_DATA")))
    candidates = (absolute(folder) / remote.file_name for folder in folders)
    return next((path for path in candidates if path.is_file()), None)


def fetch(remote: Remote, root: str, check: Callable[[Path], object]) -> Path:
    """The cached file, or the cached folder of an archive.

    Nothing is cached until `check` has seen it and has not raised WrongContent.
    """
    entry = cache_folder("downloads") / hashlib.sha256(remote.url.encode()).hexdigest()[:16]
    downloaded = entry.with_suffix(".download")
    inner = remote.folder or remote.file_name

    def fill(folder: Path, file: Path) -> None:
        if remote.folder:
            unpack(file, folder, remote.place)
        else:
            folder.mkdir()
            shutil.copyfile(file, folder / inner)
        if not (folder / inner).exists():
            raise WrongContent(f"it has no folder {inner!r}")
        check(folder / inner)

    def build(folder: Path) -> None:
        by_hand = _fetched_by_hand(remote, root)
        if not by_hand:
            download(remote.url, downloaded)
        try:
            fill(folder, by_hand or downloaded)
        except WrongContent as error:
            downloaded.unlink(missing_ok=True)
            raise Unavailable(f"Cannot use {by_hand or remote.url}: {error}.") from error
        downloaded.unlink(missing_ok=True)

    try:
        return whole_folder(entry, build) / inner
    except Unavailable as error:
        raise Unavailable(
            f"{error} You can fetch {remote.url} by hand, and save it as {remote.file_name} in the "
            "folder that CXR_JAX_DATA or --config.data.root=FOLDER names."
        ) from error
