"""Bringing a run folder up to date: the steps that are left, and then the results."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cxr_jax.audit.measuring import measure
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.splits import Split
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import write_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.seen import INHERITED
from cxr_jax.models.network import Variables
from cxr_jax.models.pretrained.initial import initial_variables
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.methods import Training
from cxr_jax.runs.checkpoints import (
    Checkpoint,
    Tree,
    drop_old_checkpoints,
    newest_sound,
    read_checkpoint,
)
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.record import Finetuning, Finished, RunRecord
from cxr_jax.runs.stored_split import StoredSplit
from cxr_jax.settings import Settings
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.training import hosts
from cxr_jax.training.fit import Fit
from cxr_jax.training.recorder import Recorder
from cxr_jax.workflows.ancestry import Ancestor, starting_weights
from cxr_jax.workflows.assessing import assess_test_part, write_results
from cxr_jax.workflows.starting import as_run_here, recipe_of

log = logging.getLogger(__name__)

HELD_OUT = "held_out_predictions.csv"  # what the risks and the decision were fitted on


@dataclasses.dataclass
class Job:
    """One call of `train`, from the moment that its data is open."""

    run: RunFolder
    settings: Settings
    data: Dataset
    split: Split
    record: RunRecord

    def _starting_variables(self, checkpoint: Checkpoint | None) -> Variables:
        if checkpoint:
            return checkpoint.trees["last"]["variables"]
        spec, settings = self.record.model, self.settings
        pretrained = starting_weights(spec, settings)
        spec = dataclasses.replace(spec, weights=pretrained.origins)
        self.record = dataclasses.replace(self.record, model=spec)
        size = spec.preprocessing.size
        return initial_variables(spec.build(), size, settings.seed, pretrained.variables)

    def _protect_results(self, checkpoint: Checkpoint | None) -> None:
        """Results that name no checkpoint are those of the newest, which must outlive more epochs."""
        calibration = checkpoint and checkpoint.progress.calibration
        if self.record.result or not (checkpoint and calibration and self.run.metrics.exists()):
            return
        if self.run.results()["epochs"] == len(checkpoint.progress.history):
            result = Finished(checkpoint.progress.step, self.run.settings().report, calibration)
            self.record = dataclasses.replace(self.record, result=result)

    def _is_finished(self, step: int) -> bool:
        """Whether the folder holds the very results that this call would write."""
        lacks_results = self.split.summary.test and not self.run.metrics.exists()
        if not self.record.result or lacks_results:
            return False
        same_aim = self.record.result.report == self.settings.report
        stored_paths = [image.example.path for image in self.run.split().images]
        same_paths = stored_paths == [example.path for example in self.data.examples]
        return self.record.result.step == step and same_aim and same_paths

    def _write_held_out(self, path: Path, fit: Fit, best: Tree, calibration: Calibration) -> None:
        images, held_out = fit.held_out_of(best)
        task = self.record.model.task
        examples = list(itertools.compress(self.data.examples, images))
        Predictions.of_logits(task, examples, held_out.logits, calibration).write(path)

    def _write_results(self, fit: Fit) -> None:
        """Scores the stored checkpoint, which proves that restoring gives these results."""
        checkpoint = read_checkpoint(self.run.checkpoints, fit.last_step, ("best",))
        best, progress = checkpoint.trees["best"], checkpoint.progress
        calibration = fit.calibration(fit.held_out_of(best)[1])
        finetuning = Finetuning(**progress.finetuning) if progress.finetuning else None
        result = Finished(fit.last_step, self.settings.report, calibration)
        record = dataclasses.replace(self.record, result=result, finetuning=finetuning)
        if finetuning and finetuning.kept:
            record = dataclasses.replace(record, refit=False)
        elif finetuning:
            record = dataclasses.replace(record, refit=self.settings.train.refit == "auto")
        audit = Audit(measure(self.data, self.split.parts), self.data.examples, self.data)
        rows = self.split.rows("test")
        with self.run.writing_results(record) as scratch:
            self._write_held_out(scratch / HELD_OUT, fit, best, calibration)
            if len(rows):
                report = assess_test_part(
                    Predictor(record.model, best["variables"], calibration),
                    self.data.select(rows.tolist()),
                    StoredSplit.of(self.data, self.split),
                    audit,
                    Training(self.settings, record, progress.history),
                    (fit.features[row] for row in rows) if fit.keeps_backbone else None,
                )
                write_results(scratch, report)
            else:
                write_json(scratch / "audit.json", audit.content)
        drop_old_checkpoints(self.run.checkpoints, self.settings.train.keep_checkpoints)

    def _fit(self, checkpoint: Checkpoint | None, also_wanted: Sequence[np.ndarray] = ()) -> Fit:
        start = self._starting_variables(checkpoint)
        spec = self.record.model
        return Fit(self.data, self.split, spec, recipe_of(self.settings, spec), start, also_wanted)

    def assist(self) -> None:
        """The work of every host but the first."""
        fit = self._fit(None)
        if hosts.json_from_first(None):  # whether any step is left
            fit.run(None, None)
        hosts.leave()

    def lead(self, also_wanted: Sequence[np.ndarray] = ()) -> Fit:
        """Trains what is left and writes the results, unless the folder already holds them.

        `also_wanted` is as in `Fit`.
        """
        run, settings = self.run, self.settings
        checkpoint = newest_sound(run.checkpoints)
        fit = self._fit(checkpoint, also_wanted)
        step = checkpoint.progress.step if checkpoint else 0
        if step > fit.last_step:
            raise UserError(
                f"{run.path} has already trained past epoch {settings.train.epochs}. Raise "
                "train.epochs, or choose another --workdir."
            )
        self._protect_results(checkpoint)
        has_steps_left = hosts.json_from_first(step < fit.last_step)
        if has_steps_left:
            self.record = as_run_here(self.record, settings)
            log.info(
                "Model: %s in %s on %s",
                settings.model.name,
                self.record.precision,
                self.record.devices,
            )
        is_finished = not has_steps_left and self._is_finished(step)
        if not is_finished:
            stored = StoredSplit.of(self.data, self.split)
            run.write_start(settings, self.record, stored, self.data.thumbnails)
        if not checkpoint and (ancestor := Ancestor.named_by(settings)):
            write_json(run.path / INHERITED, ancestor.pictures.to_json())
        if checkpoint and not is_finished:
            log.info("Resuming at step %d of %d.", step, fit.last_step)
            run.write_history(checkpoint.progress.history)
        if has_steps_left:
            fit.run(checkpoint, Recorder(run, settings.train, checkpoint))
        hosts.leave()
        if not is_finished:
            self._write_results(fit)
        return fit
