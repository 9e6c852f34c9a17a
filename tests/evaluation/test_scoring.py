import json

import numpy as np
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef, roc_auc_score

from cxr_jax.data.examples import Example
from cxr_jax.data.subgroups import band_starts, in_order, metadata_groups, shareable_groups
from cxr_jax.errors import UserError
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.evaluation.refusals import refusals
from cxr_jax.evaluation.scoring import headline_of, score
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks import Findings, SingleLabel
from cxr_jax.tasks.decision import Decision


def scored(predictions, decision=None, **report):
    metrics = score(predictions, None, decision or Decision(), ReportSettings(**report))
    return json.loads(json.dumps(metrics, allow_nan=False))


def screening(rows):
    """Rows of patient, label, risk of COVID and decision. The disease is the first class."""
    task = SingleLabel(("COVID", "Normal"))
    examples = [Example("", label, patient) for patient, label, _, _ in rows]
    risks = np.array([[risk, 1 - risk] for _, _, risk, _ in rows])
    return Predictions(task, examples, risks, task.targets([row[3] for row in rows]))


STUDY = screening(
    [
        ("1", "COVID", 0.9, "COVID"),
        ("1", "COVID", 0.1, "Normal"),
        ("2", "Normal", 0.2, "Normal"),
        ("2", "COVID", 0.6, "Normal"),
        ("3", "Normal", 0.3, "COVID"),
        ("3", "Normal", 0.1, "Normal"),
        ("4", "Normal", 0.1, "Normal"),
    ]
)


def test_the_operating_point_is_the_one_behind_the_decisions():
    metrics = scored(STUDY, Decision("balanced", cutoffs={"COVID": 0.25}), prevalence=0.1)
    point = metrics["operating_point"]
    assert (point["positive"], point["threshold"]) == ("COVID", 0.25)
    assert point["counts"] == {"tp": 1, "fp": 1, "fn": 2, "tn": 3}
    assert (point["patients_positive"], point["patients_negative"]) == (2, 3)
    assert point["at_prevalence"]["ppv"] == pytest.approx((0.1 / 3) / (0.1 / 3 + 0.9 / 4))
    assert point["intervals"]["auc"] == pytest.approx(metrics["intervals"]["auc"])
    assert metrics["decision"]["positive_source"] == "names"
    figures = [(figure.name, figure.counts) for figure in headline_of(metrics)]
    assert figures == [("auc", None), ("sensitivity", (1, 3)), ("specificity", (3, 4))]
    assert scored(STUDY, Decision(positive="Normal"))["operating_point"]["sensitivity"] == 0.75


def test_a_patient_is_positive_if_any_image_is():
    patients = scored(STUDY)["by_patient"]
    assert patients["operating_point"]["counts"] == {"tp": 1, "fp": 1, "fn": 1, "tn": 1}
    assert patients["operating_point"]["mean_risk"] == pytest.approx((0.9 + 0.6 + 0.3 + 0.1) / 4)
    assert patients["confusion_matrix"] == [[1, 1], [1, 1]]
    assert scored(STUDY.select([0, 2, 4]))["by_patient"] is None


def test_among_three_classes_a_patient_gets_the_commonest():
    task = SingleLabel(tuple("abc"))
    examples = [Example("", label, patient) for label, patient in zip("aaabbc", "111222")]  # noqa: B905
    risks = np.array([[4, 3, 3], [4, 3, 3], [0, 10, 0], [5, 4, 1], [0, 9, 1], [1, 1, 8]]) / 10
    metrics = scored(Predictions(task, examples, risks, risks.argmax(1)))
    assert metrics["by_patient"]["confusion_matrix"] == np.eye(3).tolist()
    assert metrics["by_patient"]["patients"] == 2
    assert metrics["per_class"]["a"]["n"] == metrics["per_class"]["a"]["n_positive"] == 3
    assert metrics["per_class"]["a"]["sensitivity"] == metrics["per_class"]["a"]["recall"]


@pytest.mark.parametrize("rows", [[0], [2, 4], [0, 1], [3, 6]])
def test_sets_that_lack_a_class_or_a_call_are_scored_as_far_as_they_go(rows):
    point = scored(STUDY.select(rows), prevalence=0.1)["operating_point"]
    for name, interval in point["intervals"].items():
        assert (point[name] is None) == (interval is None), name


def test_findings_leave_out_uncertain_labels_and_name_the_rare():
    rng, task = np.random.default_rng(0), Findings(("Edema", "Hernia", "Mass"))
    targets = (rng.random((80, 3)) < [0.4, 0, 0.3]).astype(np.int8)
    risks = (rng.random((80, 3)) + 0.3 * targets) / 1.3
    targets[:7, 0] = -1
    examples = [Example("", task.label_of(row)) for row in targets]
    predictions = Predictions(task, examples, risks, task.decide_at(risks, {}))
    metrics = scored(predictions)
    columns = [(targets[7:, 0], risks[7:, 0]), (targets[:, 2], risks[:, 2])]
    assert metrics["auc"] == pytest.approx(np.mean([roc_auc_score(*pair) for pair in columns]))
    mccs = [matthews_corrcoef(truth, own >= 0.5) for truth, own in columns]
    assert metrics["mcc"] == pytest.approx(np.mean(mccs))
    assert metrics["per_class"]["Mass"]["f1"] == pytest.approx(
        f1_score(targets[:, 2], risks[:, 2] >= 0.5)
    )
    assert metrics["uncertain"] == {"Edema": 7, "Hernia": 0, "Mass": 0}
    assert metrics["too_few_cases"] == ["Hernia"]
    assert headline_of(metrics)[0].title == "Mean AUC"

    mass = refusals(predictions, ["Edema|Mass", "Mass?"])["per_class"]["Mass"]
    counts = metrics["per_finding"]["Mass"]["counts"]
    assert mass["refused"] == 1
    assert mass["sensitivity"] == counts["tp"] / (counts["tp"] + counts["fn"] + 1)


def test_a_subgroup_has_the_figures_that_it_would_have_alone():
    rng, task = np.random.default_rng(0), SingleLabel(("Normal", "TB"))
    examples = [
        Example("", task.classes[row % 2], str(row // 3), metadata={"age": str(row)})
        for row in range(60)
    ]
    risks = rng.dirichlet([1, 1], 60)
    predictions = Predictions(task, examples, risks, risks.argmax(1))
    bands = scored(predictions, age_bands="5,15,45")["subgroups"]["age"]
    assert list(bands) == ["under 5", "5 to 14", "15 to 44", "45 and over"]
    alone = scored(predictions.select(list(range(15, 45))))
    assert bands["15 to 44"]["operating_point"] == alone["operating_point"]
    assert bands["15 to 44"]["interval"] == alone["intervals"]["accuracy"]


def test_ages_are_read_in_the_forms_that_tables_have():
    ages = ["058Y", "018M", "14,9", "15", "90+", "", "999"]
    examples = [Example("", metadata={"Patient Age": age, "stage": age}) for age in ages]
    groups = metadata_groups(examples, "1.5, 15")
    assert groups["Patient Age"].tolist() == [
        *("15 and over", "1.5 to under 15", "1.5 to under 15", "15 and over", "15 and over"),
        *("(unknown)", "(unknown)"),
    ]
    assert "stage" not in groups
    assert shareable_groups(examples, "1.5, 15")["Patient Age"] == set(groups["Patient Age"])
    assert in_order(np.array(["(unknown)", "F", "100 to 120", "9 to 99"]))[:3] == [
        *("9 to 99", "100 to 120", "F")
    ]


@pytest.mark.parametrize("bands", ["45,15", "15,15", "adults", "-5", "nan"])
def test_age_bands_must_rise(bands):
    with pytest.raises(UserError, match=r"report\.age_bands"):
        band_starts(bands)


def test_the_first_releases_metrics_have_a_headline():
    old = {"n": 10, "accuracy": 0.7, "auc": 0.8, "intervals": {"auc": [0.6, 0.9]}}
    auc, _, accuracy = headline_of(old)
    assert (auc.value, auc.interval, accuracy.counts) == (0.8, [0.6, 0.9], (7, 10))


def pairs_with_intervals(content):
    """Each value and its interval, anywhere in the metrics."""
    for name, interval in content.get("intervals", {}).items():
        if interval:
            yield content[name], interval
    for part in content.values():
        if isinstance(part, dict):
            yield from pairs_with_intervals(part)


def awkward_predictions(seed):
    """Few images of few patients, with risks that are tied, extreme or all but equal."""
    rng = np.random.default_rng(seed)
    images, classes = rng.integers(1, 14), tuple("abc"[: rng.integers(2, 4)])
    task = Findings(classes) if seed % 3 == 0 else SingleLabel(classes)
    shape = (images, len(classes))
    targets = (
        rng.integers(0, len(classes), images) if task.exclusive else rng.integers(-1, 2, shape)
    )
    patients = rng.integers(0, rng.integers(1, 14), images)
    examples = [
        Example("", task.label_of(t), str(p)) for t, p in zip(targets, patients, strict=True)
    ]
    risks = task.probabilities(rng.integers(-2, 3, shape) * rng.choice([0, 1e-9, 1, 500]))
    return Predictions(task, examples, risks, task.decide_at(risks, {}))


@pytest.mark.filterwarnings("error")
def test_every_interval_of_an_awkward_set_holds_its_value():
    for seed in range(40):
        metrics = scored(awkward_predictions(seed), prevalence=0.1)
        for value, (low, high) in pairs_with_intervals(metrics):
            assert low - 1e-9 <= value <= high + 1e-9 and low < high, seed
