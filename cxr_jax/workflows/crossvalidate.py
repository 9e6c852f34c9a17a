"""Cross-validation: every image is scored by a model that neither learnt it nor was calibrated on it."""

import dataclasses
import hashlib
import itertools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cxr_jax.audit.measuring import measure
from cxr_jax.config import make_settings
from cxr_jax.data.refusals import refused_labels
from cxr_jax.data.splits import NO_FOLD
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.refusals import refusals
from cxr_jax.evaluation.scoring import score
from cxr_jax.files import Json, PathLike, read_json, write_json
from cxr_jax.inference.restoring import restore_run
from cxr_jax.outputs import CROSSVALIDATION_RECORD, FINAL, is_unused, staging
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.methods import Training
from cxr_jax.reports.report_page import Report
from cxr_jax.runs.folder import RunFolder
from cxr_jax.tasks.calibration import OUT_OF_FOLD
from cxr_jax.tasks.decision import Decision
from cxr_jax.training.fit import Fit
from cxr_jax.training.frozen_heads import fold_masks
from cxr_jax.upgrades import FORMAT_VERSION
from cxr_jax.workflows.assessing import metrics_of, write_results
from cxr_jax.workflows.folds import OuterFold, outer_folds
from cxr_jax.workflows.job import Job
from cxr_jax.workflows.splitting import Fold, kept_together
from cxr_jax.workflows.starting import recipe_of
from cxr_jax.workflows.train import Config, Result, open_job, resolved, run_folder, settings_of

log = logging.getLogger(__name__)


class Scored(NamedTuple):
    fold: OuterFold
    predictions: Predictions
    decision: Decision


def _earlier_record(folder: Path, by: str | None) -> Json:
    """That of the cross-validation which this one resumes, or else an empty one."""
    if is_unused(folder):
        return {}
    if not (folder / CROSSVALIDATION_RECORD).is_file():
        raise UserError(
            f"{folder} is in use, and not by a cross-validation. Choose a new or empty --workdir."
        )
    record = read_json(folder / CROSSVALIDATION_RECORD)
    if record["by"] != by:
        raise UserError(
            f"{folder} holds a cross-validation by {record['by'] or 'patient'}. "
            "Choose another --workdir."
        )
    return record


def _write_record(folder: Path, by: str | None, finished: object) -> None:
    """`finished` stands for the final model and the settings that the results were written with."""
    record = {"format_version": FORMAT_VERSION, "by": by, "finished": finished}
    write_json(folder / CROSSVALIDATION_RECORD, record)


def _heads_of(fold: OuterFold) -> list[np.ndarray]:
    return [fold.learnt, *fold_masks(fold.learnt, fold.inner)]


def _from_shared_features(job: Job, fit: Fit, fold: OuterFold) -> Scored:
    heads, task = fit.refitted_heads, job.record.model.task
    head, *_ = heads.train(_heads_of(fold))
    inner_logits = heads.out_of_fold(fold.learnt, fold.inner)
    calibrating = fold.learnt & (fold.inner != NO_FOLD)
    calibration = fit.calibration(fit.held_out(calibrating, inner_logits, OUT_OF_FOLD))
    examples = list(itertools.compress(job.data.examples, fold.tested))
    predictions = Predictions.of_logits(task, examples, head.logits[fold.tested], calibration)
    return Scored(fold, predictions, calibration.decision)


def _from_own_run(job: Job, run: RunFolder, fold: OuterFold) -> Scored:
    log.info("Fold %s:", fold.name)
    paths = [example.path for example in job.data.examples]
    tested, learnt = (
        frozenset(itertools.compress(paths, rows)) for rows in (fold.tested, fold.learnt)
    )
    with run.locked():
        open_job(run, job.settings, Fold(tested, learnt)).lead()
    examples = list(itertools.compress(job.data.examples, fold.tested))
    predictions = Predictions.read(run.path / "predictions.csv", job.record.model.task, examples)
    result = run.record().result
    assert result
    return Scored(fold, predictions, result.calibration.decision)


def _pooled(job: Job, scored: list[Scored]) -> tuple[np.ndarray, Predictions]:
    """The rows that were scored and their predictions, in the order of the source."""
    rows = np.concatenate([np.flatnonzero(one.fold.tested) for one in scored])
    parts = [one.predictions for one in scored]
    joined = Predictions(
        job.record.model.task,
        [example for part in parts for example in part.examples],
        np.concatenate([part.probabilities for part in parts]),
        np.concatenate([part.decisions for part in parts]),
        [one.fold.name for one in scored for _ in one.predictions.examples],
    )
    return np.sort(rows), joined.select(np.argsort(rows).tolist())


def _fold_metrics(job: Job, scored: Scored) -> Json:
    cutoffs = list(scored.decision.cutoffs.values())
    return {
        "name": scored.fold.name,
        "threshold": cutoffs[0] if len(cutoffs) == 1 else None,
        **score(scored.predictions, None, scored.decision, job.settings.report),
    }


def _seen_patients(job: Job, scored: list[Scored]) -> np.ndarray | None:
    """Whether each image's patient was learnt by the model that scored it, as in a split by image."""
    people = [example.person for example in job.data.examples]
    if not any(people):
        return None
    seen = np.zeros(len(people), bool)
    for fold, *_ in scored:
        learnt = set(itertools.compress(people, fold.learnt)) - {None}
        seen |= fold.tested & np.array([person in learnt for person in people])
    return seen


def _report(job: Job, scored: list[Scored], by: str | None) -> Report:
    rows, predictions = _pooled(job, scored)
    predictor, history = restore_run(job.run)
    data = job.data.select(rows.tolist())
    audit = Audit(measure(data), data.examples, data)
    seen = _seen_patients(job, scored)
    if seen is not None:
        seen = seen[rows]
    metrics = {
        **metrics_of(predictor, predictions, audit, seen, job.settings.report),
        "scored_on": "cross-validation",
        "by": by,
        "folds": [_fold_metrics(job, one) for one in scored],
        "data": dataclasses.asdict(job.record.data),
        "epochs": len(history),
    }
    if predictor.spec.preprocessing.finds_lungs:
        metrics["refused"] = refusals(predictions, refused_labels(data.left_out))
    training = Training(job.settings, job.run.record(), history)
    return Report(metrics, predictions, predictor, data, audit, training)


def _bring_up_to_date(folder: Path, job: Job, by: str | None, finished: object) -> None:
    settings, task = job.settings, job.record.model.task
    together = kept_together(job.data, settings)
    folds = outer_folds(job.data, job.split, task, together, by, settings.seed)
    if job.split.summary.test:
        log.info("The source's own test part stays out of every fold, and scores the final model.")
    _write_record(folder, by, finished)

    recipe = recipe_of(settings, job.record.model)
    shares_features = recipe.main.on_features and recipe.refit
    fit = job.lead([mask for fold in folds for mask in _heads_of(fold)] if shares_features else ())
    now_finished = hashlib.sha256(repr(job.run.record().result).encode()).hexdigest()
    if finished == now_finished and (folder / "metrics.json").is_file():
        return
    scored = []
    for number, fold in enumerate(folds, start=1):
        if shares_features:
            scored.append(_from_shared_features(job, fit, fold))
        else:
            scored.append(_from_own_run(job, RunFolder(folder / "folds" / str(number)), fold))
    with staging(folder, last="metrics.json") as scratch:
        write_results(scratch, _report(job, scored, by))
    _write_record(folder, by, now_finished)


def folds_folder(workdir: PathLike | None, name: str) -> Path:
    return run_folder(workdir, f"{name}-folds")


def crossvalidate(
    config: Config, workdir: PathLike | None = None, *, by: str | None = None
) -> Result:
    """Cross-validates, or resumes, in `workdir`, whose `final` folder gets a model of all the data.

    Folds are `split.folds` groups of patients, or else the values of the column `by`.
    """
    given = make_settings(settings_of(config), {"split": {"test": 0, "scheme": "repeated"}})
    folder = folds_folder(workdir, given.name)
    by = None if by == "patient" else by
    earlier = _earlier_record(folder, by)
    final = RunFolder(folder / FINAL)
    settings = resolved(given, final)
    with final.locked():
        _bring_up_to_date(folder, open_job(final, settings), by, earlier.get("finished"))
    return Result(folder, read_json(folder / "metrics.json"))
