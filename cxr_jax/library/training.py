"""Training and cross-validating on any data, with results as tables."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from cxr_jax.config import flatten, load_config, make_config
from cxr_jax.files import PathLike, read_csv
from cxr_jax.library.inputs import Input, Keys, input_of, merged_keys
from cxr_jax.library.results import Result, Scored
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import KEYS, SOURCE_KEYS
from cxr_jax.workflows import crossvalidate as crossvalidating
from cxr_jax.workflows import train as training
from cxr_jax.workflows.train import Config

type Workflow = Callable[[ConfigDict, Path], training.Result]


def _result(done: training.Result, given: Input | None = None, source: str = "") -> Result:
    """Reads the predictions at once, as a later call may replace them."""
    saved = done.workdir / "predictions.csv"
    rows = read_csv(saved) if done.metrics and saved.is_file() else []
    return Result(done.workdir, done.metrics, Scored(rows, given, source))


def _input_for(config: ConfigDict, data: Any, keys: Keys) -> Input:
    """The data under the config's own way of reading it, which the call's keys overrule."""
    values = flatten(config)
    changed = {name: values[name] for name in SOURCE_KEYS if values[name] != KEYS[name].default}
    asked = {name: value for name, value in keys.items() if name in SOURCE_KEYS}
    return input_of(data, asked, defaults=changed, skip_bad=config.data.skip_bad_files)


def _run(workflow: Workflow, config: ConfigDict, workdir: Path, data: Any, keys: Keys) -> Result:
    if data is None:
        return _result(workflow(config, workdir))
    given = _input_for(config, data, keys)
    RunFolder(workdir).has_begun()  # nothing is copied into someone else's folder
    with given.source(workdir) as source:
        own = {"data.source": source, "data.skip_bad_files": given.skip_bad}
        done = workflow(make_config(config, given.keys, own), workdir)
    return _result(done, given, source)


def _config(config: Config, keys: Keys) -> ConfigDict:
    if isinstance(config, ConfigDict | Mapping):
        return make_config(config, keys)
    return load_config(config, keys)


def train(
    config: Config = "best",
    workdir: PathLike | None = None,
    *,
    data: Any = None,
    columns: Mapping[str, str] | None = None,
    keys: Keys | None = None,
) -> Result:
    """Trains, or resumes, the run in `workdir`, and scores its test part.

    `config` is a config, a mapping of the keys that differ from the defaults, or a config's name.
    `data` is a SOURCE, a DataFrame, `(images, labels)`, or what `load_data` returned.
    `columns` names columns by role, and `keys` sets any config keys, as in {"seed": 1}.
    """
    keys = merged_keys(columns, keys)
    config = _config(config, keys)
    folder = training.run_folder(workdir, config.name)
    return _run(training.train, config, folder, data, keys)


def crossvalidate(
    config: Config = "best",
    workdir: PathLike | None = None,
    *,
    data: Any = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    keys: Keys | None = None,
) -> Result:
    """Cross-validates, or resumes, in `workdir`, whose `final` folder gets a model of all the data.

    Folds are groups of patients, or else the values of the column `by`. The rest is as for `train`.
    """
    keys = merged_keys(columns, keys)
    config = _config(config, keys)
    folder = crossvalidating.folds_folder(workdir, config.name)
    return _run(functools.partial(crossvalidating.crossvalidate, by=by), config, folder, data, keys)
