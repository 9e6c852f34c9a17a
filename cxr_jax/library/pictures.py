"""The commands that write a picture for each file."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from cxr_jax.config import source_options
from cxr_jax.data.sources import expand_paths
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike
from cxr_jax.inference.restoring import restore
from cxr_jax.workflows.explain import save_explanations
from cxr_jax.workflows.segment import save_masks

type Paths = PathLike | Iterable[PathLike]


def _files(paths: Paths, keys: Mapping[str, str] | None, in_memory: str) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if hasattr(paths, "columns") or not all(isinstance(path, str | os.PathLike) for path in listed):
        raise UserError(
            "Give files, folders or manifests, such as a DataFrame's column of paths. For images "
            f"in memory, use {in_memory}."
        )
    return expand_paths(listed, source_options(keys))


def explain(
    path: PathLike,
    paths: Paths,
    out: PathLike,
    *,
    label: str | None = None,
    every: bool = False,
    arrays: bool = False,
    keys: Mapping[str, str] | None = None,
    anyway: bool = False,
) -> list[Path]:
    """Draws the heat maps of a run or an export into `out`, and returns the pictures' paths.

    A file gets a picture for `label`, for `every` class, or else for each that is predicted.
    """
    files = _files(paths, keys, "restore(RUN).explain")
    predictor = restore(path, anyway=anyway)
    return list(save_explanations(predictor, files, out, label, arrays, every=every))


def segment(
    paths: Paths, out: PathLike, *, keys: Mapping[str, str] | None = None, anyway: bool = False
) -> list[Path]:
    """Writes each file's lung mask into `out` as a PNG file, and returns their paths."""
    return list(save_masks(_files(paths, keys, "lung_mask"), out, anyway=anyway))
