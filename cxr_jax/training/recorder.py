"""What training leaves behind as it goes: the history, TensorBoard scalars and checkpoints."""

import logging
import time
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tensorboardX import SummaryWriter

from cxr_jax.errors import UserError
from cxr_jax.evaluation.calibration import fit_temperature
from cxr_jax.runs.checkpoints import Checkpoint, CheckpointWriter, Progress
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training.step import State, to_host

log = logging.getLogger(__name__)


def check_finite(tree: Any, step: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise UserError(
            f"The loss or the weights were no longer finite by step {step}, so training stopped. The last "
            "good checkpoint is kept. Try a lower train.learning_rate in another --workdir."
        )


def state_to_tree(state: State) -> dict[str, Any]:
    """Plain dicts, keyed so that the stored form does not depend on Optax's classes."""
    moments = {f"{n:05}": leaf for n, leaf in enumerate(jax.tree.leaves(state.optimiser))}
    return {"variables": state.variables, "optimiser": moments, "totals": state.totals}


def state_from_checkpoint(checkpoint: Checkpoint, like: State) -> State:
    last = checkpoint.trees["last"]
    optimiser = jax.tree.unflatten(
        jax.tree.structure(like.optimiser), jax.tree.leaves(last["optimiser"])
    )
    return State(
        np.array(checkpoint.progress.step, np.int32), last["variables"], optimiser, last["totals"]
    )


class Recorder:
    def __init__(self, run: RunFolder, settings: ConfigDict, resumed: Checkpoint | None) -> None:
        self._run, self._settings = run, settings
        self.progress = resumed.progress if resumed else Progress()
        self._best = resumed.trees.get("best") if resumed else None
        self.refitted: dict[str, Any] | None = None  # weights to keep instead of any epoch's
        self._writer = CheckpointWriter(run.checkpoints, settings.keep_checkpoints)
        self._board = SummaryWriter(
            str(run.path / "tensorboard"), purge_step=len(self.progress.history) + 1
        )
        self._saved_at = self._clock = time.monotonic()

    def _tick(self) -> None:
        now = time.monotonic()
        self.progress.epoch_seconds += now - self._clock
        self._clock = now

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._saved_at >= self._settings.checkpoint_seconds

    def save(self, state: State) -> None:
        self._tick()
        self.progress.step = int(state.step)
        last = to_host(state_to_tree(state))
        check_finite((last["variables"], last["totals"]), self.progress.step)
        self._writer.save(
            Checkpoint(
                self.progress, {"last": last, **({"best": self._best} if self._best else {})}
            )
        )
        self._saved_at = time.monotonic()

    def end_epoch(
        self,
        state: State,
        scores: dict[str, float],
        chosen_by: str,
        logits: np.ndarray,
        labels: np.ndarray,
    ) -> None:
        self._tick()
        progress, epoch = self.progress, len(self.progress.history) + 1
        row = {"epoch": epoch, **scores, "seconds": round(progress.epoch_seconds, 2)}
        progress.history.append(row)
        progress.epoch_seconds = 0.0
        refitted = self.refitted if epoch == self._settings.epochs else None
        best = max(progress.history, key=lambda r: (r[chosen_by], -r["validation_loss"]))
        if refitted or row is best:
            progress.best_epoch, progress.temperature = epoch, fit_temperature(logits, labels)
            variables = refitted or to_host(state.variables)
            self._best = {"variables": variables, "validation_logits": logits}
        # Where epochs are shorter than a write, as on a GPU, waiting would set the pace.
        if epoch == self._settings.epochs or not self._writer.busy:
            self.save(state)
        self._run.write_history(progress.history)
        for name, value in scores.items():
            self._board.add_scalar(
                name.replace("train_", "train/").replace("validation_", "validation/"), value, epoch
            )
        self._board.flush()
        log.info(
            "Epoch %d/%d: loss %.4f, accuracy %.1f%%; validation loss %.4f, accuracy %.1f%%; %.0f s",
            epoch,
            self._settings.epochs,
            row["train_loss"],
            100 * row["train_accuracy"],
            row["validation_loss"],
            100 * row["validation_accuracy"],
            row["seconds"],
        )

    def close(self) -> None:
        try:
            self._writer.close()
        finally:
            self._board.close()
