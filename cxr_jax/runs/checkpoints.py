"""Orbax checkpoints. Each holds the last state and the best so far, so each is whole by itself.

Trees are stored as NumPy arrays, which is why they restore on any number of devices.
"""

import contextlib
import dataclasses
import logging
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from cxr_jax.errors import UserError
from cxr_jax.files import Json, remove, sealed
from cxr_jax.runs.folder import History
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.upgrades import FORMAT_VERSION, checked_progress, upgrade_checkpoint

log = logging.getLogger(__name__)

type Tree = dict[str, Any]

_ORBAX_MISREADS = set("[]*?\\")


@dataclasses.dataclass
class Progress:
    step: int = 0
    history: History = dataclasses.field(default_factory=list)
    best_epoch: int = 0  # counted from 1, as in the history; 0 before the first validation
    calibration: Calibration | None = None  # of the best epoch
    epoch_seconds: float = 0.0  # spent so far on the unfinished epoch
    finetuning: Json | None = None  # the fields of a `Finetuning`, once it is over


@dataclasses.dataclass
class Checkpoint:
    progress: Progress
    trees: dict[str, Tree]  # "last", and "best" once an epoch has been validated


class Damaged(UserError):
    """A checkpoint whose files can be read, but do not hold what was written."""


def _checksum(tree: Tree) -> int:
    checksum = 0
    for leaf in jax.tree.leaves(tree):
        checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
    return checksum


def _one_process() -> ocp.options.MultiprocessingOptions:
    """Only the first host touches checkpoints, so Orbax must not wait for the others."""
    active = {0} if jax.process_count() > 1 else None
    return ocp.options.MultiprocessingOptions(primary_host=0, active_processes=active)


def _tree_handler() -> ocp.PyTreeCheckpointHandler:
    # The trees are copies that nothing changes, so Orbax need not copy them again.
    handlers = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, ocp.type_handlers.NumpyHandler(deepcopy_host_arrays=False)),
        (np.number, ocp.type_handlers.ScalarHandler()),
        (jax.Array, ocp.type_handlers.get_type_handler(jax.Array)),  # Orbax warns without one
    )
    return ocp.PyTreeCheckpointHandler(
        use_compression=False,  # weights hardly compress, and trying would triple a save's time
        multiprocessing_options=_one_process(),
        type_handler_registry=handlers,
    )


@contextlib.contextmanager
def _plainly_named(folder: Path) -> Iterator[Path]:
    """`folder`, or a link to it if Orbax would take its path for a pattern."""
    if _ORBAX_MISREADS.isdisjoint(folder.as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "checkpoints")
        link.symlink_to(folder, target_is_directory=True)
        yield link


def saved_steps(folder: Path) -> list[int]:
    """Newest first. Orbax gives a step its plain number only once it is written whole."""
    if not folder.exists():
        return []
    steps = (int(path.name) for path in folder.iterdir() if path.name.isdecimal())
    return sorted(steps, reverse=True)


def _load(path: Path, names: tuple[str, ...], origin: Path) -> tuple[Json, dict[str, Tree]]:
    stored = ocp.JsonCheckpointHandler().restore(path / "progress")
    if stored["format_version"] > FORMAT_VERSION:
        return stored, {}  # not damaged, and refused when it is upgraded
    stored = checked_progress(stored, origin)
    trees = {}
    for name in set(names) & set(stored["checksums"]):
        trees[name] = _tree_handler().restore(path / name)
        if _checksum(trees[name]) != stored["checksums"][name]:
            raise ValueError("its checksum differs")
    return stored, trees


def _load_copy(path: Path, names: tuple[str, ...]) -> tuple[Json, dict[str, Tree]]:
    """Tells damage from a failure to read, which Orbax and TensorStore report alike.

    Copying raises the system's own error if the files cannot be read. If they can, and the copy
    does not load either, then their content is at fault.
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(path, Path(scratch, path.name))
        try:
            return _load(copy, names, path)
        except (MemoryError, ImportError):
            raise
        except Exception as error:
            raise Damaged(
                f"The checkpoint {path} is damaged ({str(error)[:100]}). "
                "Running the training command again rebuilds it from the one before."
            ) from error


def read_checkpoint(folder: Path, step: int, names: tuple[str, ...]) -> Checkpoint:
    """The progress at `step`, and those of the trees `names` that it has."""
    path = folder / str(step)
    try:
        with _plainly_named(folder) as plain:
            stored, trees = _load(plain / str(step), names, path)
    except Exception:
        stored, trees = _load_copy(path, names)
    progress, trees = upgrade_checkpoint(stored, trees, path)
    calibration = progress["calibration"] and Calibration.from_json(progress["calibration"])
    return Checkpoint(Progress(**{**progress, "calibration": calibration}), trees)


def _move_aside(folder: Path, step: int) -> None:
    aside = folder.with_name("checkpoints.damaged") / str(step)
    log.warning("The checkpoint of step %d is damaged. Moving it to %s.", step, aside)
    aside.parent.mkdir(exist_ok=True)
    remove(aside)
    (folder / str(step)).rename(aside)


def newest_sound(folder: Path) -> Checkpoint | None:
    """The checkpoint to resume from. Damaged ones are moved aside, never deleted."""
    for step in saved_steps(folder):
        try:
            return read_checkpoint(folder, step, ("last", "best"))
        except Damaged:
            _move_aside(folder, step)
    return None


class CheckpointWriter:
    """Writes in the background. An old checkpoint goes only after a new one is complete."""

    def __init__(self, folder: Path, keep: int, protected_step: int | None) -> None:
        """`protected_step` stays however old it is, as the run's results describe it."""
        folder.mkdir(exist_ok=True)
        for abandoned in folder.glob("*.orbax-checkpoint-tmp*"):
            remove(abandoned)
        registry = ocp.handlers.DefaultCheckpointHandlerRegistry()
        json_handler = ocp.JsonCheckpointHandler(multiprocessing_options=_one_process())
        registry.add("progress", ocp.args.JsonSave, json_handler)
        for name in ("last", "best"):
            registry.add(name, ocp.args.PyTreeSave, _tree_handler())
        policies = ocp.checkpoint_managers
        protected = [] if protected_step is None else [protected_step]
        options = ocp.CheckpointManagerOptions(
            preservation_policy=policies.AnyPreservationPolicy(
                [policies.LatestN(keep), policies.CustomSteps(protected)]
            ),
            create=False,
            multiprocessing_options=_one_process(),
        )
        self._folder = folder
        self._cleanup = contextlib.ExitStack()
        plain = self._cleanup.enter_context(_plainly_named(folder))
        self._manager = ocp.CheckpointManager(plain, options=options, handler_registry=registry)

    @property
    def busy(self) -> bool:
        return self._manager.is_saving_in_progress()

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # TensorStore's are ValueErrors
            raise UserError(
                f"Cannot write a checkpoint in {self._folder} ({str(error)[:200]}). If the disk is "
                "full, make room; the same command then resumes from the last checkpoint, which "
                "is unharmed."
            ) from error

    def save(self, checkpoint: Checkpoint) -> None:
        stored = {
            "format_version": FORMAT_VERSION,
            "progress": dataclasses.asdict(checkpoint.progress),
            "checksums": {name: _checksum(tree) for name, tree in checkpoint.trees.items()},
        }
        items = {name: ocp.args.PyTreeSave(tree) for name, tree in checkpoint.trees.items()}
        contents = ocp.args.Composite(progress=ocp.args.JsonSave(sealed(stored)), **items)
        with self._explaining_failure():
            self._manager.save(checkpoint.progress.step, args=contents)

    def close(self) -> None:
        with self._cleanup, self._explaining_failure():
            self._manager.close()


def drop_old_checkpoints(folder: Path, keep: int) -> None:
    """Once new results stand, the checkpoint of the earlier ones is no longer needed."""
    for step in saved_steps(folder)[keep:]:
        remove(folder / str(step))
