"""The audit on made-up thumbnails, which need no files."""

import numpy as np
import pytest

from cxr_jax.audit import measuring, trial
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example
from cxr_jax.data.sources.phantom import CLASSES, make_phantom
from cxr_jax.data.store import Facts
from cxr_jax.evaluation.alarms.shortcuts import of_training_data
from cxr_jax.tasks.finding_labels import write_findings


@pytest.fixture(autouse=True)
def no_duplicates(monkeypatch):
    monkeypatch.setattr(measuring, "find_duplicates", lambda data: [])


def made_up(labels, marked, findings=(), **columns):
    """Noise, with a bright top edge where `marked`."""
    thumbnails = np.random.default_rng(0).integers(0, 100, (len(labels), 48, 48), np.uint8)
    thumbnails[marked, :2] = 255
    examples = [
        Example(str(n), label, str(n), metadata={name: own[n] for name, own in columns.items()})
        for n, label in enumerate(labels)
    ]
    facts = [Facts(str(n), 48, 48, "PNG") for n in range(len(labels))]
    return Dataset("made up", "", examples, facts, thumbnails, None, findings=findings)


def alarms(audit):
    return {alarm.kind: alarm for alarm in of_training_data(audit, "whole") if alarm}


def test_what_misleads_in_training_shows_though_the_test_part_lacks_it():
    rows = np.arange(120)
    is_ill, is_test = rows % 2 == 1, rows >= 80
    data = made_up(
        np.where(is_ill, "TB", "Normal").tolist(),
        marked=is_ill & ~is_test,
        hospital=np.where(is_test, "b", "a").tolist(),
        ward=np.where(is_ill & ~is_test, "x", "y").tolist(),
    )
    audit = measuring.measure(data, np.where(is_test, "test", "train"))
    assert not audit["probes"]["border"]["alarm"]
    found = alarms(audit)
    assert "within the training images" in found["shortcut"].evidence
    assert "'ward'" in found["column_separates_classes"].evidence
    assert "'hospital'" in found["column_separates_parts"].evidence


def test_a_shortcut_to_one_rare_finding_is_named(monkeypatch):
    monkeypatch.setattr(trial, "_MAX_ROWS", 150)
    rows = np.arange(200)
    labels = [
        write_findings(["Edema"] * (n % 10 == 0) + ["Mass"] * (n % 3 == 0), ["Nodule"] * (n > 2))
        for n in range(200)
    ]
    data = made_up(
        labels, rows % 10 == 0, ("Edema", "Mass", "Nodule"), sex=["F"] * 100 + ["M"] * 100
    )
    audit = measuring.measure(data, np.where(rows < 100, "train", "test"))
    border = audit["probes"]["border"]
    assert {name: own["alarm"] for name, own in border["per_finding"].items()} == {
        "Edema": True,
        "Mass": False,
    }
    assert "predicts 'Edema'" in alarms(audit)["shortcut"].evidence
    assert audit["metadata"]["sex"]["counts"]["F"] == [10, 34, 0]
    assert audit["parts"]["sex"]["n"] == 150


@pytest.mark.slow
def test_phantoms_raise_no_alarm_over_twenty_seeds():
    rows = np.arange(90)
    labels = [CLASSES[row % 3] for row in rows]
    for seed in range(20):
        ages = np.random.default_rng(seed).integers(20, 80, len(rows)).astype(str).tolist()
        data = made_up(labels, marked=[], age=ages)
        for row, label in enumerate(labels):
            data.thumbnails[row] = make_phantom(label, seed, row, shape=(48, 48)).image
        assert alarms(measuring.measure(data, np.where(rows < 63, "train", "test"))) == {}
