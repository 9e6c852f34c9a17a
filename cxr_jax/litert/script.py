"""An export's predict.py, and the archive of the package's own modules that it runs."""

import ast
import functools
import zipfile
from collections.abc import Iterator
from pathlib import Path

from cxr_jax.files import write_text

SCRIPT = "predict.py"
# In an archive, so that Python never takes them for cxr_jax when it is started in the export.
MODULES = "predict_modules.zip"

_PACKAGE = Path(__file__).parent.parent
# What the script imports, and what these import only when a file calls for it.
_ROOTS = ("cxr_jax.cli.without_jax", "cxr_jax.data.decode.dicom")
_SCRIPT = f'''\
"""Prints this model's prediction and class probabilities for chest X-rays, as CSV.

    pip install ai-edge-litert numpy pillow pydicom
    python {SCRIPT} FILE...

For research only. This is not a medical device, and must not guide anyone's care.
The code is that of `cxr-jax predict`, and lies in {MODULES}.
"""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
MODULES = FOLDER / "{MODULES}"

if __name__ == "__main__":
    if sys.version_info < (3, 12):
        sys.exit("error: This needs Python 3.12 or later.")
    if not MODULES.is_file():
        sys.exit(f"error: {{MODULES}} is missing. Copy the whole folder again.")
    sys.path.insert(0, str(MODULES))
    try:
        from cxr_jax.cli.without_jax import main
    except ImportError as error:
        sys.exit(f"error: {{error}}. Run: pip install ai-edge-litert numpy pillow pydicom")
    main(FOLDER)
'''


def write_script(folder: Path) -> None:
    write_text(folder / SCRIPT, _SCRIPT)
    with zipfile.ZipFile(folder / MODULES, "w") as archive:
        for name, source in sorted(carried_files().items()):
            # A bare ZipInfo has a fixed date, so the same code always gives the same archive.
            archive.writestr(zipfile.ZipInfo(name), source, zipfile.ZIP_DEFLATED)


def carried_files() -> dict[str, bytes]:
    """The source of each module that the script needs, by its path in the archive.

    A package's `__init__.py` is left empty unless something is imported from it, as it may import
    all of that package.
    """
    needed: dict[Path, bytes] = {}
    waiting = list(_ROOTS)
    while waiting:
        file = _own_files().get(waiting.pop())
        if file and file not in needed:
            needed[file] = (_PACKAGE.parent / file).read_bytes()
            waiting += imports_of(needed[file])
    packages = {parent for file in needed for parent in file.parents if parent.name}
    empty = {package / "__init__.py": b"" for package in packages}
    return {file.as_posix(): source for file, source in (empty | needed).items()}


def imports_of(source: bytes) -> Iterator[str]:
    """The modules that a file imports at its top level."""
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                submodule = f"{statement.module}.{alias.name}"
                yield submodule if submodule in _own_files() else str(statement.module)


@functools.cache
def _own_files() -> dict[str, Path]:
    """The file of each of the package's modules, such as cxr_jax/files.py for cxr_jax.files."""
    files = [file.relative_to(_PACKAGE.parent) for file in _PACKAGE.rglob("*.py")]
    return {".".join(file.with_suffix("").parts).removesuffix(".__init__"): file for file in files}
