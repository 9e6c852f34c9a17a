"""Scoring a run or an export: on the run's test part, or on other data."""

import dataclasses
from collections.abc import Mapping

from cxr_jax.audit.measuring import measure
from cxr_jax.config import make_settings, source_options
from cxr_jax.data.refusals import refused_labels
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.refusals import refusals
from cxr_jax.files import PathLike, read_json
from cxr_jax.inference.description import own_results
from cxr_jax.inference.exporting import refresh_card
from cxr_jax.inference.ledger import record_evaluation
from cxr_jax.outputs import ResultFolder
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.report_page import Report
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.stored_split import write_left_out
from cxr_jax.settings import ReportSettings, Settings
from cxr_jax.workflows import selecting
from cxr_jax.workflows.applying import (
    Reading,
    Source,
    StoredModel,
    source_name,
    split_keys,
    unseen_images,
)
from cxr_jax.workflows.assessing import (
    assess_test_part,
    metrics_of,
    predict_set,
    with_alarms,
    write_results,
)
from cxr_jax.workflows.reopening import open_part

_REPORT_KEYS = ("report.prevalence", "report.age_bands")


def _on_test_part(model: StoredModel, masks: PathLike | None, keys: Mapping[str, str]) -> Report:
    run, training = model.folder, model.training
    if not training:
        raise UserError(f"{run.path} is an export, which has no test part. Add --data SOURCE.")
    split = run.split()
    if not split.of_parts("test"):
        raise UserError(
            f"{run.path} learnt from all its images, so it has no test part. Add --data SOURCE."
        )
    training = training._replace(settings=make_settings(training.settings, keys))
    examples = [image.example for image in split.images]
    audit = Audit(read_json(run.file("audit.json")), examples, None)
    test = selecting.with_masks(open_part(run, "test"), masks)
    features = model.cached_features(test)
    return assess_test_part(model.predictor, test, split, audit, training, features)


def _report_settings(model: StoredModel, keys: Mapping[str, str]) -> ReportSettings:
    own = model.training.settings if model.training else Settings()
    return make_settings(own, keys).report


def _on_other_data(
    model: StoredModel, source: Source, reading: Reading, settings: ReportSettings, name: str = ""
) -> Report:
    """Scores the model on `source`, and notes that for its card under `name`."""
    predictor = model.predictor
    unseen = unseen_images(model, source, reading)
    data = unseen.data
    audit = Audit(measure(data), data.examples, data)
    predictions = predict_set(predictor, data, model.cached_features(data))
    metrics = {
        **metrics_of(predictor, predictions, audit, unseen.seen_patients, settings),
        "scored_on": "other data",
        "data": dataclasses.asdict(data.summary()),
        "labels": {"blank": reading.options.blank, "uncertain": reading.options.uncertain},
        "internal": own_results(model.description),
        "calibrated": model.description.get("calibrated"),
        **unseen.notes,
    }
    if predictor.spec.preprocessing.finds_lungs and not reading.anyway:
        metrics["refused"] = refusals(predictions, refused_labels(data.left_out))
    report = Report(metrics, predictions, predictor, data, audit, model.training)
    report = with_alarms(report, model.description.get("alarms", ()))
    if not unseen.is_own:
        record_evaluation(model.folder.path, model.description, report.metrics, data.examples, name)
        if not model.training:
            refresh_card(model.folder.path)
    return report


def assess(
    path: PathLike,
    data: Source | None = None,
    out: PathLike | None = None,
    *,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    masks: PathLike | None = None,
    keys: Mapping[str, str] | None = None,
    anyway: bool = False,
    threshold: float | None = None,
    name: str = "",
) -> Report:
    """Scores the SOURCE `data`, or else the run's own test part. See `cxr_jax.evaluate`."""
    subject = [str(RunFolder(path).path), None if data is None else source_name(data)]
    folder = ResultFolder(out, "evaluation", subject) if out else None
    source_keys, report_keys = split_keys(keys, _REPORT_KEYS)
    if data is None and (label_map or source_keys or skip_bad or anyway):
        raise UserError(
            "--map-label, --skip-bad-files, --anyway and the data keys say how other data is read. "
            "Add --data SOURCE, or leave them out."
        )
    model = StoredModel.open(path, threshold)
    if data is None:
        report = with_alarms(_on_test_part(model, masks, report_keys))
    else:
        options = source_options(source_keys)
        reading = Reading(options, label_map or {}, skip_bad, anyway, masks)
        report = _on_other_data(model, data, reading, _report_settings(model, report_keys), name)
    if not folder:
        return report
    with folder.writing() as scratch:
        if data is not None:
            write_left_out(scratch / "left_out.csv", report.data.left_out)
        return dataclasses.replace(report, metrics=write_results(scratch, report))


def predictions_on(
    path: PathLike,
    data: Source,
    *,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    keys: Mapping[str, str] | None = None,
    anyway: bool = False,
) -> Predictions:
    """A run's, an export's or a cross-validation's predictions for the images that it has not seen.

    This is an evaluation like any other, so the model's card will list it.
    """
    model = StoredModel.open(path)
    reading = Reading(source_options(keys), label_map or {}, skip_bad, anyway)
    return _on_other_data(model, data, reading, _report_settings(model, {})).predictions
