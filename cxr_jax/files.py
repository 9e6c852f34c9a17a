"""Writing files so that a crash leaves the old content or the new, and users' text stays text."""

import contextlib
import csv
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from cxr_jax.errors import UserError

PathLike = str | os.PathLike[str]
type Json = dict[str, Any]  # only for the content of a JSON file; records in memory have classes

CHECKOUT = Path(__file__).parent.parent
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?")


def absolute(path: PathLike) -> Path:
    """Unlike `Path.resolve`, this keeps the name of a link, which may be all that identifies it."""
    if _ADDRESS.match(str(path)):
        raise UserError(f"{path} is an address. Give a path on this machine, or mount it.")
    path = Path(path).expanduser()
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def cache_root() -> Path:
    import platformdirs  # a LiteRT export runs this module without it

    return absolute(os.environ.get("CXR_JAX_CACHE") or platformdirs.user_cache_dir("cxr-jax"))


def cache_folder(name: str) -> Path:
    folder = cache_root() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds copies of patients' images
    return folder


def file_hash(path: PathLike) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path, for a file or a folder, that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        remove(scratch)


def build_once(path: Path, build: Callable[[Path], object]) -> Path:
    """Has `build` write a cache entry, unless it exists. Other processes wait for it."""
    if not path.exists():
        import filelock

        with filelock.FileLock(path.with_name(f".{path.name}.lock")):
            for abandoned in path.parent.glob(f".{path.name}.*.partial"):
                remove(abandoned)
            if not path.exists():
                with replacing(path) as scratch:
                    build(scratch)
    return path


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def _seal(content: Json) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def sealed(content: Json) -> Json:
    """`content` with a checksum, which any JSON formatting of it keeps."""
    return {**content, "checksum": _seal(content)}


def unsealed(stored: Json, path: Path) -> Json:
    content = {name: value for name, value in stored.items() if name != "checksum"}
    if stored.get("checksum") != _seal(content):
        raise UserError(f"{path} is damaged or was edited. Restore it from a copy.")
    return content


def escape_cell(value: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_rows(stream: TextIO, rows: Iterable[Sequence[object]]) -> None:
    for row in rows:
        # With "\n" as the terminator, Python 3.12 would leave a lone "\r" unquoted.
        quote_all = any(isinstance(cell, str) and "\r" in cell for cell in row)
        quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        csv.writer(stream, lineterminator="\n", quoting=quoting).writerow(map(escape_cell, row))  # type: ignore[arg-type]


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="surrogateescape") as stream,
    ):
        write_rows(stream, [header])
        write_rows(stream, rows)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Reads back exactly what `write_csv` wrote."""
    with path.open(newline="", encoding="utf-8-sig", errors="surrogateescape") as stream:
        try:
            header, *rows = (
                [unescape_cell(cell) for cell in row] for row in csv.reader(stream) if row
            )
            return [dict(zip(header, row, strict=True)) for row in rows]
        except (ValueError, csv.Error) as error:
            raise UserError(f"{path} is damaged or was edited. Restore it from a copy.") from error
