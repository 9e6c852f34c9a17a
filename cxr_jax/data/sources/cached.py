"""Folders in the cache that are built again when a temp cleaner has thinned them."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from cxr_jax.files import build_once

_INVENTORY = ".inventory.json"


def _is_whole(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _INVENTORY).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (FileNotFoundError, ValueError):
        return False


def whole_folder(folder: Path, build: Callable[[Path], object]) -> Path:
    """Has `build` write the folder, unless each of its files is there at the size that it had.

    Other processes wait for it, and a damaged folder stays until its replacement is whole.
    """
    if _is_whole(folder):
        return folder
    import filelock

    def build_with_inventory(scratch: Path) -> None:
        build(scratch)
        files = [path for path in scratch.rglob("*") if path.is_file()]
        sizes = {path.relative_to(scratch).as_posix(): path.stat().st_size for path in files}
        (scratch / _INVENTORY).write_text(json.dumps(sizes), encoding="utf-8")

    with filelock.FileLock(folder.with_name(f".{folder.name}.lock")):
        if not _is_whole(folder):
            replacement = folder.with_name(f"{folder.name}.new")
            shutil.rmtree(replacement, ignore_errors=True)
            build_once(replacement, build_with_inventory)
            shutil.rmtree(folder, ignore_errors=True)
            replacement.rename(folder)
    return folder
