"""Orbax checkpoints. Each holds the last state and the best so far, so each is whole by itself.

Trees are stored as NumPy arrays, which is why they restore on any number of devices.
"""

import dataclasses
import logging
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from cxr_jax.errors import UserError
from cxr_jax.files import remove
from cxr_jax.runs.folder import FORMAT_VERSION, check_format

log = logging.getLogger(__name__)

Tree = dict[str, Any]


@dataclasses.dataclass
class Progress:
    step: int = 0
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    best_epoch: int = 0  # counted from 1, as in the history; 0 before the first validation
    temperature: float = 1.0
    epoch_seconds: float = 0.0  # spent so far on the unfinished epoch


@dataclasses.dataclass
class Checkpoint:
    progress: Progress
    trees: dict[str, Tree]  # "last", and "best" once an epoch has been validated


def _checksum(tree: Tree) -> int:
    checksum = 0
    for leaf in jax.tree.leaves(tree):
        checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
    return checksum


def _one_process() -> ocp.options.MultiprocessingOptions:
    """Only the first host touches checkpoints, so Orbax must not wait for the others."""
    return ocp.options.MultiprocessingOptions(
        primary_host=0, active_processes={0} if jax.process_count() > 1 else None
    )


def _tree_handler() -> ocp.PyTreeCheckpointHandler:
    # Weights hardly compress, and trying would triple the time of a save.
    return ocp.PyTreeCheckpointHandler(
        use_compression=False, multiprocessing_options=_one_process()
    )


def saved_steps(folder: Path) -> list[int]:
    """Newest first. Orbax gives a step its plain number only once it is written whole."""
    return sorted(
        (int(path.name) for path in folder.glob("*") if path.name.isdigit()), reverse=True
    )


class Damaged(UserError):
    """A checkpoint that cannot be read, or does not match its checksum."""


def read_checkpoint(folder: Path, step: int, names: tuple[str, ...]) -> Checkpoint:
    path = folder / str(step)
    try:
        stored = check_format(ocp.JsonCheckpointHandler().restore(path / "progress"), path)
        handler = _tree_handler()
        trees = {
            name: handler.restore(path / name) for name in names if name in stored["checksums"]
        }
        if any(_checksum(tree) != stored["checksums"][name] for name, tree in trees.items()):
            raise ValueError("its checksum differs")
        return Checkpoint(Progress(**stored["progress"]), trees)
    except (UserError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Orbax and TensorStore report damage through many types
        raise Damaged(
            f"The checkpoint {path} is damaged ({str(error)[:100]}). "
            "Running the training command again rebuilds it from the one before."
        ) from error


def newest_sound(folder: Path) -> Checkpoint | None:
    """The checkpoint to resume from. Damaged ones are moved aside, never deleted."""
    for step in saved_steps(folder):
        try:
            return read_checkpoint(folder, step, ("last", "best"))
        except Damaged:
            aside = folder.with_name("checkpoints.damaged") / str(step)
            log.warning(
                "The checkpoint of step %d is damaged. Moving it to %s and going back.", step, aside
            )
            aside.parent.mkdir(exist_ok=True)
            remove(aside)
            (folder / str(step)).rename(aside)
    return None


class CheckpointWriter:
    """Writes in the background. An old checkpoint goes only after a new one is complete."""

    def __init__(self, folder: Path, keep: int) -> None:
        folder.mkdir(exist_ok=True)
        for abandoned in folder.glob("*.orbax-checkpoint-tmp*"):
            remove(abandoned)
        registry = ocp.handlers.DefaultCheckpointHandlerRegistry()
        registry.add(
            "progress",
            ocp.args.JsonSave,
            ocp.JsonCheckpointHandler(multiprocessing_options=_one_process()),
        )
        for name in ("last", "best"):
            registry.add(name, ocp.args.PyTreeSave, _tree_handler())
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep, create=False, multiprocessing_options=_one_process()
        )
        self._folder = folder
        self._manager = ocp.CheckpointManager(folder, options=options, handler_registry=registry)

    @property
    def busy(self) -> bool:
        return self._manager.is_saving_in_progress()

    def _failed(self, error: Exception) -> UserError:
        return UserError(
            f"Cannot write a checkpoint in {self._folder} ({str(error)[:200]}). If the disk is full, make "
            "room; the same command then resumes from the last checkpoint, which is unharmed."
        )

    def save(self, checkpoint: Checkpoint) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "progress": dataclasses.asdict(checkpoint.progress),
            "checksums": {name: _checksum(tree) for name, tree in checkpoint.trees.items()},
        }
        items = {name: ocp.args.PyTreeSave(tree) for name, tree in checkpoint.trees.items()}
        try:
            self._manager.save(
                checkpoint.progress.step,
                args=ocp.args.Composite(progress=ocp.args.JsonSave(stored), **items),
            )
        except (OSError, ValueError) as error:  # TensorStore's are ValueErrors
            raise self._failed(error) from error

    def close(self) -> None:
        try:
            self._manager.close()
        except (OSError, ValueError) as error:
            raise self._failed(error) from error
