import json
import re
import subprocess
import sys

import pytest

import cxr_jax
from cxr_jax.files import read_csv, read_json
from tests.helpers import (
    ROOT,
    assert_identical_runs,
    finish,
    launch,
    launch_training,
    tiny_config,
)


def test_a_run_folder_holds_what_the_manual_says(run):
    for name in (
        "config.json",
        "history.csv",
        "report.html",
        "audit.json",
        "figures/roc.svg",
        "tensorboard",
    ):
        assert (run / name).exists()
    split, predictions, metrics = (
        read_csv(run / "split.csv"),
        read_csv(run / "predictions.csv"),
        read_json(run / "metrics.json"),
    )
    assert list(split[0]) == ["path", "label", "patient", "part"]
    assert list(predictions[0]) == [
        "path",
        "prediction",
        "p_clear",
        "p_diffuse",
        "p_focal",
        "label",
        "patient",
        "source",
    ]
    assert (
        metrics["accuracy"]
        == sum(row["prediction"] == row["label"] for row in predictions) / metrics["n"]
    )
    history = read_csv(run / "history.csv")
    assert float(history[-1]["train_loss"]) < float(history[0]["train_loss"])


def test_training_needs_no_tensorflow_and_gives_the_same_run(manifest, run, tmp_path):
    out, _ = finish(
        launch_training(
            tiny_config(manifest),
            tmp_path / "run",
            prelude="import sys; sys.modules['tensorflow'] = None",
        )
    )
    assert re.search(r"(?m)^Mean AUC \d", out)
    assert "synthetic" in out
    assert_identical_runs(tmp_path / "run", run)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config.data.source=nowhere", "nowhere does not exist"),
        ("--config.train.epoch=3", "train.epochs"),
        ("--config.model.name=atn_vgg16", "attn_vgg16"),
        ("--config.model.weights=absent.safetensors", "absent.safetensors"),
        ("--config.model.name=inception_v3", "too small"),
        ("--config.seed", "needs a value"),
        ("--num-processes=2", "need --coordinator"),
        ("--workdir=gs://bucket/run", "is an address"),
    ],
)
def test_mistakes_give_one_clear_error_and_write_nothing(cli, packed, tmp_path, argument, message):
    status, out, err = cli(
        "train",
        "--config=demo",
        f"--workdir={tmp_path / 'run'}",
        f"--config.data.source={packed}",
        "--config.data.image_size=24",
        argument,
    )
    assert (status, out) == (1, "")
    assert message in err
    assert not (tmp_path / "run").exists()


def test_predict_scores_the_good_files_and_names_the_bad(cli, run, own_manifest):
    bad = own_manifest.parent / "images" / "clear" / "bad.png"
    bad.write_text("no")
    status, out, err = cli("predict", run, own_manifest.parent / "images")
    assert (status, len(out.splitlines())) == (1, 73)
    assert str(bad) in err


def test_compare_pairs_runs_and_refuses_other_test_images(cli, run, packed, tmp_path):
    short = cxr_jax.train(tiny_config(packed, train__epochs=1), tmp_path / "short")
    (comparison,) = json.loads(cli("compare", run, short.workdir, "--json")[1])
    accuracy = comparison["metrics"]["accuracy"]
    assert accuracy["difference"] == pytest.approx(
        short.metrics["accuracy"] - read_json(run / "metrics.json")["accuracy"]
    )
    assert accuracy["interval"][0] <= accuracy["difference"] <= accuracy["interval"][1]
    assert "McNemar" in cli("compare", run, short.workdir)[1]
    other = cxr_jax.train(tiny_config(packed, train__epochs=1, seed=1), tmp_path / "other")
    assert "different test images" in cli("compare", run, other.workdir)[2]


def test_a_ctrl_c_that_a_library_swallows_still_ends_the_command(tmp_path):
    plugin = tmp_path / "swallows.py"
    plugin.write_text(
        "import signal, time\n"
        "try: signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt: time.sleep(300)\n"
    )
    reset = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    _, messages = finish(launch("export", "run", "--out=x", "--plugin", plugin, prelude=reset), 130)
    assert messages == "Interrupted.\n"


def test_every_public_name_resolves():
    assert all(getattr(cxr_jax, name) for name in cxr_jax.__all__)
    code = "import cxr_jax; cxr_jax.ops.plain_ops, cxr_jax.ops.conv, cxr_jax.recipes.gentle"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_help_imports_nothing_heavy():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cxr_jax", "--help"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "numpy" not in imported
