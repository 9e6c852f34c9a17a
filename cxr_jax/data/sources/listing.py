"""What a SOURCE means: a name, a folder of class folders, a manifest or a prepared file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from cxr_jax.data.examples import Example
from cxr_jax.data.sources import named, phantom
from cxr_jax.data.sources.folders import image_files, read_class_folders
from cxr_jax.data.sources.manifest import DEFAULT_COLUMNS, read_manifest
from cxr_jax.errors import UserError
from cxr_jax.files import absolute, build_once, cache_folder

NAMES = (*named.NAMED_SETS, "phantom")
SYNTHETIC = "synthetic images, not radiographs"


class Listing(NamedTuple):
    examples: list[Example]
    origin: str  # how the images relate to a published set


def canonical(source: str) -> str:
    """A name as it is, and a path made absolute so that it means the same from any folder."""
    return source if source in NAMES else str(absolute(source))


def _read_path(path: Path, columns: Mapping[str, str]) -> list[Example]:
    return read_class_folders(path) if path.is_dir() else read_manifest(path, columns)


def local_copy(name: str) -> Path | None:
    """A named set under $CXR_JAX_DATA: its manifest, its folder or its prepared file."""
    if not os.environ.get("CXR_JAX_DATA"):
        return None
    folder = absolute(os.environ["CXR_JAX_DATA"])
    if not folder.is_dir() and name != "phantom":
        raise UserError(f"CXR_JAX_DATA names {folder}, which is not a folder. Correct or unset it.")
    candidates = (folder / f"{name}{suffix}" for suffix in (".csv", "", ".cxr"))
    return next((path for path in candidates if path.exists()), None)


def _read_name(name: str, columns: Mapping[str, str]) -> Listing:
    if path := local_copy(name):
        examples = _read_path(path, columns)
        examples = [named.identify(e) for e in examples] if path.is_dir() else examples
        return Listing(examples, "a local copy, not checked against the published set")
    if name != "phantom":
        return Listing(*named.download_set(name))
    generated = build_once(cache_folder("phantom") / f"v{phantom.VERSION}", phantom.write_phantoms)
    return Listing(read_manifest(generated / "manifest.csv"), SYNTHETIC)


def list_source(source: str, columns: Mapping[str, str] = DEFAULT_COLUMNS) -> Listing:
    if source in NAMES:
        listing = _read_name(source, columns)
    elif (path := absolute(source)).exists():
        listing = Listing(_read_path(path, columns), "local files")
    else:
        raise UserError(
            f"The data source {path} does not exist. Give a folder of class folders, a CSV "
            f"manifest, a prepared file, or one of {', '.join(NAMES)}."
        )
    if all(e.metadata.get("source") == phantom.SOURCE for e in listing.examples):
        return listing._replace(origin=SYNTHETIC)
    return listing


def expand_paths(paths: Iterable[str], columns: Mapping[str, str] = DEFAULT_COLUMNS) -> list[str]:
    """The images that files, folders and manifests stand for. Labels are not needed."""
    images: list[str] = []
    for path in map(absolute, paths):
        if path.is_dir():
            if not (found := image_files(path)):
                raise UserError(f"{path} holds no images.")
            images += map(str, found)
        elif path.suffix.lower() in (".csv", ".tsv", ".txt") and path.exists():
            images += [e.path for e in read_manifest(path, columns, labelled=False)]
        else:
            images.append(str(path))
    return images
