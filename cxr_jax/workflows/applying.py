"""Applying a stored model to another source, less the pictures that the model has seen."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import count_reasons, describe_reasons
from cxr_jax.data.loading import announce, open_source, options_for
from cxr_jax.data.refusals import find_problems, without_refused
from cxr_jax.data.sources import canonical
from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike
from cxr_jax.inference.description import describe_run
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import export_record, is_export, restore, restore_run
from cxr_jax.inference.seen import seen_by
from cxr_jax.reports.methods import Training
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import SourceOptions
from cxr_jax.training.feature_table import FeatureTable
from cxr_jax.training.features import FeatureExtractor
from cxr_jax.workflows import relabelling, selecting

log = logging.getLogger(__name__)

type Source = PathLike | Dataset


@dataclasses.dataclass(frozen=True)
class StoredModel:
    """The model of a run, a cross-validation or an export."""

    folder: RunFolder
    predictor: Predictor
    training: Training | None  # None for an export
    description: Json  # what an export says of it

    @classmethod
    def open(cls, path: PathLike, threshold: float | None = None) -> Self:
        folder = RunFolder(path)
        if is_export(path):
            predictor, training = restore(path), None
            description = export_record(folder.path)
        else:
            trained = restore_run(folder)
            predictor = trained.predictor
            training = Training(folder.settings(), folder.record(), trained.history)
            description = describe_run(folder, trained)
        predictor.calibration = predictor.calibration.at_threshold(predictor.spec.task, threshold)
        return cls(folder, predictor, training, description)

    @property
    def picked_finding(self) -> str:
        return self.description["data"].get("picked_finding", "")

    def cached_features(self, data: Dataset) -> FeatureTable | None:
        """A frozen backbone's features, which every run on that backbone shares through the cache."""
        spec = self.predictor.spec
        model = spec.build(freeze_backbone=self.description.get("frozen_backbone", False))
        if not getattr(model, "freeze_backbone", False):  # a user's whole model has no backbone
            return None
        variables = self.predictor.variables
        return FeatureExtractor(model, spec.preprocessing, variables, spec.precision).table(data)


@dataclasses.dataclass(frozen=True)
class Reading:
    """How another source is read."""

    options: SourceOptions
    label_map: Mapping[str, str]
    skip_bad: bool = False
    anyway: bool = False  # keeps pictures that seem to be no frontal chest films
    masks: PathLike | None = None


class Unseen(NamedTuple):
    data: Dataset
    seen_patients: np.ndarray | None  # for each image, where that can be known
    notes: Json  # what metrics.json says of the overlap
    is_own: bool = False  # whether every picture is in the run's own test part


def split_keys(
    keys: Mapping[str, str] | None, report_keys: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The keys that say how a source is read, and those of `report_keys` that are given."""
    of_source = dict(keys or {})
    of_report = {name: of_source.pop(name) for name in report_keys if name in of_source}
    for name in of_source:
        if name.startswith("report."):
            raise UserError(
                f"Of the report's keys, only {', '.join(report_keys)} can be set here, not {name}."
            )
    return of_source, of_report


def source_name(source: Source) -> str:
    return source.name if isinstance(source, Dataset) else canonical(str(source))


def _check_some_left(data: Dataset) -> None:
    if not len(data):
        counts = describe_reasons(count_reasons(data.left_out))
        raise UserError(f"No image of {data.name} is left to score. Left out: {counts}.")


def _open(model: StoredModel, source: Source, reading: Reading, for_calibration: bool) -> Dataset:
    """The source's usable images, under the model's own labels."""
    spec = model.predictor.spec
    if isinstance(source, Dataset):
        data = source
    else:
        options = options_for(spec.task, reading.options)
        data = open_source(
            source_name(source), spec.preprocessing, options, skip_bad=reading.skip_bad
        )
        announce(data)
    relabelling.check_mapped_labels_exist(data, reading.label_map)
    data = selecting.with_masks(data, reading.masks)
    data = (
        selecting.without_held_out_part(data) if for_calibration else selecting.held_out_part(data)
    )
    data = relabelling.relabelled(data, spec.task, reading.label_map, model.picked_finding)
    _check_some_left(data)
    if reading.anyway:
        return data
    problems = find_problems(data, "score them all the same with --anyway")
    return without_refused(data, problems, [""] * len(data))


def unseen_images(
    model: StoredModel, source: Source, reading: Reading, *, for_calibration: bool = False
) -> Unseen:
    """The images of `source` that the model neither trained nor was calibrated on.

    A new calibration may use an earlier one's images, and never those that an evaluation would.
    """
    data = _open(model, source, reading, for_calibration)
    seen = seen_by(model.folder.path)
    if not seen.trained.complete:
        log.warning(
            "This model, or one that it started from, was exported without fingerprints, so some "
            "pictures that it trained on may not be left out."
        )
    trained = seen.trained.match(data.pictures, data.thumbnails)
    overlap = selecting.overlap_with(model.folder, data) if model.training else None
    if overlap:
        trained |= overlap.picture
    calibrated = seen.calibrated.match(data.pictures, data.thumbnails) & ~trained
    calibrated &= not for_calibration
    kept = ~(trained | calibrated)
    people_left_out = {data.examples[row].person for row in np.flatnonzero(~kept)} - {None}
    data = data.without(trained, selecting.TRAINED_ON)
    data = data.without(calibrated[~trained], selecting.CALIBRATED_ON)
    _check_some_left(data)

    reasons = count_reasons(data.left_out)
    same_patient = np.array([example.person in people_left_out for example in data.examples])
    notes = {
        "patients_checked": overlap is not None,
        "same_id_as_in_training": int(overlap.id_only[kept].sum()) if overlap else 0,
        "same_patient_as_left_out": int(same_patient.sum()),
        "left_out": {
            "trained_on": reasons[selecting.TRAINED_ON] if len(seen.trained) else None,
            "calibrated_on": reasons[selecting.CALIBRATED_ON],
            "by_label_map": reasons[relabelling.UNMAPPED],
            "other_parts": reasons[selecting.OTHER_PART],
        },
    }
    if overlap is None:
        return Unseen(data, None, notes)
    seen_patients = None if overlap.patient is None else overlap.patient[kept] | same_patient
    return Unseen(data, seen_patients, notes, bool(overlap.tested[kept].all()))
