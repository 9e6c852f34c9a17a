"""Scoring a restored classifier: on its run's test part, or on other data."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cxr_jax.audit.measuring import measure
from cxr_jax.data.loading import open_source
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.sources.manifest import DEFAULT_COLUMNS
from cxr_jax.errors import UserError
from cxr_jax.evaluation.scoring import Predictions, apply_thresholds, score
from cxr_jax.experiment.selecting import match_labels, open_part, trained_on, with_masks
from cxr_jax.explain.checks import mask_scores, randomisation
from cxr_jax.files import PathLike, read_json, write_csv, write_json
from cxr_jax.reports.pages import Report, write_report
from cxr_jax.runs.classifier import Classifier
from cxr_jax.runs.folder import RunFolder, output_folder
from cxr_jax.runs.restoring import is_export, restore


def _assess(
    run: RunFolder,
    classifier: Classifier,
    data: PreparedSet,
    rows: np.ndarray,
    audit: dict[str, Any],
    about: dict[str, Any],
    out: Path | None,
    summaries: np.ndarray | None = None,
) -> dict[str, Any]:
    probabilities = (
        (output["probabilities"] for output in classifier.outputs(data.images(rows)))
        if summaries is None
        else classifier.probabilities_from(summaries[row] for row in rows)
    )
    progress = tqdm(probabilities, "Scoring", len(rows), leave=False, unit="image", disable=None)
    predictions = Predictions(
        classifier.classes, [data.examples[row] for row in rows], np.array(list(progress))
    )
    own = None if is_export(run) else run
    seen = {e.patient for e in own.examples()[0] if e.part != "test"} - {""} if own else set()
    metrics = {
        **score(predictions, seen),
        "thresholds": apply_thresholds(predictions, classifier.thresholds),
        "temperature": classifier.temperature,
        "probes": audit["probes"],
        "model": classifier.spec["name"],
        **about,
    }
    if not out:
        return metrics
    if classifier.has_heat_maps:
        metrics["heat_maps"] = {
            **mask_scores(classifier, data, rows, predictions.labels),
            "randomisation": randomisation(classifier, data, rows),
        }
    predictions.write(out / "predictions.csv")
    write_json(out / "audit.json", audit)
    write_report(out, Report(metrics, predictions, audit, classifier, data, rows, own))
    write_json(out / "metrics.json", metrics)  # last, as it marks the results as complete
    return metrics


def _about_own_test(run: RunFolder) -> dict[str, Any]:
    record = run.record()
    return {
        "scored_on": "test",
        "data": record["data"],
        "split": record["split"],
        "epochs": len(run.history()),
    }


def assess_test_part(
    run: RunFolder, data: PreparedSet, parts: np.ndarray, summaries: np.ndarray | None
) -> None:
    """Writes the run's own results. Restoring first proves that the checkpoint gives them.

    `summaries` are a frozen backbone's outputs for all of `data`, where training has made them.
    """
    rows, audit = np.flatnonzero(parts == "test"), measure(data, parts)
    _assess(run, restore(run.path), data, rows, audit, _about_own_test(run), run.path, summaries)


def _stored_audit(run: RunFolder) -> dict[str, Any]:
    run.results()
    audit = read_json(run.path / "audit.json")
    for pair in audit["duplicates"]["pairs"]:
        pair["rows"] = None  # they count the whole set, and only the test part is open
    return audit


def evaluate(
    path: PathLike,
    data: PathLike | None = None,
    out: PathLike | None = None,
    *,
    label_map: Mapping[str, str] | None = None,
    columns: Mapping[str, str] = DEFAULT_COLUMNS,
    skip_bad: bool = False,
    masks: PathLike | None = None,
) -> dict[str, Any]:
    """The content of metrics.json, for the SOURCE `data` or else for the run's own test part.

    `masks` is a manifest whose lung_mask and lesion_mask columns apply to the images that it lists.
    """
    run, folder = RunFolder(path), output_folder(out) if out else None
    classifier = restore(path)
    if data is None:
        if is_export(run):
            raise UserError(f"{run.path} is an export, which has no test part. Add --data SOURCE.")
        audit, (images, rows) = _stored_audit(run), open_part(run, "test")
        return _assess(
            run, classifier, with_masks(images, masks), rows, audit, _about_own_test(run), folder
        )

    images = open_source(str(data), classifier.image_size, columns, skip_bad=skip_bad, tfds=False)
    audit = measure(images)
    labels = match_labels(images, classifier.classes, label_map or {})
    relabelled = [dataclasses.replace(e, label=labels[e.label]) for e in images.examples]
    wanted = np.array([bool(e.label) for e in relabelled])
    known = np.zeros_like(wanted) if is_export(run) else trained_on(run, images) & wanted
    rows = np.flatnonzero(wanted & ~known)
    if not len(rows):
        raise UserError(
            f"No image of {data} is left to score: the model trained on {known.sum()} of them. Give other data."
        )
    about = {
        "scored_on": "other data",
        "data": images.summary(),
        "left_out": {
            "trained_on": None if is_export(run) else int(known.sum()),
            "by_label_map": int((~wanted).sum()),
        },
    }
    if folder:
        write_csv(
            folder / "left_out.csv",
            ["path", "label"],
            ([e.path, e.label] for e, seen in zip(images.examples, known, strict=True) if seen),
        )
    images = with_masks(dataclasses.replace(images, examples=relabelled), masks)
    return _assess(run, classifier, images, rows, audit, about, folder)
