"""Where results may go. We replace only what we can tell that we wrote, as the same kind of output."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute, file_hash, read_json, write_json

RUN_RECORD = "run.json"
EXPORT_RECORD = "model.json"
CROSSVALIDATION_RECORD = "crossvalidation.json"
FINAL = "final"  # a cross-validation's run on all its data
SOFTWARE = "cxr-jax"  # in the metadata of every picture that we draw
_RECEIPT = ".cxr-jax-output.json"
_PNG_HEADER_BYTES = 256
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


def holds_record(folder: Path, name: str) -> bool:
    """Whether `folder` has our record of this name, of any format, and not a user's namesake."""
    if not (folder / name).is_file():
        return False
    try:
        record = read_json(folder / name)
    except UserError:
        return False
    return isinstance(record, dict) and {"format_version", "model", "versions"} <= set(record)


def _is_our_picture(path: Path) -> bool:
    if path.suffix != ".png" or not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as stream:
        return f"Software\0{SOFTWARE}".encode() in stream.read(_PNG_HEADER_BYTES)
    return False


def written_by_us(path: Path) -> bool:
    """Whether this file or folder is a result of ours, which a source must pass over."""
    if not path.is_dir():
        return path.name.endswith(".heatmap.png") or _is_our_picture(path)
    if (path / _RECEIPT).is_file():
        return True
    if (path / CROSSVALIDATION_RECORD).is_file() and (path / FINAL).is_dir():
        return True
    # The first release left no receipt, but its results stand beside their page.
    if (path / "report.html").is_file() and (path / "figures" / "reliability.svg").is_file():
        return True
    return holds_record(path, RUN_RECORD) or holds_record(path, EXPORT_RECORD)


def is_unused(folder: Path) -> bool:
    """Whether the folder is new, or holds nothing but hidden and system files."""
    if not folder.exists():
        return True
    if not folder.is_dir():
        return False
    names = (entry.name.casefold() for entry in folder.iterdir())
    return all(name.startswith(".") or name in _SYSTEM_FILES for name in names)


def _file_names(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


@contextlib.contextmanager
def staging(folder: Path, last: str = "") -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all are whole, with `last` at the end."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", folder) as name:
        scratch = Path(name)
        yield scratch
        for file in sorted(_file_names(scratch), key=lambda file: file == last):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).replace(folder / file)


class ResultFolder:
    """The --out folder of a command. A hidden receipt says which files in it are that command's.

    `subject` names what the results are of, so that one cohort's never replace another's.
    """

    def __init__(self, path: PathLike, kind: str, subject: object) -> None:
        self.path = absolute(path)
        self._kind = kind
        self._subject = hashlib.sha256(json.dumps(subject).encode()).hexdigest()
        self._own_files()  # a wrong folder is refused before the work, not after

    def _refuse(self, problem: str) -> UserError:
        return UserError(f"{self.path} {problem}. Choose a new or empty folder as --out.")

    def _own_files(self) -> dict[str, list[str]]:
        """The files of the earlier version, each with the hashes that it may have."""
        if is_unused(self.path):
            return {}
        if holds_record(self.path, RUN_RECORD):
            raise self._refuse("is a run, whose own results would be replaced")
        if not (self.path / _RECEIPT).is_file():
            raise self._refuse(f"is in use, and not by an earlier {self._kind}")
        receipt = read_json(self.path / _RECEIPT)
        if (receipt["kind"], receipt["subject"]) != (self._kind, self._subject):
            raise self._refuse(f"holds the {receipt['kind']} of something else")
        present = set(_file_names(self.path))
        files = {name: hashes for name, hashes in receipt["files"].items() if name in present}
        for name, hashes in files.items():
            if file_hash(self.path / name) not in hashes:
                raise self._refuse(f"holds a {name} that has changed since we wrote it")
        return files

    def _write_receipt(self, files: Json) -> None:
        receipt = {"kind": self._kind, "subject": self._subject, "files": files}
        write_json(self.path / _RECEIPT, receipt)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Path]:
        """A scratch folder whose files replace the earlier version. Users' own files stay."""
        with staging(self.path, last="metrics.json") as scratch:
            yield scratch
            old = self._own_files()
            new = {name: [file_hash(scratch / name)] for name in _file_names(scratch)}
            for name in new:
                if name not in old and (self.path / name).exists():
                    raise self._refuse(f"holds a {name} that we did not write")
            # If the move is cut short, the files of both versions are still known as ours.
            self._write_receipt({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in old.keys() - new.keys():
            (self.path / name).unlink()
        self._write_receipt(new)
