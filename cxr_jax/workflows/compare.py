"""Comparing runs, exports, cross-validations and tables of predictions on the same images."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cxr_jax.config import source_options
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import label_key
from cxr_jax.data.loading import prepared_file
from cxr_jax.data.sources import list_source
from cxr_jax.data.sources.columns import read_manifest_table
from cxr_jax.data.sources.findings import names_in
from cxr_jax.errors import UserError, suggestion
from cxr_jax.evaluation.comparison import compare
from cxr_jax.evaluation.contenders import Answers, Lineup, Truth, line_up, model_answers
from cxr_jax.evaluation.prediction_tables import table_answers
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json, PathLike, absolute, write_json
from cxr_jax.outputs import ResultFolder
from cxr_jax.reports.comparison_page import write_comparison
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import Columns, SourceOptions
from cxr_jax.tasks import Task, task_for
from cxr_jax.tasks.class_names import Disease, disease_class
from cxr_jax.workflows.applying import Source, StoredModel, source_name
from cxr_jax.workflows.evaluate import predictions_on
from cxr_jax.workflows.saved import EXPORT, Scored, model_kind, on_own_images


def _labelled_table(tables: Sequence[Path]) -> Path:
    for path in tables:
        if "label" in read_manifest_table(path, Columns()).columns:
            return path
    raise UserError(
        "None of these tables has a column 'label' with the truth. Add one, or --data SOURCE."
    )


def _listed_truth(source: Source, options: SourceOptions) -> Truth:
    """A source's labels. Its images are not opened, and need not be on this machine."""
    if isinstance(source, Dataset):
        return Truth(task_for(source.labels, source.findings), source.examples)
    if prepared_file(source_name(source)):
        raise UserError(f"{source} is prepared for a model. Give the source that it was made from.")
    listing = list_source(source_name(source), options)
    labels = sorted({example.label for example in listing.examples})
    findings = set(names_in(labels)) if listing.lists_findings else set()
    return Truth(task_for(labels, sorted(findings)), listing.examples)


def _stored_positive(path: PathLike) -> str:
    if model_kind(path) == EXPORT:
        return StoredModel.open(path).predictor.calibration.decision.positive
    return RunFolder(path).settings().report.positive


def _disease(task: Task, positive: str, models: Sequence[PathLike]) -> Disease | None:
    """Among two classes: the one that the user names, or else a model's own, or else by its name."""
    if not (task.exclusive and len(task.classes) == 2):
        if positive:
            raise UserError("--positive is for two classes. Here each gets its own comparison.")
        return None
    positive = positive or next(filter(None, map(_stored_positive, models)), "")
    spelling_of = {label_key(label): label for label in task.classes}
    if positive and label_key(positive) not in spelling_of:
        raise UserError(f"--positive names no class. {suggestion(positive, task.classes)}")
    return disease_class(task.classes, spelling_of.get(label_key(positive), ""))


def _on_data(path: PathLike, predict: Callable[[PathLike], Predictions]) -> Scored:
    predictions = predict(path)
    return Scored(path, predictions, [example.path for example in predictions.examples])


def _knows_patients(model: Scored) -> bool:
    return any(example.patient for example in model.predictions.examples)


def _lineup(
    paths: Sequence[PathLike],
    models: Sequence[Scored],
    truth: Truth,
    positive: str,
    label_map: Mapping[str, str],
) -> Lineup:
    """`paths` are everyone's, in order. Those that no model has are tables."""
    disease = _disease(truth.task, positive, [model.path for model in models])
    model_at = {model.path: model for model in models}

    def answers(path: PathLike) -> Answers:
        if path not in model_at:
            return table_answers(str(path), absolute(path), truth, disease, label_map)
        _, predictions, keys = model_at[path]
        return model_answers(str(path), model_kind(path), predictions, keys, truth)

    return line_up(truth, list(map(answers, paths)), disease.name if disease else "")


def _check_arguments(paths: Sequence[PathLike], has_options_for_no_data: bool) -> None:
    if len(paths) < 2:
        raise UserError("A comparison takes two or more runs or tables of predictions.")
    if missing := [path for path in paths if not absolute(path).exists()]:
        raise UserError(f"{missing[0]} does not exist. Give a run, an export or a CSV file.")
    if has_options_for_no_data:
        raise UserError(
            "--skip-bad-files, --anyway and the data keys say how other data is read. "
            "Add --data SOURCE, or leave them out."
        )


def compare_runs(
    first: PathLike,
    others: Sequence[PathLike],
    data: Source | None = None,
    out: PathLike | None = None,
    *,
    positive: str = "",
    label_map: Mapping[str, str] | None = None,
    keys: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    anyway: bool = False,
) -> list[Json]:
    """Each of `others` against `first`, with paired differences, intervals and p-values.

    Each is a run, an export, a cross-validation or a CSV of predictions. They are compared on the
    images of the SOURCE `data` that no model has seen, or else on their own test images.
    `out` gets comparison.json, comparison.html and the ROC curves. `positive` names the disease among
    two classes. The other arguments say how `data` is read, as for `evaluate`.
    """
    paths = [first, others] if isinstance(others, str | os.PathLike) else [first, *others]
    _check_arguments(paths, data is None and bool(keys or skip_bad or anyway))
    subject = [[str(absolute(path)) for path in paths], None if data is None else source_name(data)]
    folder = ResultFolder(out, "comparison", subject) if out else None

    model_paths = [path for path in paths if absolute(path).is_dir()]
    if data is None:
        models = on_own_images(model_paths)
    else:
        predict = functools.partial(
            predictions_on,
            data=data,
            label_map=label_map,
            keys=keys,
            skip_bad=skip_bad,
            anyway=anyway,
        )
        models = [_on_data(path, predict) for path in model_paths]
    if models:
        # The truth comes from a model that knows the patients, if any does.
        _, reference, image_keys = max(models, key=_knows_patients)
        truth = Truth(reference.task, reference.examples, image_keys)
    else:
        source = _labelled_table(list(map(absolute, paths))) if data is None else data
        truth = _listed_truth(source, source_options(keys, {"split": ""}))
    lineup = _lineup(paths, models, truth, positive, label_map or {})

    comparisons = [compare(lineup, other) for other in range(1, len(paths))]
    if folder:
        with folder.writing() as scratch:
            write_json(scratch / "comparison.json", comparisons)
            write_comparison(scratch, lineup, comparisons, on_other_data=data is not None)
    return comparisons
