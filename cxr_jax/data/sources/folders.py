"""Folders of images: one for each class, alone or inside ready-made train and test folders."""

import logging
import os
from pathlib import Path

from cxr_jax.data.decode.images import looks_like_dicom
from cxr_jax.data.examples import Example, part_named, unify_labels
from cxr_jax.errors import UserError

log = logging.getLogger(__name__)

# The last few cannot be read, but must be named as bad files rather than passed over.
_IMAGE_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".dcm", ".dicom")
) | {".gif", ".heic", ".avif", ".jp2", ".pgm"}
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"BM", b"RIFF")
_CLUTTER = ("__macosx", "dicomdir", "thumbs.db", "desktop.ini", "@eadir")


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name.casefold() not in _CLUTTER


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(132)
    return start.startswith(_SIGNATURES) or looks_like_dicom(start)


def _entries(folder: Path) -> tuple[list[Path], list[Path]]:
    """The visible folders and the other visible entries, sorted."""
    with os.scandir(folder) as scan:
        entries = sorted((entry.name, entry.is_dir()) for entry in scan if _is_visible(entry.name))
    return (
        [folder / name for name, is_folder in entries if is_folder],
        [folder / name for name, is_folder in entries if not is_folder],
    )


def image_files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """Every image below `folder`, following links but not their loops."""
    if folder.resolve() in above:
        return []
    folders, files = _entries(folder)
    images = [path for path in files if _is_image(path)]
    if len(images) < len(files):
        log.info(
            "Passing over %d files in %s that are not images.", len(files) - len(images), folder
        )
    return images + [
        path for inner in folders for path in image_files(inner, (*above, folder.resolve()))
    ]


def _class_examples(root: Path, part: str) -> list[Example]:
    folders, files = _entries(root)
    if loose := [path for path in files if _is_image(path)]:
        raise UserError(
            f"{loose[0]} lies outside any class folder. Put each image in a folder named after "
            "its class, or list the images in a CSV manifest."
        )
    examples = []
    for folder in folders:
        inner = _entries(folder)[0]
        # In the layout class/train, class/test, the user's split must not be shuffled away.
        if not part and inner and all(part_named(path.name) for path in inner):
            images = [
                (path, part_named(sub.name) or "") for sub in inner for path in image_files(sub)
            ]
        else:
            images = [(path, part) for path in image_files(folder)]
        if not images:
            log.warning("%s holds no images, so it is not a class.", folder)
        examples += [
            Example(str(path), " ".join(folder.name.split()), part=own) for path, own in images
        ]
    return examples


def read_class_folders(root: Path) -> list[Example]:
    folders, files = _entries(root)
    parts = {folder: part for folder in folders if (part := part_named(folder.name))}
    if parts:
        for other in folders:
            if other not in parts and image_files(other):
                log.warning("Ignoring %s, which is not a train, validation or test folder.", other)
        examples = [e for folder, part in parts.items() for e in _class_examples(folder, part)]
    elif len(folders) == 1 and _is_wrapper(folders[0]) and not any(map(_is_image, files)):
        return read_class_folders(folders[0])
    else:
        examples = _class_examples(root, "")
    if not examples:
        raise UserError(f"{root} holds no images. It needs one folder of images for each class.")
    return unify_labels(examples)


def _is_wrapper(folder: Path) -> bool:
    """Whether this is the extra level that unpacking an archive leaves above train and test."""
    return any(part_named(inner.name) for inner in _entries(folder)[0])
