"""What 0.2.0 stored, opened by today's code. tests/stored_study.py made it."""

import shutil
import tarfile

import numpy as np
import pytest

import cxr_jax
from cxr_jax.files import read_csv, read_json
from cxr_jax.inference.seen import inherited_pictures
from cxr_jax.upgrades import FORMAT_VERSION
from tests.helpers import probabilities, snapshot, when_logged
from tests.stored_study import IMAGE, MODELS, archive_of

# Features are stored in 16 bits, where another processor may round one the other way.
TOLERANCE = 5e-3


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format2")
    with tarfile.open(archive_of(2)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "study"


@pytest.fixture
def study(unpacked, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(unpacked, tmp_path / "study")


@pytest.fixture(scope="module")
def expected(unpacked):
    return read_json(unpacked / "expected.json")


def test_the_current_format_has_a_stored_study():
    assert archive_of(FORMAT_VERSION).is_file()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_risks_and_the_thresholds_that_it_gave(unpacked, expected, name):
    predictor = cxr_jax.restore(unpacked / name)
    risks = predictor.predict(unpacked / IMAGE)
    np.testing.assert_allclose(risks, expected["risks"][name], atol=TOLERANCE)
    assert predictor.calibration.decision.cutoffs == expected["cutoffs"][name]


def test_a_run_gives_its_results_again_and_is_left_as_it_is(study):
    run = study / "lungs"
    before = snapshot(run)
    again = cxr_jax.evaluate(run).predictions[["p_clear", "p_focal"]]
    saved = probabilities(read_csv(run / "predictions.csv"))
    np.testing.assert_allclose(again, saved, atol=TOLERANCE)
    card = cxr_jax.export(run, study / "new") / "README.md"
    assert "Away" in card.read_text("utf-8")
    assert snapshot(run) == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lungs", "derived", "findings"])
def test_what_was_moved_with_its_data_is_taken_up_and_not_trained_again(study, name):
    folder = study / name
    run = folder / "final" if name == "findings" else folder
    call = cxr_jax.crossvalidate if name == "findings" else cxr_jax.train
    before, auc = snapshot(run / "checkpoints"), read_json(folder / "metrics.json")["auc"]
    result = call(run / "config.json", folder)
    assert result.metrics["auc"] == pytest.approx(auc, abs=0.02)
    assert snapshot(run / "checkpoints") == before


def test_a_cross_validation_keeps_its_pooled_predictions(unpacked):
    (comparison,) = cxr_jax.compare_runs(unpacked / "findings", [unpacked / "findings"])
    stored = read_json(unpacked / "findings" / "metrics.json")
    assert comparison["metrics"]["auc"]["first"] == pytest.approx(stored["auc"])


def test_an_export_and_a_derived_run_know_the_pictures_that_they_saw(study):
    metrics = cxr_jax.evaluate(study / "export", study / "away" / "classes.csv")
    assert (metrics["left_out"]["calibrated_on"], metrics["n"]) == (20, 16)
    parts = [row["part"] for row in read_csv(study / "lungs" / "split.csv")]
    assert len(inherited_pictures(study / "derived")) == len(parts) - parts.count("test")


def test_a_prepared_file_holds_its_source(unpacked):
    packed = cxr_jax.load_data(unpacked / "home.cxr")
    files = cxr_jax.load_data(unpacked / "home" / "findings.csv")
    assert packed.classes == files.classes
    np.testing.assert_array_equal(packed.targets, files.targets)
    seen_by_model = {"image_size": 48, "focus": "chest"}
    stored, fresh = (data.arrays(**seen_by_model)[0] for data in (packed, files))
    assert np.abs(stored - fresh).mean() < 0.01


@pytest.mark.slow
def test_interrupted_fine_tuning_goes_on_as_it_would_have(study, expected):
    run, resumed = study / "interrupted", []
    with when_logged(f"Resuming at step {expected['step']} ", lambda: resumed.append(True)):
        cxr_jax.train(run / "config.json", run)
    assert resumed
    last, unbroken = read_csv(run / "history.csv")[-1], expected["unbroken_history"][-1]
    for name in ("train_loss", "validation_loss"):
        assert float(last[name]) == pytest.approx(float(unbroken[name]), rel=0.02)
