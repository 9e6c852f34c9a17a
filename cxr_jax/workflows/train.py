"""Training a run, or resuming it, from a config."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cxr_jax.config import flatten, is_path, load_config, make_settings
from cxr_jax.data.sources import canonical
from cxr_jax.data.subgroups import band_starts
from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute
from cxr_jax.models.precision import check_precision
from cxr_jax.models.pretrained.dinov2_folder import is_repository
from cxr_jax.models.pretrained.fetching import PRETRAINED, RANDOM
from cxr_jax.models.pretrained.initial import takes_checkpoints
from cxr_jax.models.registry import create_model
from cxr_jax.models.suiting import suited_to_labels
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import Settings
from cxr_jax.training import hosts
from cxr_jax.upgrades import kept_on_resuming
from cxr_jax.workflows.job import Job
from cxr_jax.workflows.reopening import relocated
from cxr_jax.workflows.resuming import Earlier, check_same_settings, resumed_data
from cxr_jax.workflows.splitting import Fold
from cxr_jax.workflows.starting import begin

log = logging.getLogger(__name__)

type Config = ConfigDict | Mapping[str, Any] | PathLike


@dataclasses.dataclass(frozen=True)
class Result:
    workdir: Path
    # The content of metrics.json. It is empty with no test part, and on all hosts but the first.
    metrics: Json


def run_folder(workdir: PathLike | None, name: str) -> Path:
    return absolute(workdir or Path("runs") / name)


def settings_of(config: Config) -> Settings:
    if isinstance(config, ConfigDict | Mapping):
        return make_settings(config)
    return make_settings(load_config(config))


def _following_moves(settings: Settings, run: RunFolder) -> Settings:
    """A run's own config.json still leads to its data after both were moved together."""
    then = flatten(run.settings())
    moved = {
        name: relocated(value, run.path)
        for name, value in flatten(settings).items()
        if is_path(name, value) and value == then[name]
    }
    return make_settings(settings, moved)


def resolved(given: Settings, run: RunFolder) -> Settings:
    """The checked settings for the run in this folder, with absolute paths and no key left open."""
    if not given.data.source:
        raise UserError("This config names no data. Add --config.data.source=FOLDER_OR_MANIFEST.")
    paths = {"data.source": canonical(given.data.source)}
    if given.data.root:
        paths["data.root"] = str(absolute(given.data.root))
    weights = given.model.weights
    on_hub = is_repository(weights) and takes_checkpoints(given.model.name)
    if weights not in (PRETRAINED, RANDOM) and not on_hub:
        # A cross-validation's is its final model.
        paths["model.weights"] = str(RunFolder(weights).path)
    # A slip in these should not wait for the images to be decoded.
    model = create_model(given.model.name, 2, head=given.model.head)
    if given.train.precision != "auto":
        check_precision(given.train.precision, model)
    band_starts(given.report.age_bands)
    settings = make_settings(given, paths)
    if hosts.is_first() and run.has_begun():
        settings = _following_moves(settings, run)
    return suited_to_labels(settings)


def open_job(run: RunFolder, settings: Settings, fold: Fold | None = None) -> Job:
    """The run that the folder holds, or a new one. It writes nothing."""
    earlier = None
    if hosts.is_first() and run.has_begun():
        settings = make_settings(settings, kept_on_resuming(run.path, settings.report))
        check_same_settings(run, settings)
        earlier = Earlier.of(run)
    if hosts.layout().hosts > 1:
        sent = hosts.json_from_first(earlier and earlier.to_json())
        earlier = Earlier.from_json(sent) if sent else None
    if earlier:
        data, split = resumed_data(run, earlier, settings)
        record = earlier.record
    else:
        data, split, record = begin(settings, fold)
    log.info("Split: %s", split.summary.describe())
    hosts.check_same({"the data": data.fingerprint, "the split": split.summary.fingerprint})
    return Job(run, settings, data, split, record)


def train(config: Config, workdir: PathLike | None = None) -> Result:
    """Trains, or resumes, the run in `workdir`, and scores its test part.

    `config` is a config, a mapping of the keys that differ from the defaults, or a config's name.
    """
    with hosts.failing_together():
        given = settings_of(config)
        run = RunFolder(run_folder(workdir, given.name))
        settings = resolved(given, run)
        values = flatten(settings).items()
        hosts.check_same(
            {name: "a path" if is_path(name, value) else value for name, value in values}
        )
        if not hosts.is_first():
            open_job(run, settings).assist()
            return Result(run.path, {})
        with run.locked():
            open_job(run, settings).lead()
            return Result(run.path, run.results() if run.metrics.exists() else {})
