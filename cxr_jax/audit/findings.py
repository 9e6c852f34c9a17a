"""An audit's measurements in plain words, worst first, each with what to do."""

from collections.abc import Iterator
from typing import NamedTuple

from cxr_jax.files import Json


class Finding(NamedTuple):
    severity: str
    kind: str
    text: str
    advice: str


PROBE_NAMES = {
    "border": "the image border alone",
    "thumbnail": "an 8×8 thumbnail",
    "metadata": "image size and format alone",
}
_SEVERITIES = ("high", "medium", "low")
_PROBE_ADVICE = {
    "border": (
        "The classes differ outside the lungs. Draw every class from the same sources, crop to "
        "the lungs, and confirm on an outside set."
    ),
    "thumbnail": (
        "Framing or exposure may tell the classes apart, though large opacities can too. Report "
        "this figure as a baseline."
    ),
    "metadata": (
        "The classes were acquired or saved differently. Draw them from the same sources, and "
        "export them alike."
    ),
}


def _shortcuts(audit: Json) -> Iterator[Finding]:
    strongest_first = sorted(audit["probes"].items(), key=lambda item: -(item[1]["accuracy"] or 0))
    for name, probe in strongest_first:
        if probe["alarm"]:
            text = (
                f"A classifier that sees {PROBE_NAMES[name]} scores {probe['accuracy']:.1%}, "
                f"where the majority class gives {probe['majority']:.1%}."
            )
            yield Finding(
                "medium" if name == "thumbnail" else "high",
                f"{name}_probe",
                text,
                _PROBE_ADVICE[name],
            )
    for name, column in audit["metadata"].items():
        if column["alarm"]:
            gain = (column["balanced_accuracy"] - column["chance"]) / (1 - column["chance"])
            yield Finding(
                "high" if gain > 0.3 else "medium",
                "confound",
                f"The column {name!r} predicts the class: {column['balanced_accuracy']:.1%} "
                f"balanced accuracy, where chance is {column['chance']:.1%}.",
                "A model can learn this instead of the disease. Balance the classes on it, or "
                "report each of its groups separately.",
            )


def _patients(audit: Json) -> Iterator[Finding]:
    patients = audit["patients"]
    if unknown := patients["images_without_patient"]:
        yield Finding(
            "low" if patients["count"] else "medium",
            "patients_unknown",
            f"The patient is unknown for {unknown} of {audit['data']['images']} images, so one "
            "person may be in both training and test.",
            "Add a patient column to a manifest.",
        )
    if patients["test_images_of_seen_patients"]:
        yield Finding(
            "high",
            "patient_overlap",
            f"{patients['test_images_of_seen_patients']} of {audit['test_images']} test images "
            "show a patient who is also in training or validation.",
            "Quote the unseen-patient figure, or split with --config.split.by=patient.",
        )
    elif audit["test_images"] is None and patients["leak_if_split_by_image"]:
        yield Finding(
            "medium" if patients["leak_if_split_by_image"] > 0.05 else "low",
            "patient_overlap",
            f"{patients['with_several_images']} patients have several images. A 70/30 split by image would put "
            f"{patients['leak_if_split_by_image']:.0%} of the test images' patients in training too.",
            "Split by patient, which is the default outside the papers' configs.",
        )
    if several := patients["in_several_classes"]:
        yield Finding(
            "low",
            "patients_in_several_classes",
            f"Patients who appear under more than one class: {len(several)}.",
            "Check that their labels belong to different visits; audit.json lists them.",
        )


def _pairs(count: int) -> str:
    return f"{count} pair{'s' * (count != 1)}"


def _duplicates(audit: Json) -> Iterator[Finding]:
    pairs = audit["duplicates"]["pairs"]
    if leaking := sum(pair["parts"].count("test") == 1 and all(pair["parts"]) for pair in pairs):
        yield Finding(
            "high",
            "duplicate_leak",
            f"Duplicates straddle the test part and training or validation: {_pairs(leaking)}.",
            "Remove the copies, or split by patient, which keeps them together.",
        )
    if clashing := sum(len(set(pair["labels"])) > 1 for pair in pairs):
        yield Finding(
            "high",
            "duplicate_labels",
            f"Duplicates carry two labels: {_pairs(clashing)}.",
            "Remove the wrong copy of each.",
        )
    if pairs:
        exact, near = (_pairs(audit["duplicates"][kind]) for kind in ("exact", "near"))
        text = f"The set holds {exact} of identical images and {near} of nearly identical ones."
        advice = "Keep one of each, so that no radiograph counts twice."
        yield Finding("low", "duplicates", text, advice)


def findings(audit: Json) -> list[dict[str, str]]:
    found = [*_shortcuts(audit), *_patients(audit), *_duplicates(audit)]
    found.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    return [finding._asdict() for finding in found]
