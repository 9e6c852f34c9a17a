"""The run folder: what it holds, who may write to it, and when it may be resumed."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from cxr_jax.config import describe_changes, make_config
from cxr_jax.data.examples import Example
from cxr_jax.errors import UserError
from cxr_jax.evaluation.scoring import Predictions
from cxr_jax.files import (
    PathLike,
    absolute,
    read_csv,
    read_json,
    remove,
    replacing,
    write_csv,
    write_json,
)

FORMAT_VERSION = 1

# These do not change what any finished step computed.
_FREE_ON_RESUME = (
    "name",
    "train.epochs",
    "train.checkpoint_seconds",
    "train.keep_checkpoints",
    "train.steps_per_dispatch",
    "report.sensitivity",
)


def check_format(record: dict[str, Any], origin: Path) -> dict[str, Any]:
    if record.get("format_version") != FORMAT_VERSION:
        raise UserError(
            f"{origin} has format version {record.get('format_version')}, and this cxr-jax reads "
            f"version {FORMAT_VERSION}. Upgrade cxr-jax."
        )
    return record


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = absolute(path)
        self.checkpoints = self.path / "checkpoints"
        self.metrics = self.path / "metrics.json"

    def _existing(self, name: str) -> Path:
        if not (self.path / name).is_file():
            problem = f"has no {name}" if self.path.is_dir() else "does not exist"
            raise UserError(f"{self.path} {problem}. Give a folder that `cxr-jax train` wrote.")
        return self.path / name

    def config(self) -> ConfigDict:
        return make_config(read_json(self._existing("config.json")))

    def record(self) -> dict[str, Any]:
        """The classes, the preprocessing, the data's summary and the software's versions."""
        return check_format(read_json(self._existing("run.json")), self.path)

    def history(self) -> list[dict[str, float]]:
        return [
            {key: float(value) for key, value in row.items()}
            for row in read_csv(self._existing("history.csv"))
        ]

    def examples(self) -> tuple[list[Example], list[str]]:
        """The rows of split.csv with their metadata, and the hash of each one's picture."""
        rows, details = (
            read_csv(self._existing("split.csv")),
            read_json(self._existing("images.json")),
        )
        if len(rows) != len(details):
            raise UserError(
                f"{self.path / 'split.csv'} has gained or lost rows. Restore it from a copy."
            )
        examples = [
            Example(row["path"], row["label"], row["patient"], row["part"], detail["metadata"])
            for row, detail in zip(rows, details, strict=True)
        ]
        return examples, [detail["picture"] for detail in details]

    def labels_of(self, part: str) -> list[str]:
        return [
            row["label"] for row in read_csv(self._existing("split.csv")) if row["part"] == part
        ]

    def results(self) -> dict[str, Any]:
        return read_json(self._existing("metrics.json"))

    def predictions(self) -> Predictions:
        """The test part's saved predictions."""
        classes, rows = (
            self.record()["model"]["classes"],
            read_csv(self._existing("predictions.csv")),
        )
        examples = [e for e in self.examples()[0] if e.part == "test"]
        if [row["path"] for row in rows] != [e.path for e in examples]:
            raise UserError(
                f"{self.path / 'predictions.csv'} no longer lists the test part. Delete "
                "metrics.json and run the training command again."
            )
        return Predictions(
            classes,
            examples,
            np.array([[float(row[f"p_{label}"]) for label in classes] for row in rows]),
        )

    def thumbnails(self) -> np.ndarray:
        return np.load(self._existing("thumbnails.npy"), mmap_mode="r")

    def check_accepts(self, config: ConfigDict) -> None:
        """The folder must be new, empty, or a run of the same config."""
        if (self.path / "config.json").is_file():
            if changes := describe_changes(self.config(), config, _FREE_ON_RESUME):
                raise UserError(
                    f"{self.path} holds a run of another config:{changes}\nChoose another --workdir."
                )
        elif self.path.is_file() or any(not p.name.startswith(".") for p in self.path.glob("*")):
            raise UserError(
                f"{self.path} is in use, and not by a run. Choose a new or empty --workdir."
            )

    def check_same_data(self, record: dict[str, Any]) -> None:
        if not (self.path / "run.json").is_file():
            return
        stored = self.record()
        if any(
            stored[key]["fingerprint"] != record[key]["fingerprint"] for key in ("data", "split")
        ):
            raise UserError(
                f"The data has changed since {self.path} began: a picture, label, patient or part differs "
                f"({stored['data']['images']} images then, {record['data']['images']} now). "
                "Restore the data, or choose another --workdir."
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its process dies, so none is ever left stale."""
        import filelock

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
                if is_new and not (self.path / "config.json").exists():  # it failed before it began
                    remove(self.path)

    def write_start(
        self,
        config: ConfigDict,
        record: dict[str, Any],
        examples: list[Example],
        pictures: list[str],
        thumbnails: np.ndarray,
    ) -> None:
        """`examples` carry their parts; those with none were left out of the split."""
        write_json(self.path / "config.json", config.to_dict())
        kept = [row for row, e in enumerate(examples) if e.part]
        header = ["path", "label", "patient", "part"]
        write_csv(
            self.path / "split.csv",
            header,
            (dataclasses.astuple(examples[row])[:4] for row in kept),
        )
        if left_out := [(e.path, e.label, e.patient) for e in examples if not e.part]:
            write_csv(self.path / "left_out.csv", header[:3], left_out)
        write_json(
            self.path / "images.json",
            [{"picture": pictures[row], "metadata": examples[row].metadata} for row in kept],
        )
        with replacing(self.path / "thumbnails.npy") as scratch, scratch.open("wb") as stream:
            np.save(stream, thumbnails[kept] if left_out else thumbnails)
        write_json(self.path / "run.json", {"format_version": FORMAT_VERSION, **record})

    def write_history(self, history: list[dict[str, float]]) -> None:
        if history:
            write_csv(
                self.path / "history.csv", list(history[0]), (list(row.values()) for row in history)
            )

    def withdraw_results(self) -> None:
        """Results describe one checkpoint, so they go before training makes another."""
        for name in ("metrics.json", "predictions.csv", "report.html"):
            remove(self.path / name)


def output_folder(path: PathLike) -> Path:
    """A place for results that are not a run's own, and so must not replace those."""
    folder = absolute(path)
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a folder as --out.")
    if (folder / "run.json").exists():
        raise UserError(
            f"{folder} is a run, whose own results would be replaced. Choose another --out."
        )
    return folder
