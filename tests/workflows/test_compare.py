import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import cxr_jax
from cxr_jax.errors import UserError
from cxr_jax.evaluation.path_matching import match_paths
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.runs.folder import RunFolder
from cxr_jax.workflows.compare import compare_runs

ILL = np.arange(40) % 2 == 0
RISKS = (np.random.default_rng(0).random(40) + 0.4 * ILL) / 1.4
LABELS = np.where(ILL, "TB", "Normal")


@pytest.fixture
def table(tmp_path):
    def write(name, **columns):
        columns = {"path": [f"films/{row}.png" for row in range(40)], **columns}
        rows = zip(*(np.asarray(cells).tolist() for cells in columns.values()), strict=False)
        write_csv(tmp_path / name, list(columns), rows)
        return tmp_path / name

    return write


@pytest.fixture
def ours(table):
    called = np.where(RISKS >= 0.4, "TB", "Normal")
    return table(
        "ours.csv", prediction=called, p_TB=RISKS, label=LABELS, patient=np.arange(40) // 4
    )


def test_a_reader_of_some_films_is_compared_on_those(cli, table, ours, tmp_path):
    reads = np.where(ILL, "yes", "no").tolist()[:30]
    reads[:2] = "no", ""
    reader = table("<b>.csv", path=[f"C:\\reads\\{row}.dcm" for row in range(40)], read=reads)
    status, out, _ = cli("compare", ours, reader, "--out", tmp_path / "out")
    (comparison,) = read_json(tmp_path / "out" / "comparison.json")
    assert (status, comparison["n"], comparison["patients"]) == (0, 29, 8)
    auc, sensitivity = comparison["metrics"]["auc"], comparison["metrics"]["sensitivity"]
    rows = [0, *range(2, 30)]
    assert auc["first"] == pytest.approx(roc_auc_score(ILL[rows], RISKS[rows]))
    assert auc["second"] is auc["p"] is None
    assert sensitivity["second"] == 14 / 15
    assert sensitivity["difference"] == pytest.approx(14 / 15 - (RISKS[:30:2] >= 0.4).mean())
    assert "Of its 40 predictions, 11 are left out" in out
    assert "&lt;b&gt;.csv" in (tmp_path / "out" / "comparison.html").read_text()
    assert ".csv" not in (tmp_path / "out" / "comparison_shareable.html").read_text()
    assert "B: decisions only" in (tmp_path / "out" / "figures" / "roc.svg").read_text()


@pytest.mark.parametrize(
    ("columns", "sensitivity"),
    [
        ({"probability": RISKS}, (RISKS[ILL] >= 0.5).mean()),
        ({"p_normal": 1 - RISKS}, (RISKS[ILL] >= 0.5).mean()),
        ({"prediction": RISKS}, (RISKS[ILL] >= 0.5).mean()),
        ({"score": 100 * RISKS}, None),
        ({"TB": 100 * RISKS, "prediction": 1 * (RISKS >= 0.7)}, (RISKS[ILL] >= 0.7).mean()),
    ],
)
def test_scores_are_read_on_any_scale(table, ours, columns, sensitivity):
    (comparison,) = compare_runs(ours, [table("theirs.csv", **columns)])
    auc = comparison["metrics"]["auc"]
    assert (auc["difference"], auc["p"]) == (0, 1)
    assert auc["interval"][0] < 0 < auc["interval"][1]
    assert comparison["metrics"]["sensitivity"]["second"] == sensitivity


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": RISKS}, "holds no predictions"),
        ({"prediction": ["TB", "Tb?"]}, r"row 3, column 'prediction': 'Tb\?' is no class"),
        ({"p_TB": ["0.1", "high"]}, "row 3, column 'p_tb': 'high' is not a number"),
        ({"p_TB": RISKS, "label": LABELS[::-1]}, "but .* is labelled"),
        ({"path": ["0.png", "0.png"], "p_TB": RISKS}, "listed twice"),
        ({"path": ["other.png"], "p_TB": RISKS}, "names none of the images"),
        ({"p_TB": ["", "NA"]}, "No image has a prediction from all"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(table, ours, columns, message):
    with pytest.raises(UserError, match=message):
        compare_runs(ours, [table("theirs.csv", **columns)])


def test_a_bare_score_needs_the_disease_named_where_names_do_not_tell(table):
    truth = table("truth.csv", label=np.where(ILL, "a", "b"))
    scores = table("scores.csv", score=RISKS)
    with pytest.raises(UserError, match="--positive"):
        compare_runs(scores, [scores], truth)
    with pytest.raises(UserError, match="--data"):
        compare_runs(scores, [scores])
    (comparison,) = compare_runs(scores, [scores], truth, positive="a")
    assert comparison["metrics"]["auc"]["first"] == pytest.approx(roc_auc_score(ILL, RISKS))


def test_findings_are_compared_on_those_that_all_speak_of(table):
    labels = np.resize(["Mass|Edema", "No Finding", "Mass|Pleural Thickening", "Edema?"], 40)
    first = table("a.csv", label=labels, p_Mass=RISKS, p_Edema=RISKS, p_pleural_thickening=RISKS)
    second = table("b.csv", Mass=1 - RISKS, Edema=RISKS, Cyst=RISKS)
    reader = table("c.csv", prediction=np.resize(["mass; Cyst", ""], 40))
    with_model, with_reader = compare_runs(first, [second, reader])
    assert list(with_model["per_finding"]) == ["Edema", "Mass"]
    loss = 1 - 2 * roc_auc_score(ILL, RISKS)
    assert with_model["per_finding"]["Mass"]["auc"]["difference"] == pytest.approx(loss)
    assert with_model["metrics"]["auc"]["difference"] == pytest.approx(loss / 2)
    assert with_reader["per_finding"]["Mass"]["sensitivity"]["second"] == 1
    assert with_reader["per_finding"]["Edema"]["sensitivity"]["second"] == 0


def test_paths_match_by_their_longest_unambiguous_ending(tmp_path):
    paths = ["/d/Normal/1.png", "/d/TB/1.png", "/d/TB/2.png", "/d/Normal/2.png", "/d/TB/3.png"]
    cells = ["/e/TB/1.jpg", "Normal/1.png", "2.png", "3"]
    assert match_paths(cells, tmp_path, paths) == {1: 0, 0: 1, 4: 3}
    for folder, content in (("ours", "a"), ("copy", "a"), ("other", "b")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.png").write_text(content)
    assert match_paths(["copy/1.png"], tmp_path, [str(tmp_path / "ours/1.png")]) == {0: 0}
    assert match_paths(["other/1.png"], tmp_path, [str(tmp_path / "ours/1.png")]) == {}


def test_on_a_source_only_the_images_that_no_model_has_seen_count(cli, run, manifest, tmp_path):
    export, own = tmp_path / "export", read_json(run / "metrics.json")
    cxr_jax.export(run, export)
    assert "--data" in cli("compare", run, export)[2]
    rows = [[row["path"], row["label"]] for row in read_csv(manifest)]
    write_csv(tmp_path / "oracle.csv", ["file", "prediction"], rows)
    arguments = [run, export, tmp_path / "oracle.csv", "--data", manifest, "--json"]
    with_export, with_oracle = json.loads(cli("compare", *arguments)[1])
    assert with_export["n"] == with_oracle["n"] == own["n"] < len(rows)
    assert {row["difference"] for row in with_export["metrics"].values()} == {0}
    accuracy = with_oracle["metrics"]["accuracy"]
    assert (accuracy["first"], accuracy["second"]) == (own["accuracy"], 1)
    assert accuracy["p"] == with_oracle["mcnemar"]["p"]


def test_a_cross_validation_meets_a_run_on_that_runs_test_images(run, tmp_path):
    final = RunFolder(shutil.copytree(run, tmp_path / "folds" / "final"))
    (tmp_path / "folds" / "crossvalidation.json").write_text("{}")
    task, examples = final.record().model.task, [image.example for image in final.split().images]
    targets = task.targets([example.label for example in examples])
    faultless = Predictions(task, examples, 1.0 * task.membership(targets), targets)
    faultless.write(tmp_path / "folds" / "predictions.csv")
    (comparison,) = compare_runs(tmp_path / "folds", [run])
    own, accuracy = read_json(run / "metrics.json"), comparison["metrics"]["accuracy"]
    assert (comparison["n"], accuracy["first"], accuracy["second"]) == (
        own["n"],
        1,
        own["accuracy"],
    )
    assert f"Of its {len(examples)} predictions" in comparison["notes"]["first"][0]
