import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax as scipy_softmax
from sklearn import metrics as reference

from cxr_jax.data.examples import Example
from cxr_jax.evaluation import scoring
from cxr_jax.evaluation.predictions import Predictions
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks.calibration import Calibration, HeldOut
from cxr_jax.tasks.decision import threshold_for
from cxr_jax.tasks.single_label import SingleLabel

HEADLINE = ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "auc")


def softmax(logits, temperature=1):
    return scipy_softmax(logits / temperature, -1)


def predictions_of(labels, probabilities, classes="abcde", patients=None):
    task = SingleLabel(tuple(classes[: probabilities.shape[1]]))
    patients = [""] * len(labels) if patients is None else patients
    examples = [Example("", task.classes[c], str(p)) for c, p in zip(labels, patients, strict=True)]
    return Predictions(task, examples, probabilities, probabilities.argmax(-1))


def classification_metrics(labels, probabilities, classes="abcde"):
    return scoring.point_metrics(predictions_of(labels, probabilities, classes))


def headline_intervals(labels, probabilities, patients):
    sample = predictions_of(labels, probabilities, patients=patients).sample
    return {name: figure.interval for name, figure in scoring.overall_estimates(sample).items()}


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(2, 5), st.integers(0, 60))
def test_metrics_match_scikit_learn(seed, classes, extra):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(0, classes, extra)])
    probabilities = softmax(rng.integers(0, 3, (len(labels), classes)))  # with many ties
    guesses, ours = (
        probabilities.argmax(-1),
        classification_metrics(labels, probabilities, "abcde"[:classes]),
    )
    assert [ours[name] for name in HEADLINE] == pytest.approx(
        [
            reference.accuracy_score(labels, guesses),
            reference.balanced_accuracy_score(labels, guesses),
            reference.f1_score(labels, guesses, average="macro"),
            reference.matthews_corrcoef(labels, guesses),
            reference.roc_auc_score(np.eye(classes)[labels], probabilities),
        ]
    )
    theirs = reference.precision_recall_fscore_support(
        labels, guesses, average=None, zero_division=0
    )
    for name, values in zip(("precision", "recall", "f1", "n"), theirs, strict=True):
        assert [row[name] for row in ours["per_class"].values()] == pytest.approx(values)
    assert ours["confusion_matrix"] == reference.confusion_matrix(labels, guesses).tolist()


@pytest.mark.parametrize(
    ("counts", "accuracy", "mcc", "f1"),
    [
        ((633, 12, 12, 633), 98.14, 0.96, 0.98),
        ((628, 8, 17, 637), 98.06, 0.96, 0.98),
        ((625, 26, 20, 619), 96.43, 0.93, 0.96),
        ((629, 22, 16, 623), 97.05, 0.94, 0.97),
    ],
)
def test_paper_2_table_4(counts, accuracy, mcc, f1):
    labels, guesses = np.repeat([0, 1, 0, 1], counts), np.repeat([0, 0, 1, 1], counts)
    ours = classification_metrics(labels, np.eye(2)[guesses], ["covid", "healthy"])
    covid = ours["per_class"]["covid"]
    assert [round(value, 2) for value in (100 * ours["accuracy"], ours["mcc"], covid["f1"])] == [
        accuracy,
        mcc,
        f1,
    ]
    assert covid["specificity"] == counts[3] / (counts[1] + counts[3])


def test_a_perfect_score_on_few_patients_is_not_certain():
    labels = np.arange(20) % 2
    bounds = headline_intervals(labels, np.eye(2)[labels], np.arange(20))
    assert bounds["accuracy"] == pytest.approx([0.8316, 1], abs=1e-4)  # Clopper and Pearson's
    assert all(low < 0.9 for low, _ in bounds.values())


def test_temperature_recovers_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (4000, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
    held_out = HeldOut(3 * logits, labels, np.arange(4000), "")
    temperature = Calibration.fit(SingleLabel(tuple("abc")), held_out, ReportSettings()).temperature
    assert temperature == pytest.approx(3, rel=0.06)
    before, after = (
        classification_metrics(labels, softmax(3 * logits, t))["calibration"]
        for t in (1, temperature)
    )
    assert after["ece"] < 0.03 < 0.15 < before["ece"]
    assert after["brier"] == pytest.approx(
        reference.brier_score_loss(labels, softmax(3 * logits, temperature))
    )


def test_the_threshold_for_a_sensitivity_is_the_highest_that_reaches_it():
    assert threshold_for(np.arange(1, 21) / 20, 0.95) == 0.1
