import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np

from cxr_jax import make_config, ops, recipes
from cxr_jax.files import write_json
from cxr_jax.runs.checkpoints import read_checkpoint, saved_steps

ROOT = Path(__file__).parent.parent
PLUGIN = ROOT / "tests" / "tiny.py"


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=1e-4):
    """Every leaf agrees to `tolerance` of its largest value."""
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def assert_matches_plain(function, *arguments, reference=None):
    """Value and gradients equal those of `reference`, or else of the untuned path."""

    def evaluate(f):
        def both(*arguments):
            y, pullback = jax.vjp(f, *arguments)
            return y, pullback(normal(*y.shape))

        return jax.jit(both)(*arguments)

    actual = evaluate(function)
    with ops.plain_ops():
        assert_close(actual, evaluate(reference or function))


def tiny_config(source, **overrides):
    settings = {
        "data": {"source": str(source), "image_size": 24},
        "model": {"name": "tiny", "weights": "none"},
        "train": {"epochs": 3, "batch_size": 8, "learning_rate": 3e-3, "schedule": "constant"},
    }
    return make_config(
        recipes.gentle(), settings, {k.replace("__", "."): v for k, v in overrides.items()}
    )


def sgd_config(source, **overrides):
    """For comparing runs that round differently, whose errors Adam would blow up to whole steps."""
    settings = {"train.optimizer": "sgd", "train.batch_size": 7, "train.epochs": 2}
    return tiny_config(source, **{**settings, **overrides})


def frozen_config(source, **overrides):
    settings = {
        "data": {"source": str(source), "image_size": 24},
        "model": {"name": "tiny", "head": "statistics", "weights": "none"},
        "train": {"epochs": 4, "batch_size": 8},
    }
    return make_config(recipes.texture(), settings, overrides)


def launch(*arguments, prelude="", **environment):
    """The command line in a new process, after the Python statements in `prelude`."""
    code = f"{prelude}\nfrom cxr_jax.cli import main\nmain()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def launch_training(config, workdir, *arguments, **options):
    path = workdir.with_suffix(".json")
    write_json(path, config.to_dict())
    return launch(
        "train", "--config", path, "--workdir", workdir, "--plugin", PLUGIN, *arguments, **options
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, err
    return out, err


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def final_trees(workdir):
    folder = workdir / "checkpoints"
    return read_checkpoint(folder, saved_steps(folder)[0], ("last", "best")).trees


def assert_identical_runs(first, second):
    jax.tree.map(np.testing.assert_array_equal, final_trees(first), final_trees(second))
    assert (first / "predictions.csv").read_bytes() == (second / "predictions.csv").read_bytes()


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith(".lock")
    }


def probabilities(rows):
    """Those of the rows of a predictions.csv."""
    return np.array([[float(v) for k, v in row.items() if k.startswith("p_")] for row in rows])


class _OnMessage(logging.Handler):
    def __init__(self, start, action):
        super().__init__()
        self.start, self.action = start, action

    def emit(self, record):
        if record.getMessage().startswith(self.start):
            self.action()


@contextlib.contextmanager
def when_logged(start, action):
    """Calls `action` at each message that opens with `start`, so that no test depends on timing."""
    logger, handler = logging.getLogger("cxr_jax"), _OnMessage(start, action)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def at_message(start, statement):
    """A prelude for `launch`, which does the same in a new process."""
    return f"""
import logging, os, resource, signal, time
def act(record):
    if record.getMessage().startswith({start!r}):
        {statement}
    return True
for name in ("cxr_jax.training.recorder", "cxr_jax.workflows.job", "cxr_jax.workflows.train"):
    logging.getLogger(name).addFilter(act)
"""


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def launch_hosts(configs, workdir, preludes=("", ""), **environment):
    """Two processes on loopback, with a config each."""
    options = [f"--coordinator=127.0.0.1:{free_port()}", "--num-processes=2"]
    processes = []
    for index, (config, prelude) in enumerate(zip(configs, preludes, strict=True)):
        own = workdir.with_name(f"{workdir.name}-host{index}") if index else workdir
        arguments = [*options, f"--process-id={index}"]
        processes.append(launch_training(config, own, *arguments, prelude=prelude, **environment))
    return processes


def finish_all(processes, status=0):
    """Each process's messages."""
    try:
        return [finish(process, status)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
