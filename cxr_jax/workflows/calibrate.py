"""Making an export whose risks and thresholds suit a new site, from a small labelled sample."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cxr_jax.config import make_settings, source_options
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.groups import person_numbers
from cxr_jax.errors import UserError
from cxr_jax.evaluation.alarms import with_new_decision
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import Json, PathLike, absolute
from cxr_jax.inference.description import shareable_data, state_of
from cxr_jax.inference.exporting import Shared, check_export_folder, write_export
from cxr_jax.inference.fingerprints import Fingerprints
from cxr_jax.inference.ledger import evaluations_of
from cxr_jax.inference.population import population_of
from cxr_jax.inference.seen import seen_by
from cxr_jax.inference.site_calibration import SiteSample
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks.decision import BALANCED, SENSITIVITY, SPECIFICITY, Decision, wanted_decision
from cxr_jax.workflows.applying import Reading, Source, StoredModel, split_keys, unseen_images
from cxr_jax.workflows.assessing import logits_of_set

_REPORT_KEYS = ("report.decision", "report.sensitivity", "report.specificity", "report.positive")
_NOT_DRAWN = "not drawn for the sample"


class Calibrated(NamedTuple):
    folder: Path  # the new export
    sample: list[str]  # the paths of the images that it was calibrated on
    record: Json  # "calibrated" in its model.json
    alarms: list[Json]


def _wanted(stored: Decision, keys: Mapping[str, str]) -> ReportSettings:
    """The model keeps an aim. Any other rule becomes `balanced`, as a fixed threshold suits no site."""
    own: Json = {"report.decision": BALANCED, "report.positive": stored.positive}
    if stored.rule in (SENSITIVITY, SPECIFICITY):
        own |= {"report.decision": stored.rule, f"report.{stored.rule}": stored.aim}
    report = make_settings(own, keys).report
    for aim in (SENSITIVITY, SPECIFICITY):
        if f"report.{aim}" in keys and report.decision != aim:
            raise UserError(
                f"report.{aim} sets the threshold only with --config.report.decision={aim}."
            )
    return report


def draw_sample(patients: np.ndarray, images: int, seed: int) -> np.ndarray:
    """Which images belong to patients drawn at random until they have `images` between them."""
    order = np.random.default_rng(seed).permutation(patients.max() + 1)
    totals = np.bincount(patients)[order].cumsum()
    return np.isin(patients, order[: np.searchsorted(totals, images) + 1])


def _drawn(data: Dataset, images: int, seed: int) -> Dataset:
    if not 0 < images <= len(data):
        raise UserError(f"--images must be from 1 to the {len(data)} usable images, not {images}.")
    if seed < 0:
        raise UserError(f"--seed must be at least 0, not {seed}.")
    return data.without(~draw_sample(person_numbers(data.examples), images, seed), _NOT_DRAWN)


def site_sample(model: StoredModel, data: Dataset, report: ReportSettings) -> SiteSample:
    predictor = model.predictor
    logits = logits_of_set(predictor, data, model.cached_features(data))
    before = Predictions.of_logits(
        predictor.spec.task, data.examples, logits, predictor.calibration
    )
    return SiteSample(before, logits, predictor.calibration, report)


def calibrate(
    path: PathLike,
    data: Source,
    out: PathLike,
    *,
    images: int | None = None,
    seed: int = 0,
    label_map: Mapping[str, str] | None = None,
    skip_bad: bool = False,
    keys: Mapping[str, str] | None = None,
    anyway: bool = False,
) -> Calibrated:
    """Writes an export of a run or an export to `out`, with its calibration fitted on `data`.

    With `images`, only about that many are used: whole patients, drawn at random under `seed`.
    `keys` are config keys that say how the source is read, and "report.decision" with its aims.
    """
    source_keys, report_keys = split_keys(keys, _REPORT_KEYS)
    model = StoredModel.open(path)
    predictor, task = model.predictor, model.predictor.spec.task
    report = _wanted(predictor.calibration.decision, report_keys)
    task.check_decision(wanted_decision(report))
    reading = Reading(source_options(source_keys), label_map or {}, skip_bad, anyway)
    sample = unseen_images(model, data, reading, for_calibration=True).data
    if images is not None:
        sample = _drawn(sample, images, seed)
    record: Json = {
        "data": shareable_data(dataclasses.asdict(sample.summary())),
        "population": population_of(sample.examples),
    }
    check_export_folder(absolute(out), {**model.description, "calibrated": record})

    site = site_sample(model, sample, report)
    fit = site.fit()
    record["outlook"] = site.outlook(fit)
    record["unchanged"] = [name for name in task.classes if name not in fit.fitted]
    predictor.calibration = fit.calibration
    decision = dataclasses.asdict(fit.calibration.decision)
    description = {
        **model.description,
        "state": state_of(fit.calibration),
        "calibrated": record,
        "alarms": with_new_decision(model.description.get("alarms", ()), decision),
        "evaluations": evaluations_of(model.folder.path, model.description),
    }
    seen = seen_by(path)
    pictures = seen.calibrated | Fingerprints.of(sample.pictures, sample.thumbnails)
    folder = write_export(Shared(predictor, description, seen._replace(calibrated=pictures)), out)
    paths = [example.path for example in sample.examples]
    return Calibrated(folder, paths, record, description["alarms"])
