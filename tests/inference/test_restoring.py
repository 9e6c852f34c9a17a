import csv
import io

import jax
import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.files import read_csv, read_json, sealed, unsealed, write_json
from tests.data.writers import PICTURE, dicom, save, scaled
from tests.helpers import PLUGIN, finish, launch, probabilities, snapshot, tiny_config

NO_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None"


def test_a_moved_run_predicts_the_same_without_tensorflow(own_run):
    saved = read_csv(own_run / "predictions.csv")
    out, _ = finish(
        launch(
            "predict",
            own_run,
            *(row["path"] for row in saved),
            "--plugin",
            PLUGIN,
            prelude=NO_TENSORFLOW,
        )
    )
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [(row["path"], row["prediction"]) for row in rows] == [
        (row["path"], row["prediction"]) for row in saved
    ]
    np.testing.assert_allclose(probabilities(rows), probabilities(saved), atol=1e-5)


def test_however_a_radiograph_arrives_the_prediction_is_the_same(run, tmp_path):
    Image.fromarray(scaled(12)).save(tmp_path / "wide.png")
    inverted = save(dicom(4095 - scaled(12), photometric="MONOCHROME1"), tmp_path / "IM1")
    classifier = cxr_jax.restore(run)
    forms = [PICTURE, tmp_path / "wide.png", str(inverted), cxr_jax.read_image(inverted)]
    np.testing.assert_allclose(
        classifier.predict(forms), classifier.predict(PICTURE).repeat(4, 0), atol=1e-6
    )
    assert classifier.features(forms).shape == (4, 256)
    assert classifier.predict([]).shape == (0, 3)


def test_an_export_is_the_same_model_with_nothing_private(run, manifest, tmp_path):
    folder = cxr_jax.export(run, tmp_path / "export")
    np.testing.assert_array_equal(
        cxr_jax.restore(folder).predict(PICTURE), cxr_jax.restore(run).predict(PICTURE)
    )
    assert sorted(path.name for path in folder.iterdir()) == [
        "README.md",
        "model.json",
        "model.safetensors",
    ]
    for content in snapshot(folder).values():
        for private in (str(manifest.parent.parent), "phantom-1", "phantom_000", "optimiser/"):
            assert private.encode() not in content
    assert cxr_jax.evaluate(folder, manifest, tmp_path / "out")["unseen_patients"] is None


def test_dicom_patients_split_the_data_and_names_never_leave_the_header(
    manifest, tmp_path, own_cache
):
    for n, row in enumerate(read_csv(manifest)):
        pixels = np.asarray(Image.open(manifest.parent / row["path"]))
        dataset = dicom(
            pixels,
            8,
            PatientID=row["patient"],
            PatientName="PRIVATE^NAME",
            PatientBirthDate="19310415",
            ViewPosition="PA",
        )
        (tmp_path / "data" / row["label"]).mkdir(parents=True, exist_ok=True)
        save(dataset, tmp_path / "data" / row["label"] / f"IM{n}")
    result = cxr_jax.train(tiny_config(tmp_path / "data", train__epochs=1), tmp_path / "run")
    assert result.metrics["unseen_patients"]["n"] == result.metrics["n"]
    written = b"".join({**snapshot(result.workdir), **snapshot(own_cache)}.values())
    assert b"PRIVATE^NAME" not in written
    assert b"19310415" not in written


def test_a_run_cannot_name_code_to_import_or_come_from_the_future(own_run):
    record = unsealed(read_json(own_run / "run.json"), own_run)
    for change, message in (
        ({"model": {**record["model"], "name": "os.system"}}, "Unknown model"),
        ({"format_version": 99}, "Upgrade"),
    ):
        write_json(own_run / "run.json", sealed({**record, **change}))
        with pytest.raises(cxr_jax.UserError, match=message):
            cxr_jax.restore(own_run)


@pytest.mark.parametrize("name", ["model.safetensors", "model.json"])
def test_a_damaged_export_gives_no_prediction(cli, run, manifest, tmp_path, name):
    path = cxr_jax.export(run, tmp_path / "export") / name
    content = path.read_bytes()
    if name == "model.json":
        path.write_bytes(content.replace(b"clear", b"focal", 1))
    else:
        path.write_bytes(content[:-5000] + bytes(64) + content[-4936:])
    status, out, err = cli("predict", path.parent, manifest)
    assert (status, out) == (1, "")
    assert f"{path} is damaged" in err


def test_no_class_comes_from_a_nan(run):
    predictor = cxr_jax.restore(run)
    broken = jax.tree.map(lambda leaf: leaf * np.nan, predictor.variables)
    with pytest.raises(cxr_jax.UserError, match="not finite"):
        cxr_jax.Predictor(predictor.spec, broken).predict(PICTURE)


def test_tables_that_people_sorted_and_saved_change_nothing(run, own_run, manifest):
    for name in ("split.csv", "predictions.csv", "history.csv"):
        header, *lines = (own_run / name).read_text().splitlines()
        text = "\r\n".join([header, *reversed(lines), "", ""])
        (own_run / name).write_text(text.replace(",", ";") if name == "split.csv" else text)
    assert cxr_jax.restore(own_run).thresholds == cxr_jax.restore(run).thresholds
    assert cxr_jax.evaluate(own_run, manifest) == cxr_jax.evaluate(run, manifest)
    (comparison,) = cxr_jax.compare_runs(run, [own_run])
    assert {row["difference"] for row in comparison["metrics"].values()} == {0}
