"""The user's own copies of named sets, under $CXR_JAX_DATA."""

import dataclasses
import os
from pathlib import Path

from cxr_jax.data.sources.folders import read_folder
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.manifest import read_manifest
from cxr_jax.data.sources.published import identify
from cxr_jax.errors import UserError
from cxr_jax.files import absolute
from cxr_jax.settings import SourceOptions

LOCAL_COPY = "a local copy, not checked against the published set"


def local_copy(name: str) -> Path | None:
    """A named set under $CXR_JAX_DATA: its manifest, its folder or its prepared file."""
    if not os.environ.get("CXR_JAX_DATA"):
        return None
    folder = absolute(os.environ["CXR_JAX_DATA"])
    if not folder.is_dir() and name != "phantom":
        raise UserError(f"CXR_JAX_DATA names {folder}, which is not a folder. Correct or unset it.")
    candidates = (folder / f"{name}{suffix}" for suffix in (".csv", "", ".cxr"))
    return next((path for path in candidates if path.exists()), None)


def read_local_copy(name: str, options: SourceOptions) -> Listing | None:
    """Lists the user's manifest or folder of a named set, if there is one."""
    path = local_copy(name)
    if not path or path.suffix == ".cxr":
        return None
    if path.is_dir():
        listing = read_folder(path, options)
        examples = [identify(example) for example in listing.examples]
    else:
        listing = read_manifest(path, options)
        examples = listing.examples
    return dataclasses.replace(listing, examples=examples, origin=LOCAL_COPY)
