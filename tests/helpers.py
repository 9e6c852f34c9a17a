import os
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
        if path.is_file() and path.name != ".lock"
    }
