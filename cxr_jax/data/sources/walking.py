"""Every file below a folder, as an image or as something that is passed over."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from cxr_jax.data.examples import LeftOut
from cxr_jax.errors import UserError
from cxr_jax.outputs import written_by_us

# The last few cannot be read, but must be named as bad files rather than passed over.
RASTER_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp"),
    *(".gif", ".heic", ".avif", ".jp2", ".pgm"),
)
IMAGE_SUFFIXES = (*RASTER_SUFFIXES, ".dcm", ".dicom")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
_SYSTEM_NAMES = ("__macosx", "dicomdir", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin")


@dataclasses.dataclass(frozen=True, slots=True)
class ImageFile:
    """An image, and where it lies below the folder that was walked."""

    path: str
    folders: tuple[str, ...]
    name: str

    @property
    def stem(self) -> str:
        return without_suffix(self.name)


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a folder holds. A folder that is passed over stands for all that is in it."""

    images: list[ImageFile]
    left_out: list[LeftOut]


def without_suffix(name: str) -> str:
    """The name without an image's suffix. The dots of a DICOM UID start no suffix."""
    return name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name


def path_endings(path: str) -> Iterator[str]:
    """The ways in which a list may name a file: a/b.png by b.png, b, a/b.png or a/b."""
    names = path.replace(os.sep, "/").split("/")
    for start in reversed(range(len(names))):
        ending = "/".join(names[start:])
        yield ending
        yield without_suffix(ending)


def _is_image(entry: os.DirEntry[str]) -> bool:
    if entry.name.lower().endswith(IMAGE_SUFFIXES):
        return True
    if not entry.is_file():
        return False
    from cxr_jax.data.decode.images import looks_like_dicom  # it brings NumPy and Pillow

    with Path(entry.path).open("rb") as stream:
        start = stream.read(132)
    is_bmp = start.startswith(b"BM") and start[6:10] == bytes(4)
    is_webp = start.startswith(b"RIFF") and start[8:12] == b"WEBP"
    return start.startswith(_SIGNATURES) or is_bmp or is_webp or looks_like_dicom(start)


def _reason_to_pass_over(entry: os.DirEntry[str], above: tuple[Path, ...]) -> str:
    if entry.name.startswith(".") or entry.name.casefold() in _SYSTEM_NAMES:
        return "hidden or system file"
    if entry.is_symlink() and entry.is_dir() and Path(entry.path).resolve() in above:
        return "link to a folder above"
    if not entry.is_dir() and not _is_image(entry):
        return "not an image"
    if written_by_us(Path(entry.path)):
        return "written by cxr-jax"
    return ""


def walk(root: Path, *, strict: bool = True) -> Contents:
    """Lists a folder by name, files before folders, following links but not their loops.

    What cannot be read is an error, unless `strict` is off, as it is in a search.
    """
    contents = Contents([], [])

    def visit(folder: Path, real: Path, names: tuple[str, ...], above: tuple[Path, ...]) -> None:
        above = (*above, real)
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: (entry.is_dir(), entry.name))
        for entry in entries:
            try:
                if reason := _reason_to_pass_over(entry, above):
                    contents.left_out.append(LeftOut(entry.path, reason))
                elif entry.is_dir():
                    inner = Path(entry.path)
                    inner_real = inner.resolve() if entry.is_symlink() else real / entry.name
                    visit(inner, inner_real, (*names, entry.name), above)
                else:
                    contents.images.append(ImageFile(entry.path, names, entry.name))
            except OSError:
                if strict:
                    raise

    try:
        visit(root, root.resolve(), (), ())
    except OSError as error:
        raise UserError(
            f"Cannot read {error.filename}: {error.strerror}. Make it readable, or move it away."
        ) from error
    return contents


def image_files(folder: Path) -> list[Path]:
    """Every image below a folder."""
    return [Path(image.path) for image in walk(folder).images]
