"""Which images of another source a model is scored on, and under which labels."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.duplicates.pairs import duplicates_among
from cxr_jax.data.examples import Example
from cxr_jax.data.groups import connected_groups
from cxr_jax.data.sources import read_masks
from cxr_jax.data.sources.parts import latest
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.stored_split import StoredImage
from cxr_jax.workflows.reopening import relocated

OTHER_PART = "in the source's own training or validation part"
HELD_OUT_PART = "in the source's own held-out part"
TRAINED_ON = "copy of an image that the model trained on"
CALIBRATED_ON = "copy of an image that the model was calibrated on"


def _is_held_out(data: Dataset) -> np.ndarray:
    """Which images are in the last of the source's own train, validation and test parts."""
    parts = [example.part or "train" for example in data.examples]
    return np.array(parts) == latest(parts)


def held_out_part(data: Dataset) -> Dataset:
    """Of a source that has no split of its own, that is all."""
    return data.without(~_is_held_out(data), OTHER_PART)


def without_held_out_part(data: Dataset) -> Dataset:
    """A source that has no split of its own stays whole."""
    held_out = _is_held_out(data)
    return data if held_out.all() else data.without(held_out, HELD_OUT_PART)


class Overlap(NamedTuple):
    """What each image of a set shares with a run's training and validation parts."""

    picture: np.ndarray  # it is a copy of one of theirs, exact or near
    patient: np.ndarray | None  # its patient is one of theirs; None if theirs are unknown
    id_only: np.ndarray  # its patient's id is one of theirs, but was given by someone else
    tested: np.ndarray  # it is a copy of one in the run's test part


def _numbers_patients_alike(
    stored: Sequence[StoredImage], data: Dataset, groups: np.ndarray
) -> bool:
    """Whether the radiographs that the run and the set have in common bear the same patient ids."""
    patient_of = {
        group: image.example.patient for group, image in zip(groups, stored, strict=False)
    }
    pairs = [
        (patient_of[group], example.patient)
        for group, example in zip(groups[len(stored) :], data.examples, strict=True)
        if example.patient and patient_of.get(group)
    ]
    return 2 * sum(theirs == ours for theirs, ours in pairs) > len(pairs)


def overlap_with(run: RunFolder, data: Dataset) -> Overlap:
    stored = run.split().images
    pictures = [image.picture for image in stored] + data.pictures
    pairs = duplicates_among(pictures, np.concatenate([run.thumbnails(), data.thumbnails]))
    groups = connected_groups(len(pictures), [pair.rows for pair in pairs])
    learnt = [row for row, image in enumerate(stored) if image.part != "test"]
    copies = np.isin(groups[len(stored) :], groups[learnt])

    sites_of: dict[str, set[str]] = {}
    for example in (stored[row].example for row in learnt):
        if example.patient:
            sites_of.setdefault(example.patient, set()).add(example.site)
    same_source = data.name == relocated(run.settings().data.source, run.path)
    same_ids = same_source or _numbers_patients_alike(stored, data, groups)

    def is_seen(example: Example) -> bool:
        # Where both sides name the id's site, that decides. Otherwise the source does.
        sites = sites_of.get(example.patient, ())
        return any(site == example.site if site and example.site else same_ids for site in sites)

    seen = np.array([is_seen(example) for example in data.examples])
    same_id = np.array([example.patient in sites_of for example in data.examples])
    tested = np.isin(groups[len(stored) :], groups[: len(stored)]) & ~copies
    return Overlap(copies, seen if sites_of else None, same_id & ~seen, tested)


def with_masks(data: Dataset, manifest: PathLike | None) -> Dataset:
    """The set with the lung and lesion masks that `manifest` gives for its files."""
    if manifest is None:
        return data
    masks = read_masks(absolute(manifest))
    if not any(masks.get(example.path) for example in data.examples):
        raise UserError(
            f"{manifest} gives no lung_mask or lesion_mask for any of these images. Its paths "
            "must name the same files."
        )
    examples = [
        dataclasses.replace(example, metadata={**example.metadata, **masks.get(example.path, {})})
        for example in data.examples
    ]
    return dataclasses.replace(data, examples=examples)
