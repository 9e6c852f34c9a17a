"""A run's precision: chosen once, stored, and used by everything that scores with it."""

import numpy as np
import pytest

import cxr_jax
from cxr_jax import UserError
from cxr_jax.files import read_csv, read_json
from cxr_jax.models import precision
from tests.helpers import probabilities
from tests.workflows.test_lung_path import config_for, study  # noqa: F401


@pytest.mark.parametrize("setting", ["bfloat16", "int8"])
def test_a_run_scores_as_it_was_trained_wherever_it_goes(study, tmp_path, setting):  # noqa: F811
    result = cxr_jax.train(config_for(study, **{"train.precision": setting}), tmp_path / "run")
    assert result.metrics["precision"] == setting
    assert read_json(result.workdir / "run.json")["precision"] == setting
    assert f"scored images in {setting}" in (result.workdir / "report.html").read_text()

    rows = read_csv(result.workdir / "predictions.csv")
    paths, saved = [row["path"] for row in rows], probabilities(rows)
    cxr_jax.export(result.workdir, tmp_path / "export")
    predictor = cxr_jax.restore(tmp_path / "export")
    np.testing.assert_allclose(predictor.predict(paths), saved, atol=1e-5)
    np.testing.assert_allclose(predictor.predict(paths[3]), saved[3:4], atol=1e-5)
    head = predictor.variables["params"]["head"]
    head["kernel"] = -head["kernel"]  # what was rounded before must not outlive a change
    changed = cxr_jax.Predictor(predictor.spec, predictor.variables, predictor.calibration)
    np.testing.assert_array_equal(predictor.predict(paths), changed.predict(paths))
    assert not np.allclose(predictor.predict(paths), saved, atol=1e-3)
    exact = cxr_jax.restore(tmp_path / "export", dtype="float32").predict(paths)
    assert 2e-5 < np.abs(exact - saved).max() < 0.1


def test_the_default_is_float32_on_any_processor(monkeypatch):
    monkeypatch.setattr(precision, "_processor_flags", lambda: {"avx512_bf16", "avx512_vnni"})
    transformer = cxr_jax.create_model("lung_dinov2_small", 2)
    assert precision.scoring_precision("auto", transformer) == "float32"
    assert precision.step_precision("auto") == "float32"


@pytest.mark.parametrize(
    ("flags", "fastest"),
    [({"avx2"}, "float32"), ({"avx512_bf16"}, "bfloat16"), ({"avx512_bf16", "avx_vnni"}, "int8")],
)
def test_the_fastest_precision_follows_the_processor(monkeypatch, flags, fastest):
    monkeypatch.setattr(precision, "_processor_flags", lambda: flags)
    assert precision.fastest_precision(cxr_jax.create_model("lung_dinov2_small", 2)) == fastest
    assert precision.fastest_precision(cxr_jax.create_model("vgg16", 2)) == "float32"


def test_a_precision_that_the_model_lacks_is_refused(manifest, tmp_path):
    config = {"data.source": manifest, "model.name": "tiny", "train.precision": "int8"}
    with pytest.raises(UserError, match="Only the DINOv2 models run in int8"):
        cxr_jax.train(config, tmp_path / "run")
    with pytest.raises(UserError, match="one of float32, bfloat16, int8"):
        precision.check_precision("half", cxr_jax.create_model("tiny", 2))
