import pytest
from PIL import Image

import cxr_jax
from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.workflows.prepare import prepare
from tests.helpers import tiny_config


@pytest.fixture(scope="module")
def other_rows(tmp_path_factory):
    """The rows of another hospital's manifest, with absolute paths."""
    manifest = write_phantoms(tmp_path_factory.mktemp("other"), 24, seed=5, shape=(48, 48))
    return [{**row, "path": str(manifest.parent / row["path"])} for row in read_csv(manifest)]


def test_it_repeats_the_runs_own_result(cli, run, tmp_path):
    assert cli("evaluate", run, "--out", tmp_path)[0] == 0
    assert read_json(tmp_path / "metrics.json") == read_json(run / "metrics.json")


def test_copies_of_training_images_are_left_out_of_the_result_and_its_probes(run, tmp_path):
    rows = []
    for n, row in enumerate(read_csv(run / "split.csv")):
        Image.open(row["path"]).save(tmp_path / f"{n}.jpg", quality=95 if n % 2 else 100)
        rows.append([f"{n}.jpg", row["label"].upper()])
    write_csv(tmp_path / "m.csv", ["path", "label"], rows)
    metrics = cxr_jax.evaluate(run, tmp_path / "m.csv", tmp_path / "out")
    tested = read_json(run / "metrics.json")["n"]
    assert metrics["n"] == metrics["probes"]["border"]["n"] == tested
    assert metrics["left_out"]["trained_on"] == 72 - tested
    assert len(read_csv(tmp_path / "out" / "left_out.csv")) == 72 - tested


def test_classes_are_matched_by_name(cli, run, tmp_path):
    images = write_phantoms(tmp_path / "other", 12, seed=5, shape=(48, 48)).parent / "images"
    (images / "focal").rename(images / "nodule")
    assert "--map-label" in cli("evaluate", run, "--data", images)[2]
    assert "Add --data" in cli("evaluate", run, "--map-label=nodule=focal")[2]
    metrics = cxr_jax.evaluate(run, images, label_map={"nodule": "focal", "clear": ""})
    counts = {label: row["n"] for label, row in metrics["per_class"].items()}
    assert counts == {"clear": 0, "diffuse": 4, "focal": 4}


def test_only_the_test_part_of_a_split_source_is_scored(run, other_rows, tmp_path):
    rows = [
        [r["path"], r["label"], "test" if n >= 18 else "train"] for n, r in enumerate(other_rows)
    ]
    write_csv(tmp_path / "m.csv", ["path", "label", "split"], rows)
    metrics = cxr_jax.evaluate(run, tmp_path / "m.csv", tmp_path / "out")
    scored = [row["path"] for row in read_csv(tmp_path / "out" / "predictions.csv")]
    assert scored == [row["path"] for row in other_rows[18:]]
    assert metrics["left_out"]["other_parts"] == 18


def test_a_patient_id_belongs_to_its_source(run, other_rows, tmp_path):
    learnt = [row for row in read_csv(run / "split.csv") if row["part"] == "train"]
    rows = [
        [r["path"], r["label"], own["patient"]] for r, own in zip(other_rows, learnt, strict=False)
    ]
    write_csv(tmp_path / "elsewhere.csv", ["path", "label", "patient"], rows)
    metrics = cxr_jax.evaluate(run, tmp_path / "elsewhere.csv")
    assert metrics["unseen_patients"]["n"] == metrics["same_id_as_in_training"] == 24

    # A later export of the same archive shows, by the films in common, that its ids are the same.
    rows += [[row["path"], row["label"], row["patient"]] for row in learnt[:4]]
    write_csv(tmp_path / "later.csv", ["path", "label", "patient"], rows)
    assert cxr_jax.evaluate(run, tmp_path / "later.csv")["unseen_patients"]["n"] == 0


def test_preparing_a_file_again_with_other_labels_leaves_a_runs_score(own_manifest, tmp_path):
    prepare(str(own_manifest), tmp_path / "set.cxr", Preprocessing(24))
    result = cxr_jax.train(tiny_config(tmp_path / "set.cxr", train__epochs=1), tmp_path / "run")
    own_manifest.write_text(own_manifest.read_text().replace(",focal,", ",clear,"))
    prepare(str(own_manifest), tmp_path / "set.cxr", Preprocessing(24))
    assert cxr_jax.evaluate(tmp_path / "run")["per_class"] == result.metrics["per_class"]
