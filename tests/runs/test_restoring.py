import csv
import io
import json

import numpy as np
import pytest
from PIL import Image

import cxr_jax
from cxr_jax.files import read_csv
from tests.data.writers import PICTURE, dicom, save, scaled
from tests.helpers import PLUGIN, ROOT, finish, launch, snapshot, tiny_config

NO_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None"


def probabilities(rows):
    return np.array([[float(v) for k, v in row.items() if k.startswith("p_")] for row in rows])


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
    with pytest.raises(cxr_jax.UserError, match="not an empty folder"):
        cxr_jax.export(run, folder)


def test_dicom_patients_split_the_data_and_names_never_leave_the_header(manifest, tmp_path):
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
    written = b"".join(
        {**snapshot(result.workdir), **snapshot(cxr_jax.files.cache_folder("prepared"))}.values()
    )
    assert b"PRIVATE^NAME" not in written
    assert b"19310415" not in written


def test_a_run_cannot_name_code_to_import_or_come_from_the_future(own_run):
    record = json.loads((own_run / "run.json").read_text())
    for change, message in (
        ({"model": {**record["model"], "name": "os.system"}}, "Unknown model"),
        ({"format_version": 99}, "Upgrade"),
    ):
        (own_run / "run.json").write_text(json.dumps({**record, **change}))
        with pytest.raises(cxr_jax.UserError, match=message):
            cxr_jax.restore(own_run)


@pytest.mark.parametrize("kind", ["run", "export"])
def test_format_1_still_opens(kind):
    stored = ROOT / "tests" / "fixtures" / "format1"
    classifier = cxr_jax.restore(stored / kind)
    assert classifier.classes == ["clear", "diffuse", "focal"]
    np.testing.assert_allclose(
        classifier.predict(np.eye(24))[0],
        json.loads((stored / "expected.json").read_text()),
        atol=1e-5,
    )
