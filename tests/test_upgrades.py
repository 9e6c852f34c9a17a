"""What the first release stored, opened by today's code.

built_in.tar.xz has 36 phantoms and what that release made of them. Its expected.json has the
probabilities that each run gave, or would have given had it not been interrupted.
"""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.files import read_csv, read_json
from tests.data.writers import PICTURE
from tests.helpers import ROOT, ctrl_c, probabilities, snapshot, when_logged

STORED = ROOT / "tests" / "fixtures" / "format1"
IMAGE = "data/images/focal/phantom_00004.png"
# Most of this run's channels never vary, so its head magnifies each processor's own rounding.
SLACK = {"interrupted_frozen": 20}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(STORED / "built_in.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return next(folder.rglob("expected.json")).parent


@pytest.fixture
def study(unpacked, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(unpacked, tmp_path / "study")


def expected(study, name):
    return read_json(study / "expected.json")[name]


def assert_final_predictions(folder, final, tolerance):
    rows = read_csv(folder / "predictions.csv")
    wanted = [final[Path(row["path"]).name] for row in rows]
    assert len(rows) == len(final)
    np.testing.assert_allclose(probabilities(rows), wanted, atol=tolerance)


@pytest.mark.parametrize("kind", ["run", "export"])
def test_a_plugin_model_restores(kind):
    predictor = cxr_jax.restore(STORED / kind)
    assert predictor.classes == ["clear", "diffuse", "focal"]
    wanted = read_json(STORED / "expected.json")
    np.testing.assert_allclose(predictor.predict(np.eye(24))[0], wanted, atol=1e-5)


@pytest.mark.parametrize("name", ["finished", "interrupted", "interrupted_frozen", "export"])
def test_a_built_in_model_restores(unpacked, name):
    predictor = cxr_jax.restore(unpacked / name)
    wanted = expected(unpacked, "finished" if name == "export" else name)
    predicted, tolerance = predictor.predict(unpacked / IMAGE), 1e-5 * SLACK.get(name, 1)
    np.testing.assert_allclose(predicted.ravel(), np.ravel(wanted["restored"]), atol=tolerance)
    assert predictor.thresholds == pytest.approx(wanted["thresholds"])


def test_a_finished_run_is_evaluated_exported_and_left_as_it_is(study):
    run = study / "finished"
    before = snapshot(run)
    metrics = cxr_jax.evaluate(run, out=study / "again")
    assert_final_predictions(study / "again", expected(study, "finished")["final"], 1e-5)
    assert metrics["auc"] == pytest.approx(read_json(run / "metrics.json")["auc"])
    assert cxr_jax.evaluate(run, study / "data" / "manifest.csv")["n"] == metrics["n"]
    assert cxr_jax.compare_runs(run, [run])[0]["n"] == metrics["n"]
    cxr_jax.export(run, study / "export")  # over its own earlier version
    assert cxr_jax.restore(study / "export").thresholds == cxr_jax.restore(run).thresholds
    assert snapshot(run) == before


def test_the_config_that_a_run_began_with_keeps_its_decision(study):
    run = study / "finished"
    before = [row["prediction"] for row in read_csv(run / "predictions.csv")]
    result = cxr_jax.train(read_json(run / "config.json"), run)
    assert result.metrics["decision"]["rule"] == "largest"
    assert [row["prediction"] for row in read_csv(run / "predictions.csv")] == before


def test_a_finished_runs_results_outlive_more_epochs(study):
    run = study / "finished"
    config = cxr_jax.load_config(
        run / "config.json", {"train.epochs": 6, "train.keep_checkpoints": 1}
    )
    with when_logged("Epoch 3/", ctrl_c), pytest.raises(KeyboardInterrupt):
        cxr_jax.train(config, run)
    wanted = np.ravel(expected(study, "finished")["restored"])
    np.testing.assert_allclose(cxr_jax.restore(run).predict(study / IMAGE)[0], wanted, atol=1e-5)
    assert read_json(run / "metrics.json")["epochs"] == 2


@pytest.mark.parametrize("name", ["interrupted", "interrupted_frozen"])
def test_an_interrupted_run_resumes_from_its_step(study, name):
    wanted, resumed = expected(study, name), []
    with when_logged(f"Resuming at step {wanted['step']} ", lambda: resumed.append(name)):
        cxr_jax.train(study / name / "config.json", study / name)
    assert resumed == [name]
    assert_final_predictions(study / name, wanted["final"], 2e-3 * SLACK.get(name, 1))
    assert cxr_jax.evaluate(study / name)["n"] == len(wanted["final"])


@pytest.mark.parametrize("change", ["picture", "label"])
def test_it_does_not_resume_on_changed_data(study, change):
    manifest = study / "data" / "manifest.csv"
    if change == "picture":
        Image.fromarray(PICTURE).save(study / IMAGE)
    else:
        manifest.write_text(manifest.read_text().replace(",focal,", ",clear,", 1))
    with pytest.raises(cxr_jax.UserError, match="data has changed"):
        cxr_jax.train(study / "interrupted_frozen" / "config.json", study / "interrupted_frozen")


def test_a_prepared_file_gives_the_same_images_as_its_source(unpacked, tmp_path):
    packed = cxr_jax.audit_source(unpacked / "phantoms.cxr", tmp_path / "packed")
    files = cxr_jax.audit_source(unpacked / "data" / "manifest.csv", tmp_path / "files")
    assert packed["data"]["fingerprint"] == files["data"]["fingerprint"]
    assert packed["probes"] == files["probes"]


def test_a_sorted_split_never_lets_trained_images_into_a_result(study):
    table = study / "finished" / "split.csv"
    header, *lines = table.read_text().splitlines()
    table.write_text("\n".join([header, *sorted(lines)]))
    wanted = expected(study, "finished")["thresholds"]
    assert cxr_jax.restore(study / "finished").thresholds == pytest.approx(wanted)
    with pytest.raises(cxr_jax.UserError, match="sorted or edited"):
        cxr_jax.evaluate(study / "finished", study / "data" / "manifest.csv")


def test_an_export_that_ends_in_zeros_is_refused(study):
    weights = study / "export" / "model.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[: len(content) * 9 // 10].ljust(len(content), b"\0"))
    with pytest.raises(cxr_jax.UserError, match="damaged"):
        cxr_jax.restore(study / "export")
