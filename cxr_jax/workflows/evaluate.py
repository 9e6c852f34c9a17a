"""Scoring a run or an export: on the run's test part, or on other data."""

import collections
import dataclasses
from collections.abc import Mapping

from cxr_jax.audit.measuring import measure
from cxr_jax.config import source_options
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.loading import announce, open_source
from cxr_jax.data.refusals import find_problems, refused_labels, without_refused
from cxr_jax.data.sources import canonical
from cxr_jax.errors import UserError
from cxr_jax.evaluation.scoring import refusals
from cxr_jax.files import Json, PathLike, read_json
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import is_export, restore, restore_run
from cxr_jax.outputs import ResultFolder
from cxr_jax.reports.audit_page import Audit
from cxr_jax.reports.methods import Training
from cxr_jax.reports.report_page import Report
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.stored_split import write_left_out
from cxr_jax.training.feature_table import FeatureTable
from cxr_jax.training.features import FeatureExtractor
from cxr_jax.workflows import selecting
from cxr_jax.workflows.assessing import assess_test_part, metrics_of, predict_set, write_results
from cxr_jax.workflows.reopening import open_part
from cxr_jax.workflows.starting import recipe_of


def _restore(run: RunFolder) -> tuple[Predictor, Training | None]:
    if is_export(run.path):
        return restore(run.path), None
    predictor, history = restore_run(run)
    return predictor, Training(run.settings(), run.record(), history)


def _cached_features(
    predictor: Predictor, training: Training | None, data: Dataset
) -> FeatureTable | None:
    """A frozen backbone's features, which every run on that backbone shares through the cache."""
    spec = predictor.spec
    if not (training and recipe_of(training.settings, spec).stages[-1].on_features):
        return None
    model = spec.build(freeze_backbone=True)
    return FeatureExtractor(model, spec.preprocessing, predictor.variables).table(data)


def _on_test_part(run: RunFolder, masks: PathLike | None) -> Report:
    predictor, training = _restore(run)
    if not training:
        raise UserError(f"{run.path} is an export, which has no test part. Add --data SOURCE.")
    split = run.split()
    examples = [image.example for image in split.images]
    audit = Audit(read_json(run.file("audit.json")), examples, None)
    test = selecting.with_masks(open_part(run, "test"), masks)
    return assess_test_part(
        predictor, test, split, audit, training, _cached_features(predictor, training, test)
    )


def _check_some_left(data: Dataset) -> None:
    if not len(data):
        reasons = data.summary().left_out
        counts = ", ".join(f"{count} ({reason})" for reason, count in reasons.items())
        raise UserError(f"No image of {data.name} is left to score. Left out: {counts}.")


def _on_other_data(
    run: RunFolder, predictor: Predictor, training: Training | None, data: Dataset, anyway: bool
) -> Report:
    _check_some_left(data)
    if not anyway:
        problems = find_problems(data, "score them all the same with --anyway")
        data = without_refused(data, problems, [""] * len(data))
    seen, namesakes = None, 0
    if training:
        overlap = selecting.overlap_with(run, data)
        data = data.without(overlap.picture, selecting.TRAINED_ON)
        _check_some_left(data)
        seen = None if overlap.patient is None else overlap.patient[~overlap.picture]
        namesakes = int(overlap.id_only[~overlap.picture].sum())
    audit = Audit(measure(data), data.examples, data)
    predictions = predict_set(predictor, data, _cached_features(predictor, training, data))
    reasons = collections.Counter(item.reason for item in data.left_out)
    metrics = {
        **metrics_of(predictor, predictions, audit, seen),
        "scored_on": "other data",
        "data": dataclasses.asdict(data.summary()),
        "same_id_as_in_training": namesakes,
        "left_out": {
            "trained_on": reasons[selecting.TRAINED_ON] if training else None,
            "by_label_map": reasons[selecting.UNMAPPED],
            "other_parts": reasons[selecting.OTHER_PART],
        },
    }
    if predictor.spec.preprocessing.finds_lungs and not anyway:
        metrics["refused"] = refusals(predictions, refused_labels(data.left_out))
    return Report(metrics, predictions, predictor, data, audit, training)


def evaluate(
    path: PathLike,
    data: PathLike | None = None,
    out: PathLike | None = None,
    *,
    label_map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    masks: PathLike | None = None,
    keys: Mapping[str, str] | None = None,
    anyway: bool = False,
) -> Json:
    """The content of metrics.json, for the SOURCE `data` or else for the run's own test part.

    `masks` is a manifest whose lung_mask and lesion_mask columns apply to the images that it lists.
    `keys` are config keys that say how the source is read, such as "data.root".
    With `anyway`, pictures that seem to be no frontal chest films are scored too.
    """
    run = RunFolder(path)
    source = None if data is None else canonical(str(data))
    folder = ResultFolder(out, "evaluation", [str(run.path), source]) if out else None
    if source is None:
        if label_map or columns or keys or skip_bad or anyway:
            raise UserError(
                "--map-label, --skip-bad-files, --anyway and config keys say how other data is read. "
                "Add --data SOURCE, or leave them out."
            )
        report = _on_test_part(run, masks)
    else:
        predictor, training = _restore(run)
        options = source_options(keys, columns)
        images = open_source(source, predictor.spec.preprocessing, options, skip_bad=skip_bad)
        announce(images)
        selecting.check_mapped_labels_exist(images, label_map or {})
        images = selecting.held_out_part(selecting.with_masks(images, masks))
        images = selecting.relabelled(images, predictor.classes, label_map or {})
        report = _on_other_data(run, predictor, training, images, anyway)
    if not folder:
        return report.metrics
    with folder.writing() as scratch:
        if source:
            write_left_out(scratch / "left_out.csv", report.data.left_out)
        return write_results(scratch, report)
