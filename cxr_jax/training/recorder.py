"""What training leaves behind as it goes: the history, TensorBoard scalars and checkpoints."""

import logging
import time
from typing import Any

import jax
import numpy as np
from tensorboardX import SummaryWriter

from cxr_jax.errors import UserError
from cxr_jax.models.network import Variables
from cxr_jax.runs.checkpoints import Checkpoint, CheckpointWriter, Progress
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import TrainSettings
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.training.loop import Validation
from cxr_jax.training.step import State, to_host
from cxr_jax.training.stored_state import state_to_tree

log = logging.getLogger(__name__)


def check_finite(tree: Any, step: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise UserError(
            f"The loss or the weights were no longer finite by step {step}, so training stopped. The last "
            "good checkpoint is kept. Try a lower train.learning_rate in another --workdir."
        )


class Recorder:
    def __init__(self, run: RunFolder, schedule: TrainSettings, resumed: Checkpoint | None) -> None:
        self._run, self._schedule = run, schedule
        self.progress = resumed.progress if resumed else Progress()
        self._best = resumed.trees.get("best") if resumed else None
        result = run.record().result
        protected_step = result.step if result else None
        self._writer = CheckpointWriter(run.checkpoints, schedule.keep_checkpoints, protected_step)
        next_epoch = len(self.progress.history) + 1
        self._board = SummaryWriter(str(run.path / "tensorboard"), purge_step=next_epoch)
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
        if self._best:
            trees["best"] = self._best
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
        log.info(
            "Epoch %d/%d: loss %.4f, accuracy %.1f%%; validation loss %.4f, accuracy %.1f%%; %.0f s",
            epoch,
            self._schedule.epochs,
            row["train_loss"],
            100 * row["train_accuracy"],
            row["validation_loss"],
            100 * row["validation_accuracy"],
            row["seconds"],
        )
        best = max(history, key=lambda row: (row[validation.criterion], -row["validation_loss"]))
        return best is row

    def keep(self, variables: Variables, logits: np.ndarray, calibration: Calibration) -> None:
        """Makes this the model that the run restores, from the next checkpoint on."""
        self._best = {"variables": variables, "validation_logits": logits}
        self.progress.best_epoch = len(self.progress.history)
        self.progress.calibration = calibration

    def close(self) -> None:
        try:
            self._writer.close()
        finally:
            self._board.close()
