import json
import subprocess
import sys
import zipfile

import pytest
from PIL import Image

import cxr_jax
from cxr_jax.config import bundled_configs
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, read_json, write_csv
from tests.helpers import (
    ROOT,
    assert_identical_runs,
    finish,
    launch_training,
    snapshot,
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
    assert out.startswith("Accuracy")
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


def test_other_peoples_folders_are_never_written_to(cli, manifest, own_run):
    before = snapshot(own_run)
    assert "not by a run" in cli("train", "--config=demo", "--workdir", manifest.parent)[2]
    assert "is a run" in cli("evaluate", own_run, "--data", manifest, "--out", own_run)[2]
    assert snapshot(own_run) == before


def test_predict_scores_the_good_files_and_names_the_bad(cli, run, own_manifest):
    bad = own_manifest.parent / "images" / "clear" / "bad.png"
    bad.write_text("no")
    status, out, err = cli("predict", run, own_manifest.parent / "images")
    assert (status, len(out.splitlines())) == (1, 73)
    assert str(bad) in err


def test_evaluate_repeats_the_runs_own_result(cli, run, tmp_path):
    assert cli("evaluate", run, "--out", tmp_path)[0] == 0
    assert read_json(tmp_path / "metrics.json") == read_json(run / "metrics.json")


def test_evaluate_leaves_out_copies_of_training_images(cli, run, tmp_path):
    rows = []
    for n, row in enumerate(read_csv(run / "split.csv")):
        Image.open(row["path"]).save(tmp_path / f"{n}.jpg", quality=95 if n % 2 else 100)
        rows.append([f"{n}.jpg", row["label"].upper()])
    write_csv(tmp_path / "m.csv", ["path", "label"], rows)
    metrics = cxr_jax.evaluate(run, tmp_path / "m.csv")
    assert (
        metrics["n"]
        == read_json(run / "metrics.json")["n"]
        == 72 - metrics["left_out"]["trained_on"]
    )


def test_classes_are_matched_by_name(cli, run, tmp_path):
    images = write_phantoms(tmp_path / "other", 12, seed=5, shape=(48, 48)).parent / "images"
    (images / "focal").rename(images / "nodule")
    assert "--map-label" in cli("evaluate", run, "--data", images)[2]
    assert (
        cli(
            "evaluate",
            run,
            "--data",
            images,
            "--map-label=nodule=focal",
            "--map-label=clear=",
            "--out",
            tmp_path / "out",
        )[0]
        == 0
    )
    assert {
        label: row["n"]
        for label, row in read_json(tmp_path / "out" / "metrics.json")["per_class"].items()
    } == {"clear": 0, "diffuse": 4, "focal": 4}


def test_explain_keeps_namesakes_apart(cli, run, manifest, tmp_path):
    paths = [
        manifest.parent / folder / "phantom_00004.png" for folder in ("images/focal", "masks/lung")
    ]
    status, out, _ = cli("explain", run, *paths, "--out", tmp_path, "--arrays")
    assert status == 0
    assert (
        len({Image.open(path).tobytes() for path in out.splitlines()})
        == len(list(tmp_path.glob("*.npz")))
        == 2
    )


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


def test_help_imports_nothing_heavy():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cxr_jax", "--help"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert "numpy" not in imported


@pytest.mark.slow
def test_the_wheel_holds_the_configs_and_the_templates(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT],
        check=True,
        capture_output=True,
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    assert {f"cxr_jax/configs/{name}.py" for name in bundled_configs()} <= names
    assert "cxr_jax/reports/templates/report.html" in names
