"""Whether a run may go on with the config and the data that it is now given."""

import collections
import dataclasses
import json
import logging
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from cxr_jax.config import flatten, is_path
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import label_key
from cxr_jax.data.loading import announce, open_source, options_for, prepared_file
from cxr_jax.data.refusals import REFUSED
from cxr_jax.data.sources import list_source
from cxr_jax.data.splits import IN_A_LATER_PART, Split
from cxr_jax.errors import UserError, bullet_list
from cxr_jax.files import Json
from cxr_jax.runs.folder import RunFolder
from cxr_jax.runs.record import READER_VERSION, RunRecord
from cxr_jax.runs.stored_split import StoredSplit
from cxr_jax.settings import Settings
from cxr_jax.training import hosts
from cxr_jax.workflows.ancestry import starting_weights
from cxr_jax.workflows.reopening import Move, changed_files, open_stored

log = logging.getLogger(__name__)

# These do not change what any finished step computed.
_FREE_KEYS = (
    "name",
    "train.epochs",
    "train.checkpoint_seconds",
    "train.keep_checkpoints",
    "train.steps_per_dispatch",
    "report.decision",
    "report.sensitivity",
    "report.specificity",
    "report.prevalence",
    "report.age_bands",
)


class Earlier(NamedTuple):
    """What a run stored when it began. The first host reads it, and sends it to the others."""

    source: str
    record: RunRecord
    split: StoredSplit

    @classmethod
    def of(cls, run: RunFolder) -> Self:
        return cls(run.settings().data.source, run.record(), run.split())

    def to_json(self) -> Json:
        return {
            "source": self.source,
            "record": self.record.to_json(),
            "split": self.split.to_json(),
        }

    @classmethod
    def from_json(cls, sent: Json) -> Self:
        record = RunRecord.from_json(sent["record"])
        return cls(sent["source"], record, StoredSplit.from_json(sent["split"]))


def _same_weights(run: RunFolder, then: str, settings: Settings) -> bool:
    spec = run.record().model
    if not spec.weights:  # their hash was not recorded, so only a move is taken on trust
        return not Path(then).exists()
    now = starting_weights(spec, settings).origins
    return [origin.sha256 for origin in now] == [origin.sha256 for origin in spec.weights]


def check_same_settings(run: RunFolder, settings: Settings) -> None:
    """Paths may differ, as what they lead to is compared instead."""
    before, after = flatten(run.settings()), flatten(settings)

    def may_differ(name: str) -> bool:
        if not (is_path(name, before[name]) and is_path(name, after[name])):
            return name in _FREE_KEYS
        return name != "model.weights" or _same_weights(run, before[name], settings)

    changes = [
        f"{name}: {json.dumps(before[name])} there, {json.dumps(after[name])} here"
        for name in before
        if before[name] != after[name] and not may_differ(name)
    ]
    if changes:
        raise UserError(
            f"{run.path} holds a run of another config:{bullet_list(changes)}\n"
            "Choose another --workdir."
        )


def _data_has_changed(run: RunFolder, difference: str) -> UserError:
    return UserError(
        f"The data has changed since {run.path} began: {difference}. Restore the data, or choose "
        "another --workdir."
    )


def _matched_by_content(run: RunFolder, earlier: Earlier, data: Dataset) -> Dataset:
    """The rows of `data` in the order of the stored split, whatever their names and order now."""
    unmatched: dict[tuple[str, ...], collections.deque[int]]
    unmatched = collections.defaultdict(collections.deque)
    for row, (example, picture) in enumerate(zip(data.examples, data.pictures, strict=True)):
        unmatched[picture, example.label, example.patient, example.part].append(row)
    rows = []
    for image in earlier.split.images:
        then = image.example
        candidates = unmatched[image.picture, then.label, then.patient, then.part]
        if not candidates:
            raise _data_has_changed(
                run, f"the picture, label, patient or part of {then.path} differs"
            )
        rows.append(candidates.popleft())
    dropped = sum(item.reason in (IN_A_LATER_PART, REFUSED) for item in earlier.split.left_out)
    if len(data) != len(rows) + dropped:
        raise _data_has_changed(run, f"{len(rows) + dropped} images then, {len(data)} now")
    return data.select(rows)


def _check_listing(run: RunFolder, earlier: Earlier, move: Move, settings: Settings) -> None:
    """Refuses new images and other labels. What today's reader leaves out or refuses is no change."""
    try:
        file = prepared_file(move.now)
        options = options_for(earlier.record.model.task, settings.data)
        listed = file.open().examples if file else list_source(move.now, options).examples
    except UserError as error:
        log.warning("A new run would stop on this source: %s", error)
        return
    # A prepared file keeps the paths that its images had.
    place = str if file else move.of_path
    label_of = {place(image.example.path): image.example.label for image in earlier.split.images}
    for example in listed:
        if label_key(label_of.get(example.path, example.label)) != label_key(example.label):
            raise _data_has_changed(run, f"{example.path} has another label")
    then = earlier.record.data.images + earlier.record.data.skipped_files
    if len(listed) > then:
        raise _data_has_changed(run, f"{then} images then, {len(listed)} now")


def _reopened_by_path(run: RunFolder, earlier: Earlier, settings: Settings) -> Dataset:
    """For a run whose source today's reader may list otherwise: the very files that it began with."""
    move = Move(earlier.source, settings.data.source)
    _check_listing(run, earlier, move, settings)
    record = earlier.record
    data = open_stored(earlier.split.images, move, record.data.origin, record.model.preprocessing)
    if hosts.is_first() and (changed := changed_files(run, range(len(data)), data)):
        raise _data_has_changed(run, f"{changed[0]} is another picture")
    return data


def resumed_data(run: RunFolder, earlier: Earlier, settings: Settings) -> tuple[Dataset, Split]:
    """The run's images under its stored split, which is never drawn again."""
    if earlier.record.reader_version == READER_VERSION:
        preprocessing = earlier.record.model.preprocessing
        options = settings.data
        data = open_source(options.source, preprocessing, options, skip_bad=options.skip_bad_files)
        announce(data)
        data = _matched_by_content(run, earlier, data)
    else:
        data = _reopened_by_path(run, earlier, settings)
    parts = np.array([image.part for image in earlier.split.images])
    numbers = np.array([image.number for image in earlier.split.images])
    folds = np.array([image.fold for image in earlier.split.images])
    data = dataclasses.replace(data, left_out=earlier.split.left_out)
    return data, Split(parts, numbers, folds, earlier.record.split)
