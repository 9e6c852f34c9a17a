"""The runs behind a table or a figure: training them, and finding them again."""

import dataclasses
import fnmatch
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from cxr_jax.config import flatten, load_config, make_settings
from cxr_jax.errors import Unavailable, UserError
from cxr_jax.files import PathLike, absolute
from cxr_jax.reports.summary import describe_data
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import PATH_KEYS, Settings
from cxr_jax.workflows.train import train

log = logging.getLogger(__name__)

PAPER_SPLITS = 5


@dataclasses.dataclass(frozen=True)
class Request:
    workdir: PathLike
    overrides: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    splits: int = PAPER_SPLITS
    only: Sequence[str] | None = None  # patterns of config names
    marks: PathLike | None = None  # a manifest of lesion masks


class Study:
    def __init__(self, request: Request, names: Sequence[str], indices: Sequence[int]) -> None:
        if "split.index" in request.overrides:
            raise UserError("A table sets split.index itself. Use --splits to run fewer.")
        self.request, self.names, self.indices = request, names, indices
        self.workdir = absolute(request.workdir)
        self.selected = [
            name for name in names if any(fnmatch.fnmatch(name, p) for p in request.only or ["*"])
        ]
        if not self.selected:
            raise UserError(f"--only matches none of this table's configs: {', '.join(names)}.")
        self.runs: dict[str, list[RunFolder]] = {name: [] for name in names}  # the finished ones
        self.reasons: dict[str, str] = {}
        self.failed = False

    def config(self, name: str, index: int = 0) -> Settings:
        return make_settings(load_config(name, {**self.request.overrides, "split.index": index}))

    def folder(self, name: str, index: int) -> Path:
        return self.workdir / name / f"split{index}"

    def runs_left(self, name: str) -> int:
        folders = (self.folder(name, index) for index in self.indices)
        return sum(not (folder / "metrics.json").exists() for folder in folders)

    def complete(self) -> None:
        """Trains or resumes each run. One that fails does not stop the others."""
        for name in self.selected:
            for index in self.indices:
                log.info("== %s, split %d ==", name, index)
                try:
                    result = train(flatten(self.config(name, index)), self.folder(name, index))
                    self.runs[name].append(RunFolder(result.workdir))
                except Exception as error:  # running out of memory, for one, is XLA's own type
                    self.reasons[name] = " ".join(str(error).split()) or type(error).__name__
                    log.error("%s, split %d did not run: %s", name, index, error)
                    if isinstance(error, Unavailable):
                        break
                    self.failed = True
            jax.clear_caches()
        self.failed |= not any(self.runs.values())

    def finished(self, names: Sequence[str] | None = None) -> dict[str, list[RunFolder]]:
        return {name: self.runs[name] for name in names or self.names if self.runs[name]}

    def notes(self) -> list[str]:
        """What a reader must know before comparing these figures with the published ones."""
        departures = [
            f"{key}={'PATH' if key in PATH_KEYS and Path(str(value)).exists() else value}"
            for key, value in self.request.overrides.items()
        ]
        if self.request.splits < PAPER_SPLITS:
            departures.append(f"{self.request.splits} of {PAPER_SPLITS} splits")
        notes = []
        if departures:
            notes.append(f"Short budget, not the paper's protocol: {', '.join(departures)}.")
        sets = (runs[0].record().data for runs in self.finished().values())
        notes += dict.fromkeys(f"Data: {describe_data(data, shared=True)}." for data in sets)
        if unselected := len(self.names) - len(self.selected):
            notes.append(f"{unselected} configs were not selected.")
        return notes + [
            f"{name}: {len(self.runs[name])} of {len(self.indices)} runs finished. {self.reasons[name]}"
            for name in self.selected
            if name in self.reasons
        ]
