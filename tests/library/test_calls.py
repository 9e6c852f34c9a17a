"""Training, evaluating and scoring from a notebook."""

import ast
import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError
from cxr_jax.files import read_json
from cxr_jax.inference.tables import like_labels
from cxr_jax.library.results import Evaluation, Scored
from tests.helpers import assert_close, snapshot, tiny_config

RISKS = ["p_clear", "p_diffuse", "p_focal"]


@pytest.fixture(scope="module")
def frame(manifest):
    table = cxr_jax.load_data(manifest).table[["path", "label", "patient"]]
    return table.set_axis([f"film {number}" for number in table.index])


@pytest.fixture(scope="module")
def predictor(run):
    return cxr_jax.restore(run)


def test_a_run_on_arrays_equals_one_on_files_and_outlives_the_cache(
    frame, run, tmp_path, own_cache
):
    arrays = frame.assign(pixels=[np.asarray(Image.open(path)) for path in frame["path"]])
    arrays = arrays.drop(columns="path")
    result = cxr_jax.train(tiny_config(""), tmp_path / "run", data=arrays)
    saved = pd.read_csv(run / "predictions.csv")
    assert list(frame.loc[result.predictions.index, "path"]) == list(saved["path"])
    assert list(result.predictions) == [*arrays, "prediction", *RISKS]
    np.testing.assert_allclose(result.predictions[RISKS], saved[RISKS])

    before = snapshot(tmp_path / "run")
    with pytest.raises(UserError, match="data has changed"):
        cxr_jax.train(tiny_config(""), tmp_path / "run", data=arrays.iloc[2:])
    assert snapshot(tmp_path / "run") == before

    shutil.rmtree(own_cache)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert cxr_jax.train(moved / "config.json", moved).metrics["auc"] == result.metrics["auc"]


def test_a_failed_start_leaves_nothing_behind(frame, tmp_path):
    with pytest.raises(UserError, match="The DataFrame has no column 'label'"):
        cxr_jax.train(tiny_config(""), tmp_path / "run", data=frame.drop(columns="label"))
    assert not list(tmp_path.iterdir())


def test_an_evaluation_is_its_metrics_and_has_the_unseen_rows(frame, run):
    result = cxr_jax.evaluate(run, frame.iloc[::-1])
    saved = pd.read_csv(run / "predictions.csv").iloc[::-1]
    assert list(result.predictions["path"]) == list(saved["path"])
    assert list(result.predictions["prediction"]) == list(saved["prediction"])
    assert json.loads(json.dumps(result))["auc"] == result.headline["value"].iloc[0]


def test_a_notebook_shows_the_headline_and_alarms_as_text(run):
    alarm = {"kind": "one_class", "title": "<b>x", "evidence": "<i>y", "advice": "z"}
    metrics = {**read_json(run / "metrics.json"), "alarms": [alarm]}
    page = Evaluation(metrics, Scored([]))._repr_html_()
    assert page.index("&lt;b&gt;x") < page.index(f"{metrics['auc']:.3f}")
    assert "<i>" not in page


def test_scoring_takes_any_form_and_keeps_the_table(frame, predictor, manifest):
    few = frame.iloc[[5, 0, 5]]
    scored = predictor.score(few)
    pd.testing.assert_frame_equal(scored[list(few)], few)
    np.testing.assert_allclose(scored[RISKS], predictor.predict(list(few["path"])))
    pillow = [Image.open(path) for path in few["path"]]
    for form in (few["path"], list(few["path"]), pillow, np.stack(pillow)):
        np.testing.assert_allclose(predictor.score(form)[RISKS], scored[RISKS])
    assert list(predictor.score(manifest))[:3] == ["path", "label", "patient"]
    assert len(predictor.score(manifest.parent / "images" / "focal")) == 24
    assert list(predictor.score(few.iloc[:0])) == list(scored)


def test_scoring_names_bad_images_or_leaves_them_empty(frame, predictor):
    few = frame.iloc[:2].assign(path=["gone.png", frame["path"].iloc[1]])
    with pytest.raises(UserError, match=r"index 'film 0': .*gone\.png"):
        predictor.score(few)
    scored = predictor.score(few, skip_bad=True)
    assert (
        scored["prediction"].isna().tolist() == scored["problem"].notna().tolist() == [True, False]
    )


def test_a_pretrained_model_has_the_backbone_of_its_weights_and_a_new_head(run, predictor):
    module, variables = cxr_jax.pretrained_model("tiny", 5, weights=run, image_size=24)
    assert_close(variables["params"]["backbone"], predictor.variables["params"]["backbone"], 0)
    apply = functools.partial(module.apply, train=False)
    assert jax.eval_shape(apply, variables, np.zeros((2, 24, 24, 3), np.float32)).shape == (2, 5)


@pytest.mark.parametrize("labels", [[0, 1], [False, True]])
def test_predictions_compare_with_labels_that_are_not_text(labels):
    predicted = like_labels([*map(str, labels), None], pd.DataFrame({"target": labels}), "label")
    assert repr(predicted) == repr([*labels, None])


def test_type_checkers_see_every_public_name():
    stub = ast.parse(Path(cxr_jax.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    imported = {alias.asname: node.module for node in imports for alias in node.names}
    homes = {name: f"cxr_jax.{home}" for name, home in cxr_jax._HOMES.items()}
    assert imported == homes | dict.fromkeys(cxr_jax._MODULES, "cxr_jax")
    assert all(getattr(cxr_jax, name) for name in cxr_jax.__all__)
