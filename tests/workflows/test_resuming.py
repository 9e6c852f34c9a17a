import shutil
import signal

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError
from cxr_jax.files import read_csv, read_json
from cxr_jax.runs.checkpoints import saved_steps
from cxr_jax.runs.folder import RunFolder
from tests.data.writers import PICTURE
from tests.helpers import (
    assert_identical_runs,
    at_message,
    ctrl_c,
    final_trees,
    finish,
    launch_training,
    snapshot,
    tiny_config,
    when_logged,
)

IN_A_WRITE = """
import glob, os, threading, time
def watch():
    while not glob.glob("{0}/checkpoints/[3-9].orbax*/last*/*"): time.sleep(0.0005)
    os.kill(os.getpid(), 9)
threading.Thread(target=watch, daemon=True).start()
"""
FULL_DISK = at_message(
    "Epoch 2/",
    "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
    "resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))",
)


def test_kills_and_signals_end_bit_identical_to_an_unbroken_run(packed, run, tmp_path):
    workdir, config = tmp_path / "run", tiny_config(packed)
    eager = tiny_config(packed, train__checkpoint_seconds=0)
    finish(launch_training(eager, workdir, prelude=IN_A_WRITE.format(workdir)), -signal.SIGKILL)
    terminate = at_message("Epoch 2/", "signal.raise_signal(signal.SIGTERM)")
    _, messages = finish(launch_training(config, workdir, prelude=terminate), 130)
    assert f"saved at step {saved_steps(workdir / 'checkpoints')[0]}" in messages
    assert len(read_csv(workdir / "history.csv")) == 2
    cxr_jax.train(config, workdir)
    assert_identical_runs(workdir, run)
    without_time = [
        [{**row, "seconds": 0} for row in read_csv(folder / "history.csv")]
        for folder in (workdir, run)
    ]
    assert without_time[0] == without_time[1]


def test_ctrl_c_saves_first_and_finished_results_stay_until_new_ones_are_whole(
    manifest, run, own_run, tmp_path
):
    longer = tiny_config(manifest, train__epochs=9, train__keep_checkpoints=1)
    for epoch in (4, 5):
        with when_logged(f"Epoch {epoch}/", ctrl_c), pytest.raises(KeyboardInterrupt):
            cxr_jax.train(longer, own_run)
    steps_per_epoch = saved_steps(run / "checkpoints")[0] // 3
    assert saved_steps(own_run / "checkpoints") == [5 * steps_per_epoch, 3 * steps_per_epoch]
    for name in ("metrics.json", "predictions.csv", "report.html"):
        assert (own_run / name).read_bytes() == (run / name).read_bytes()
    np.testing.assert_array_equal(
        cxr_jax.restore(own_run).predict(PICTURE), cxr_jax.restore(run).predict(PICTURE)
    )
    card = read_json(cxr_jax.export(own_run, tmp_path / "export") / "model.json")
    assert card["train"]["epochs"] == 3
    assert cxr_jax.train(longer, own_run).metrics["epochs"] == 9
    assert saved_steps(own_run / "checkpoints") == [9 * steps_per_epoch]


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


def test_a_checkpoint_that_cannot_be_read_is_not_taken_for_damaged(manifest, own_run):
    newest = own_run / "checkpoints" / str(saved_steps(own_run / "checkpoints")[0])
    unreadable = newest / "progress" / "metadata"
    unreadable.unlink()
    unreadable.symlink_to(unreadable.name)  # opening it fails, whoever runs the tests
    before = snapshot(own_run)
    with pytest.raises(OSError, match="symbolic links"):
        cxr_jax.train(tiny_config(manifest, train__epochs=4), own_run)
    assert snapshot(own_run) == before


@pytest.mark.parametrize("name", ["with [brackets]", "back\\slash"])
def test_a_run_resumes_under_any_name(manifest, run, tmp_path, name):
    workdir = shutil.copytree(run, tmp_path / name / "run")
    cxr_jax.train(tiny_config(manifest, train__epochs=4), workdir)
    assert read_csv(workdir / "history.csv")[:3] == read_csv(run / "history.csv")
    assert not (workdir / "checkpoints.damaged").exists()


def test_a_run_goes_on_after_the_folder_of_both_it_and_its_data_is_renamed(manifest, run, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    shutil.copytree(manifest.parent, old / "data")
    first = cxr_jax.train(tiny_config(old / "data" / manifest.name, train__epochs=1), old / "run")
    old.rename(new)
    assert cxr_jax.evaluate(new / "run")["auc"] == first.metrics["auc"]
    cxr_jax.train(
        cxr_jax.load_config(new / "run" / "config.json", {"train.epochs": 2}), new / "run"
    )
    source = new / "data" / manifest.name
    header, *lines = source.read_text().splitlines()
    source.write_text("\n".join([header, *reversed(lines)]))  # the split is not drawn again
    cxr_jax.train(tiny_config(source), new / "run")
    np.testing.assert_equal(final_trees(new / "run"), final_trees(run))
    assert read_csv(new / "run" / "predictions.csv")[0]["path"].startswith(str(new))


def test_a_non_finite_loss_stops_and_saves_nothing_of_it(packed, tmp_path):
    config = tiny_config(packed, train__optimizer="sgd", train__learning_rate=1e30)
    with pytest.raises(UserError, match="no longer finite"):
        cxr_jax.train(config, tmp_path / "run")
    assert saved_steps(tmp_path / "run" / "checkpoints") == []


def test_another_sensitivity_gives_new_thresholds_without_training(manifest, run, own_run):
    cxr_jax.train(tiny_config(manifest, report__sensitivity=0.3), own_run)
    strict, lenient = cxr_jax.restore(own_run).thresholds, cxr_jax.restore(run).thresholds
    assert all(strict[label] > lenient[label] for label in lenient)
    assert_identical_runs(own_run, run)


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
