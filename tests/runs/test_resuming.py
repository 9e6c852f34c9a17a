import shutil
import signal

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError
from cxr_jax.files import read_csv
from cxr_jax.runs.checkpoints import saved_steps
from cxr_jax.runs.folder import RunFolder
from cxr_jax.training.loop import Trainer
from tests.data.writers import PICTURE
from tests.helpers import (
    assert_identical_runs,
    final_trees,
    finish,
    launch_training,
    snapshot,
    tiny_config,
)

# Each makes the process signal itself at a chosen moment, so that no test depends on timing.
IN_STEP_7 = """
import os, cxr_jax.training.loop as loop
dispatches = loop.Trainer._dispatches
def signalling(self, state, epoch, done):
    for step, item in enumerate(dispatches(self, state, epoch, done), epoch * self.steps_per_epoch + done + 1):
        if step == 7: os.kill(os.getpid(), {0})
        yield item
loop.Trainer._dispatches = signalling
"""
IN_A_WRITE = """
import glob, os, threading, time
def watch():
    while not glob.glob("{0}/checkpoints/[3-9].orbax*/last*/*"): time.sleep(0.0005)
    os.kill(os.getpid(), 9)
threading.Thread(target=watch, daemon=True).start()
"""
FULL_DISK = """
import resource, signal, cxr_jax.training.recorder as recorder
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
save = recorder.Recorder.save
def failing(self, state):
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    save(self, state)
recorder.Recorder.save = failing
"""


def test_kills_and_signals_end_bit_identical_to_an_unbroken_run(packed, run, tmp_path):
    workdir, config = tmp_path / "run", tiny_config(packed)
    eager = tiny_config(packed, train__checkpoint_seconds=0)
    finish(launch_training(eager, workdir, prelude=IN_A_WRITE.format(workdir)), -signal.SIGKILL)
    _, messages = finish(
        launch_training(config, workdir, prelude=IN_STEP_7.format(signal.SIGTERM)), 130
    )
    assert "saved at step 7" in messages
    assert saved_steps(workdir / "checkpoints")[0] == 7
    cxr_jax.train(config, workdir)
    assert_identical_runs(workdir, run)
    without_time = [
        [{**row, "seconds": 0} for row in read_csv(folder / "history.csv")]
        for folder in (workdir, run)
    ]
    assert without_time[0] == without_time[1]


def test_ctrl_c_saves_first(packed, tmp_path, monkeypatch):
    dispatches = Trainer._dispatches

    def interrupting(*arguments):
        signal.raise_signal(signal.SIGINT)
        return dispatches(*arguments)

    monkeypatch.setattr(Trainer, "_dispatches", interrupting)
    with pytest.raises(KeyboardInterrupt):
        cxr_jax.train(tiny_config(packed), tmp_path / "run")
    assert saved_steps(tmp_path / "run" / "checkpoints") == [1]


def test_a_full_disk_loses_nothing_and_raising_epochs_continues(packed, run, tmp_path):
    workdir = cxr_jax.train(tiny_config(packed, train__epochs=1), tmp_path / "run").workdir
    kept = snapshot(workdir / "checkpoints")
    _, messages = finish(launch_training(tiny_config(packed), workdir, prelude=FULL_DISK), 1)
    assert "Cannot write a checkpoint" in messages
    assert "Traceback" not in messages
    assert kept.items() <= snapshot(workdir / "checkpoints").items()
    cxr_jax.train(tiny_config(packed), workdir)
    assert_identical_runs(workdir, run)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data[:5000] + bytes(64) + data[5064:]],
)
def test_a_damaged_newest_checkpoint_is_noticed_and_rebuilt(manifest, run, own_run, damage):
    newest = own_run / "checkpoints" / str(saved_steps(own_run / "checkpoints")[0])
    for path in newest.rglob("*"):
        if path.is_file() and path.stat().st_size > 20_000:
            path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match="damaged"):
        cxr_jax.restore(own_run)
    cxr_jax.train(tiny_config(manifest), own_run)
    assert_identical_runs(own_run, run)


def test_a_non_finite_loss_stops_and_keeps_the_last_good_state(manifest, run, own_run, monkeypatch):
    monkeypatch.setattr(
        "cxr_jax.training.loop.class_weights", lambda *_: np.full(3, 3e38, np.float32)
    )
    with pytest.raises(UserError, match="no longer finite"):
        cxr_jax.train(tiny_config(manifest, train__epochs=5, train__checkpoint_seconds=0), own_run)
    np.testing.assert_equal(final_trees(own_run), final_trees(run))


def test_a_finished_run_is_left_as_it_is(manifest, own_run):
    before = snapshot(own_run)
    assert cxr_jax.train(tiny_config(manifest), own_run).metrics["n"] == len(
        read_csv(own_run / "predictions.csv")
    )
    with pytest.raises(UserError, match="seed: 0 there, 1 here"):
        cxr_jax.train(tiny_config(manifest, seed=1), own_run)
    with pytest.raises(UserError, match="already trained past"):
        cxr_jax.train(tiny_config(manifest, train__epochs=1), own_run)
    with RunFolder(own_run).locked(), pytest.raises(UserError, match="Another process"):
        cxr_jax.train(tiny_config(manifest, train__epochs=9), own_run)
    assert snapshot(own_run) == before


def test_changed_data_is_refused(own_manifest, tmp_path):
    cxr_jax.train(tiny_config(own_manifest, train__epochs=1), tmp_path / "run")
    Image.fromarray(PICTURE).save(read_csv(tmp_path / "run" / "predictions.csv")[0]["path"])
    with pytest.raises(UserError, match="data has changed"):
        cxr_jax.train(tiny_config(own_manifest), tmp_path / "run")
    with pytest.raises(UserError, match="changed since training"):
        cxr_jax.evaluate(tmp_path / "run")
    shutil.rmtree(own_manifest.parent)
    with pytest.raises(UserError, match="gone or damaged"):
        cxr_jax.evaluate(tmp_path / "run")
    assert cxr_jax.restore(tmp_path / "run").predict(PICTURE).shape == (1, 3)
