import collections
import dataclasses
import html
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from cxr_jax.data.refusals import REFUSED
from cxr_jax.data.splits import IN_A_LATER_PART
from cxr_jax.evaluation.scoring import score
from cxr_jax.files import read_csv, read_json
from cxr_jax.reports import gallery, results
from cxr_jax.reports.cohort import cohort_table
from cxr_jax.reports.diseases import diseases_of
from cxr_jax.reports.flow import flow_of
from cxr_jax.reports.report_page import write_report
from cxr_jax.reports.slider import slider_data
from cxr_jax.settings import ReportSettings
from tests.reports.made_up import (
    SITES,
    by_site,
    class_labels,
    finding_labels,
    outside_report,
    with_metrics,
)

ALARM = {"kind": "collapse", "title": "It fell.", "evidence": "To 3%.", "advice": "Calibrate."}


def text_of(folder):
    body = (folder / "report.html").read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())


def by_title(table):
    return {row.title: [cell.value for cell in row.cells] for row in table.rows}


@pytest.fixture(scope="module")
def tb():
    labels = class_labels(["Normal", "Normal", "TB"])
    internal = {**outside_report(labels[:100], seed=1).metrics, "scored_on": "test"}
    report = outside_report(labels, settings=ReportSettings(prevalence=0.02, age_bands="40"))
    return with_metrics(report, internal=internal, alarms=[ALARM])


@pytest.fixture(scope="module")
def tb_folder(tb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tb")
    write_report(folder, tb)
    return folder


def test_an_outside_page_opens_with_alarms_and_rates_and_has_no_training_curves(tb_folder):
    text = text_of(tb_folder)
    pieces = ("It fell.", "To 3%.", "Calibrate.", "AUC", "Sensitivity", "Specificity", "Accuracy")
    places = [text.index(piece) for piece in pieces]
    assert places == sorted(places)
    assert "PPV at 2.0% prevalence" in text
    names = {path.stem for path in (tb_folder / "figures").iterdir()}
    assert names == {
        "flow",
        "confusion",
        "roc",
        "precision_recall",
        "reliability",
        "decision_curve",
    }


def test_figures_are_300_dpi_and_their_text_can_be_edited(tb, tb_folder):
    for path in (tb_folder / "figures").glob("*.png"):
        with Image.open(path) as picture:
            assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    drawing = ElementTree.parse(tb_folder / "figures" / "roc.svg")
    texts = [element.text.strip() for element in drawing.iterfind(".//{*}text")]
    assert "Sensitivity" in texts
    assert sum(text.startswith(f"AUC {tb.metrics['auc']:.3f}") for text in texts) == 1


def test_internal_outside_and_by_patient_results_stand_side_by_side(tb):
    columns = (tb.metrics["internal"], tb.metrics, tb.metrics["by_patient"])
    rates = [f"{column['operating_point']['sensitivity']:.1%}" for column in columns]
    assert by_title(results.main_table(tb.metrics))["Sensitivity"] == rates
    assert len(set(rates)) == 3

    older = {name: value for name, value in columns[0].items() if name != "operating_point"}
    table = results.main_table({**tb.metrics, "internal": older})
    assert by_title(table)["Sensitivity"] == rates


def test_the_flow_accounts_for_every_image(tb):
    data = {**tb.metrics["data"], "images": 1000, "left_out": {"lateral views": 7}}
    split = {"by": "patient", "patients_known": True, "ready_made": False, "fingerprint": ""}
    split |= {"train": 600, "validation": 150, "test": 240, "left_out": 4}
    flow = flow_of({**tb.metrics, "scored_on": "test", "data": data, "split": split})
    source, included, tested = flow.steps
    assert source.box == ["Listed in the source: 1,007"]
    reasons = ["7: lateral views", f"4: {IN_A_LATER_PART}", f"6: {REFUSED}"]
    assert source.aside == ["Left out: 17", *reasons]
    assert (included.box[0], tested.box[0]) == ("Included: 990 images", "Tested: 240 images")
    called = int(tb.predictions.decisions.sum())
    assert [box[0] for box in flow.ends] == [
        f"Called TB: {called}",
        f"Called Normal: {240 - called}",
    ]


def test_the_cohort_table_counts_each_group_in_each_part_and_class(tb):
    tested = tb.predictions.select(list(range(100)))
    table = cohort_table({**tb.metrics, "scored_on": "test"}, tested, tb.data.examples)
    assert table.header == ["", "Training and validation", "Test", "Test: Normal", "Test: TB"]
    rows = by_title(table)
    assert rows["Patients"][:2] == ["70", "50"]
    median = np.median([int(example.metadata["age"]) for example in tested.examples])
    assert float(rows["Age in years, median (quartiles)"][1]) == median
    young = collections.Counter(e.label for e in tested.examples if int(e.metadata["age"]) < 40)
    assert rows["under 40"][1:] == [str(young.total()), str(young["Normal"]), str(young["TB"])]


def test_the_gallery_has_the_worst_mistakes_and_typical_right_calls(tb):
    (disease,) = diseases_of(tb.metrics, tb.predictions)
    present, called, risks = disease.cases.present, disease.cases.called, disease.cases.risks
    rows = collections.defaultdict(list)
    for case in gallery.disease_cases([disease]):
        rows[case.outcome].append(case.row)
    assert [{(present[row], called[row]) for row in own} for own in rows.values()] == [
        {(True, True)},
        {(True, False)},
        {(False, True)},
        {(False, False)},
    ]
    assert risks[rows["False negatives"][0]] == risks[present].min()
    assert risks[rows["False positives"][0]] == risks[~present].max()
    assert risks[rows["True positives"]].max() < np.quantile(risks[present & called], 0.8)


def test_a_finding_without_cases_leaves_no_gap_in_the_gallery():
    findings = {"Edema": 0.3, "Hernia": 0.0, "Mass": 0.2}
    report = outside_report(finding_labels(findings), findings)
    cases = gallery.disease_cases(diseases_of(report.metrics, report.predictions))
    assert list(collections.Counter(case.outcome for case in cases).values()) == [2, 2, 2, 2]
    for case in cases:
        present = report.predictions.targets[case.row, case.target]
        assert present == (case.outcome in ("True positives", "False negatives"))


@pytest.mark.parametrize("highest", [0.004, 0.3, 1.0])
def test_the_slider_counts_exactly_at_every_step_in_a_bounded_size(tb, highest):
    (disease,) = diseases_of(tb.metrics, tb.predictions)
    rng = np.random.default_rng(0)
    risks = np.append(rng.uniform(0, highest, 30_000).round(4), highest)  # many lie on a step
    present = rng.random(len(risks)) < 0.2
    cases = dataclasses.replace(disease.cases, risks=risks, present=present)
    data = slider_data(disease._replace(cases=cases), True)
    assert max(len(data["positives"]), len(data["negatives"])) <= 1001
    assert data["highest"] >= highest
    for step in range(0, 1001, 7):
        called = risks >= float(f"{step}e-{data['digits']}")
        assert sum(data["positives"][step:]) == (called & present).sum()
        assert sum(data["negatives"][step:]) == (called & ~present).sum()


def test_findings_by_site_open_with_the_sites_and_draw_each_finding_that_has_cases(tmp_path):
    findings = {"Hernia": 0.0, **dict.fromkeys(["Edema", "Fibrosis", "Mass", "Nodule", "TB"], 0.2)}
    write_report(tmp_path, by_site(outside_report(finding_labels(findings), findings)))
    text = text_of(tmp_path)
    assert max(map(text.index, SITES)) < text.index("pooled over 3 folds")
    assert "Too few cases to rely on: Hernia." in text
    assert "each site was held out in turn" in text
    drawing = (tmp_path / "figures" / "roc.svg").read_text("utf-8")
    assert [f">{name}<" in drawing for name in findings] == [False, *[True] * 5]


def test_a_site_of_very_few_patients_is_not_named_on_a_page(tb):
    metrics = by_site(tb).metrics
    metrics["folds"][1]["patients"] = 4
    names = [name for name, _ in results.named_folds(metrics, shared=True)]
    assert names == [SITES[0], "(group 2)", SITES[2]]


def test_folds_by_staff_name_nobody_on_a_page(tb):
    metrics = {**by_site(tb).metrics, "by": "doctor"}
    metrics["folds"][0]["name"] = "Firstname Lastname"
    assert results.named_folds(metrics, shared=True)[0][0] == "(group 1)"
    assert results.named_folds(metrics, shared=False)[0][0] == "Firstname Lastname"


def test_a_set_of_one_class_has_a_page_without_curves(tb, tmp_path):
    rows = np.flatnonzero(tb.predictions.targets == 1).tolist()
    predictions, data = tb.predictions.select(rows), tb.data.select(rows)
    scores = score(predictions, None, tb.predictor.calibration.decision, ReportSettings())
    report = with_metrics(tb, **scores, data=dataclasses.asdict(data.summary()))
    write_report(tmp_path, dataclasses.replace(report, predictions=predictions, data=data))
    text = text_of(tmp_path)
    assert f"AUC – Sensitivity {predictions.correct.mean():.1%}" in text
    assert "Curves need images with and without the disease" in text


def test_a_runs_methods_say_how_it_was_split_trained_and_decided(run):
    methods = text_of(run).rpartition(" Methods ")[2]
    parts = collections.Counter(row["part"] for row in read_csv(run / "split.csv"))
    assert f"by patient into {parts['train']} for training, {parts['validation']} for" in methods
    assert read_json(run / "metrics.json")["decision"]["fitted_on"] in methods
    for words in ("24×24 pixels", "random weights", "3 passes", "Clopper–Pearson"):
        assert words in methods
