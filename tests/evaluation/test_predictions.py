import dataclasses

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.files import read_csv
from cxr_jax.tasks import Findings, SingleLabel


def test_the_table_keeps_patients_and_the_users_columns_apart_from_ours(tmp_path):
    theirs = {"prediction": "a", "source_prediction": "b", "p_tb": "c", "fold": "d", "=x": "=1+1"}
    examples = [
        Example("1.png", "TB", "007", metadata={**theirs, "lung_mask": "m.png"}, site="north"),
        Example("2.png", "Normal", "007", site="south"),
    ]
    task = SingleLabel(("Normal", "TB"))
    predictions = Predictions(task, examples, np.array([[0.25, 0.75]] * 2), np.array([1, 0]))
    predictions.write(tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines() == [
        "path,prediction,p_Normal,p_TB,label,patient,"
        "source_prediction,source_source_prediction,source_p_tb,source_fold,'=x,site",
        "1.png,TB,0.25,0.75,TB,007,a,b,c,d,'=1+1,north",
        "2.png,Normal,0.25,0.75,Normal,007,,,,,,south",
    ]
    assert Predictions.read(tmp_path / "p.csv", task, examples).folds is None


def test_findings_and_folds_come_back_as_they_were_written(tmp_path):
    task = Findings(("-Edema", "Mass"))
    labels = ["-Edema?|Mass", "No Finding", "-Edema"]
    examples = [Example(f"{row}.png", label) for row, label in enumerate(labels)]
    risks = np.random.default_rng(0).random((3, 2))
    written = Predictions(task, examples, risks, np.array([[1, 1], [0, 0], [0, 1]]))
    dataclasses.replace(written, folds=["1", "2", "=3"]).write(tmp_path / "p.csv")
    cells = [(row["prediction"], row["label"]) for row in read_csv(tmp_path / "p.csv")]
    assert cells == list(zip(["-Edema|Mass", "No Finding", "Mass"], labels, strict=True))
    read = Predictions.read(tmp_path / "p.csv", task, examples[::-1]).select([2, 1, 0])
    assert read.folds == ["1", "2", "=3"]
    assert (read.decisions == written.decisions).all()
    assert (read.probabilities == risks).all()
