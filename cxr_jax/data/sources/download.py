"""Fetching public files and unpacking archives, without trusting either."""

import hashlib
import http.client
import shutil
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from cxr_jax.errors import Unavailable
from cxr_jax.files import build_once, cache_folder

MAX_BYTES = 20 << 30  # of a download, and of an archive's contents
_TIMEOUT_SECONDS = 60


def _cache_entry(url: str, suffix: str) -> Path:
    return cache_folder("downloads") / (hashlib.sha256(url.encode()).hexdigest()[:16] + suffix)


def _save(url: str, target: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        target.open("wb") as file,
    ):
        expected = int(response.headers.get("Content-Length", 0))
        with tqdm(
            desc=f"Downloading {url}"[:60], total=expected or None, unit="B", unit_scale=True
        ) as bar:
            while chunk := response.read(1 << 20):
                bar.update(file.write(chunk))
                if max(expected, file.tell()) > MAX_BYTES:
                    raise Unavailable(f"{url} is past the limit of {MAX_BYTES >> 30} GiB.")
        if file.tell() < expected:
            raise ConnectionError(f"it ended after {file.tell()} of {expected} bytes")


def _download(url: str, target: Path) -> None:
    try:
        _save(url, target)
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"Cannot download {url}: {error}.") from error


def fetch_file(url: str) -> Path:
    return build_once(_cache_entry(url, ".file"), lambda target: _download(url, target))


def unpack(archive_path: Path, folder: Path, wanted: Callable[[PurePosixPath], bool]) -> None:
    """Extracts the wanted files, dropping the one folder that the archive wraps them in."""
    with zipfile.ZipFile(archive_path) as archive:
        members = [(m, PurePosixPath(m.filename.replace("\\", "/"))) for m in archive.infolist()]
        # zipfile never returns more of a member than its declared size.
        if sum(member.file_size for member, _ in members) > MAX_BYTES:
            raise Unavailable(f"The archive swells past the limit of {MAX_BYTES >> 30} GiB.")
        for member, path in members:
            if path.is_absolute() or ".." in path.parts:
                raise Unavailable(f"The archive's entry {member.filename!r} escapes its folder.")
        folder.mkdir()
        for member, path in members:
            inner = PurePosixPath(*path.parts[1:])
            if not member.is_dir() and path.parts[0] != "__MACOSX" and wanted(inner):
                (folder / inner).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, (folder / inner).open("wb") as target:
                    shutil.copyfileobj(source, target)


def fetch_archive(url: str, inner_folder: str) -> Path:
    """One folder of a zip archive, downloaded and unpacked once."""

    def build(folder: Path) -> None:
        archive = fetch_file(url)
        try:
            unpack(archive, folder, lambda path: path.is_relative_to(inner_folder))
        except zipfile.BadZipFile as error:
            raise Unavailable(f"{url} is not a sound zip archive: {error}.") from error
        finally:
            archive.unlink()
        if not (folder / inner_folder).is_dir():
            raise Unavailable(f"{url} has no folder {inner_folder!r}.")

    return build_once(_cache_entry(url, ""), build) / inner_folder
