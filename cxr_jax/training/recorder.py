"""What training leaves behind as it goes: the history, TensorBoard scalars and checkpoints."""

import logging
import time
from typing import Any

import jax
import numpy as np
from tensorboardX import SummaryWriter

from cxr_jax.errors import UserError
from cxr_jax.runs.checkpoints import Checkpoint, CheckpointWriter, Progress, Tree
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import TrainSettings
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.training.loop import Validation
from cxr_jax.training.scores import BY_AUC
from cxr_jax.training.step import State, to_host
from cxr_jax.training.stored_state import state_to_tree

log = logging.getLogger(__name__)


def check_finite(tree: Any, step: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise UserError(
            f"The loss or the weights were no longer finite by step {step}, so training stopped. The last "
            "good checkpoint is kept. Try a lower train.learning_rate in another --workdir."
        )


def _describe(row: dict[str, float]) -> str:
    training = f"loss {row['train_loss']:.4f}"
    validation = f"validation loss {row['validation_loss']:.4f}"
    if BY_AUC in row:
        return f"{training}; {validation}, AUC {row[BY_AUC]:.3f}"
    training += f", accuracy {row['train_accuracy']:.1%}"
    return f"{training}; {validation}, accuracy {row['validation_accuracy']:.1%}"


class Recorder:
    def __init__(self, run: RunFolder, schedule: TrainSettings, resumed: Checkpoint | None) -> None:
        self._run, self._schedule = run, schedule
        self.progress = resumed.progress if resumed else Progress()
        self.best = resumed.trees.get("best") if resumed else None
        result = run.record().result
        protected_step = result.step if result else None
        self._writer = CheckpointWriter(run.checkpoints, schedule.keep_checkpoints, protected_step)
        next_epoch = len(self.progress.history) + 1
        self._board = SummaryWriter(str(run.path / "tensorboard"), purge_step=next_epoch)
        self.start_clock()

    def start_clock(self) -> None:
        """The first epoch's time counts from here."""
        self._saved_at = self._clock = time.monotonic()

    def _tick(self) -> None:
        now = time.monotonic()
        self.progress.epoch_seconds += now - self._clock
        self._clock = now

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._saved_at >= self._schedule.checkpoint_seconds

    @property
    def busy(self) -> bool:
        return self._writer.busy

    def save(self, state: State) -> None:
        """Starts writing a checkpoint, unless this step has one."""
        if self.progress.step == int(state.step):
            return
        self._tick()
        self.progress.step = int(state.step)
        trees = {"last": to_host(state_to_tree(state))}
        check_finite((trees["last"]["variables"], trees["last"]["totals"]), self.progress.step)
        if self.best:
            trees["best"] = self.best
        self._writer.save(Checkpoint(self.progress, trees))
        self._saved_at = time.monotonic()

    def add_epoch(self, validation: Validation) -> bool:
        """Adds the epoch to the history, and says whether it is the best so far."""
        self._tick()
        history = self.progress.history
        epoch = len(history) + 1
        row = {
            "epoch": epoch,
            **validation.scores,
            "seconds": round(self.progress.epoch_seconds, 2),
        }
        history.append(row)
        self.progress.epoch_seconds = 0.0
        self._run.write_history(history)
        for name, value in validation.scores.items():
            tag = name.replace("train_", "train/").replace("validation_", "validation/")
            self._board.add_scalar(tag, value, epoch)
        self._board.flush()
        epochs = self._schedule.epochs
        log.info("Epoch %d/%d: %s; %.0f s", epoch, epochs, _describe(row), row["seconds"])
        best = max(history, key=lambda row: (row[validation.criterion], -row["validation_loss"]))
        return best is row

    def keep(self, best: Tree, calibration: Calibration) -> None:
        """Makes this the model that the run restores, from the next checkpoint on."""
        self.best = best
        self.progress.best_epoch = len(self.progress.history)
        self.progress.calibration = calibration

    def close(self) -> None:
        try:
            self._writer.close()
        finally:
            self._board.close()
