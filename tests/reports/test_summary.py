import re

import pytest

from cxr_jax.evaluation import numbers
from cxr_jax.reports.results import main_table
from cxr_jax.reports.summary import opening_lines
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import ReportSettings
from tests.helpers import ROOT
from tests.reports.made_up import (
    SITES,
    by_site,
    class_labels,
    finding_labels,
    outside_report,
    with_metrics,
)


@pytest.fixture(scope="module")
def tb():
    return outside_report(class_labels(["Normal", "TB"]))


def text_of(report):
    return "\n".join(opening_lines(report.metrics))


def test_it_opens_with_the_auc_and_then_the_rates_with_their_counts(tb):
    cases = tb.predictions.cases("TB")
    auc, sensitivity, specificity = opening_lines(tb.metrics)[:3]
    assert auc.startswith(f"AUC {tb.metrics['auc']:.3f} (95% interval ")
    for line, title, right in (
        (sensitivity, "Sensitivity", cases.called[cases.present]),
        (specificity, "Specificity", ~cases.called[~cases.present]),
    ):
        assert line.startswith(f"{title} {right.mean():.1%} (95% interval ")
        assert line.endswith(f"{right.sum()} of {len(right)}.")


def test_alarms_come_first_and_then_each_site(tb):
    alarm = {"kind": "collapse", "title": "It fell.", "evidence": "To 3%.", "advice": "Calibrate."}
    text = text_of(with_metrics(by_site(tb), alarms=[alarm]))
    assert text.startswith("ALARM: It fell.")
    places = [text.index(piece) for piece in ("To 3%.", "Calibrate.", *SITES, "\nAUC 0.")]
    assert places == sorted(places)
    assert "ranges from 0.400 to 0.600" in text


@pytest.mark.parametrize(
    ("classes", "positive", "said"),
    [
        (["Normal", "TB"], "", "TB is the disease, by the classes' names"),
        (["A", "B"], "A", "A is the disease, as report.positive says"),
        (["A", "B"], "", "B is assumed to be the disease"),
    ],
)
def test_it_says_which_class_is_the_disease_and_why(classes, positive, said):
    settings = ReportSettings(positive=positive, decision="sensitivity", sensitivity=0.9)
    report = outside_report(class_labels(classes, 60), settings=settings)
    (threshold,) = report.predictor.calibration.decision.cutoffs.values()
    text = text_of(report)
    assert said in text
    assert f"if its risk is {threshold:.3f} or more" in text
    assert "aims at 90.0% sensitivity" in text


def test_a_finding_that_was_picked_alone_goes_by_its_name():
    report = outside_report(class_labels(["0", "1"], 60))
    data = {**report.metrics["data"], "picked_finding": "Edema"}
    assert "An image is called Edema if" in text_of(with_metrics(report, data=data))


def test_findings_have_a_row_each_and_rare_ones_are_named():
    findings = {"Edema": 0.3, "Hernia": 0.0, "Mass": 0.2}
    text = text_of(outside_report(finding_labels(findings), findings))
    assert re.findall(r"(?m)^(\w+(?: \*)?)  +[0–]", text) == ["Edema", "Hernia *", "Mass"]
    assert "Too few cases to rely on: Hernia." in text
    assert "A blank label counts as absent, and an uncertain one is left out" in text


@pytest.mark.parametrize(("kept", "said"), [(True, "fine-tuned"), (False, "frozen")])
def test_it_says_which_model_was_kept_after_fine_tuning(tb, kept, said):
    scores = {"frozen_score": 0.81, "tuned_score": 0.79, "criterion": "auc", "epochs": 3}
    text = text_of(with_metrics(tb, finetuning={"kept": kept, "standard_error": 0.01, **scores}))
    assert f"{said} model was kept" in text
    assert re.search(r"0\.790 after 3 epochs .* 0\.810 with the backbone frozen", text)


def test_a_source_that_overlaps_the_training_data_is_not_called_an_outside_one(tb):
    internal = {**tb.metrics, "scored_on": "test"}
    for copies, title in ((0, "Outside: this set"), (12, "This set")):
        report = with_metrics(tb, internal=internal, left_out={"trained_on": copies})
        assert main_table(report.metrics).header[2] == title
        assert ("overlaps the model's own data in 12" in text_of(report)) == bool(copies)


def test_a_calibrated_model_says_that_its_internal_results_came_first(tb):
    text = text_of(with_metrics(tb, calibrated={"data": {"images": 40}}))
    assert "on 40 labelled images" in text
    assert "Internal results are from before that" in text


def test_the_first_releases_results_still_have_a_summary():
    metrics = RunFolder(ROOT / "tests" / "fixtures" / "format1" / "run").results()
    text = "\n".join(opening_lines(metrics))
    assert f"AUC {metrics['auc']:.3f}" in text
    assert f"Accuracy {metrics['accuracy']:.1%}" in text


def test_rounding_never_claims_all_or_none():
    shares = [0, 0.0004, 0.5, 0.9996, 1, None]
    assert list(map(numbers.percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%", "–"]
