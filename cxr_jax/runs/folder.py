"""The run folder: what it holds, and who may write to it."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cxr_jax.config import make_settings
from cxr_jax.errors import UserError
from cxr_jax.files import (
    Json,
    PathLike,
    absolute,
    read_csv,
    read_json,
    remove,
    sealed,
    write_csv,
    write_json,
)
from cxr_jax.outputs import (
    CROSSVALIDATION_RECORD,
    FINAL,
    RUN_RECORD,
    holds_record,
    is_unused,
    staging,
)
from cxr_jax.runs import stored_split
from cxr_jax.runs.record import RunRecord
from cxr_jax.runs.stored_split import StoredSplit
from cxr_jax.settings import Settings
from cxr_jax.upgrades import FORMAT_VERSION, upgrade_config, upgrade_results, upgrade_run_record

type History = list[dict[str, float]]  # one row for each epoch


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        """A cross-validation stands for its model of all the data."""
        self.path = absolute(path)
        if (self.path / CROSSVALIDATION_RECORD).is_file():
            self.path /= FINAL
        self.checkpoints = self.path / "checkpoints"
        self.metrics = self.path / "metrics.json"

    def file(self, name: str) -> Path:
        """A file that the run must have."""
        if not (self.path / name).is_file():
            problem = f"has no {name}" if self.path.is_dir() else "does not exist"
            raise UserError(f"{self.path} {problem}. Give a folder that `cxr-jax train` wrote.")
        return self.path / name

    def settings(self) -> Settings:
        return make_settings(upgrade_config(read_json(self.file("config.json")), self.path))

    def record(self) -> RunRecord:
        path = self.file(RUN_RECORD)
        return RunRecord.from_json(upgrade_run_record(read_json(path), path))

    def history(self) -> History:
        rows = read_csv(self.file("history.csv"))
        try:
            history = [{name: float(value) for name, value in row.items()} for row in rows]
            return sorted(history, key=lambda row: row["epoch"])
        except (KeyError, ValueError):
            raise UserError(
                f"{self.path / 'history.csv'} was edited. Run the training command to rewrite it."
            ) from None

    def split(self) -> StoredSplit:
        self.file(stored_split.TABLE)
        return stored_split.read_split(self.path)

    def thumbnails(self) -> np.ndarray:
        return stored_split.read_thumbnails(self.path)

    def results(self) -> Json:
        return upgrade_results(read_json(self.file("metrics.json")))

    @property
    def results_folder(self) -> Path:
        """Where its own predictions and metrics are. A final model's are its cross-validation's."""
        is_final = self.path.name == FINAL and (self.path.parent / CROSSVALIDATION_RECORD).is_file()
        return self.path.parent if is_final else self.path

    def own_results(self) -> Json | None:
        """Its results on its own data, if it has any."""
        path = self.results_folder / self.metrics.name
        return upgrade_results(read_json(path)) if path.is_file() else None

    def has_begun(self) -> bool:
        """Whether the folder holds a run. One that is in use by anything else is refused."""
        if is_unused(self.path):
            return False
        if not holds_record(self.path, RUN_RECORD):
            raise UserError(
                f"{self.path} is in use, and not by a run, or its run.json is damaged. "
                "Choose a new or empty --workdir."
            )
        return (self.path / stored_split.TABLE).exists() or self.checkpoints.exists()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes out. The system releases the lock when its process dies."""
        import filelock

        self.has_begun()  # not even the lock goes into someone else's folder
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Wait, or choose another --workdir."
            ) from None
        with lock:
            for abandoned in self.path.glob(".*.partial"):
                remove(abandoned)
            try:
                yield
            finally:
                if is_new and is_unused(self.path):  # it failed before it began
                    remove(self.path)

    def write_start(
        self, settings: Settings, record: RunRecord, split: StoredSplit, thumbnails: np.ndarray
    ) -> None:
        if not (self.path / RUN_RECORD).exists():
            self.write_record(record)  # first, as it marks the folder as ours
        with staging(self.path, last=stored_split.TABLE) as scratch:
            write_json(scratch / "config.json", dataclasses.asdict(settings))
            stored_split.write_split(scratch, split, thumbnails)
        self.write_record(record)

    def write_record(self, record: RunRecord) -> None:
        content = {"format_version": FORMAT_VERSION, **record.to_json()}
        write_json(self.path / RUN_RECORD, sealed(content))

    def write_history(self, history: History) -> None:
        if history:
            rows = (list(row.values()) for row in history)
            write_csv(self.path / "history.csv", list(history[0]), rows)

    @contextlib.contextmanager
    def writing_results(self, record: RunRecord) -> Iterator[Path]:
        """A scratch folder for new results. The old ones stay until these are whole."""
        with staging(self.path, last=self.metrics.name) as scratch:
            yield scratch
        self.write_record(record)
