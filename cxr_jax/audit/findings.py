"""An audit's measurements in plain words, worst first, each with what to do."""

from collections.abc import Iterator
from typing import NamedTuple

from cxr_jax.evaluation.alarms.shortcuts import gain_of
from cxr_jax.evaluation.numbers import counted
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
_STRONG_GAIN = 0.3  # of the way from chance to perfect
_PROBE_ADVICE = {
    "border": (
        "The classes differ outside the lungs. Draw every class from the same sources, use or "
        "keep a model that sees only the lungs or the chest, and confirm on an outside set."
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


def _severity(score: Json) -> str:
    return "high" if gain_of(score) > _STRONG_GAIN else "medium"


def _figures(score: Json) -> str:
    return (
        f"{score['balanced_accuracy']:.1%} balanced accuracy, where chance is {score['chance']:.1%}"
    )


def _what_is_told(score: Json) -> str:
    if "finding" not in score:
        return "the class"
    others = sum(own["alarm"] for own in score["per_finding"].values()) - 1
    also = f" (and {others} more of the findings)" if others else ""
    return f"{score['finding']!r}{also}"


def _alarming(audit: Json, section: str) -> list[tuple[str, Json, str]]:
    """Each probe or column that beats luck, strongest first, with its score and where it does."""
    found = {name: (score, "") for name, score in audit[section].items() if score["alarm"]}
    for name, score in audit["training"][section].items() if audit["training"] else ():
        if score["alarm"] and (name not in found or gain_of(score) > gain_of(found[name][0])):
            found[name] = score, " within the training images"
    strongest_first = sorted(found, key=lambda name: -gain_of(found[name][0]))
    return [(name, *found[name]) for name in strongest_first]


def _shortcuts(audit: Json) -> Iterator[Finding]:
    for name, probe, where in _alarming(audit, "probes"):
        yield Finding(
            "medium" if name == "thumbnail" else "high",
            f"{name}_probe",
            f"A classifier that sees {PROBE_NAMES[name]} predicts {_what_is_told(probe)}{where}: "
            f"{_figures(probe)}.",
            _PROBE_ADVICE[name],
        )
    for name, column, where in _alarming(audit, "metadata"):
        yield Finding(
            _severity(column),
            "confound",
            f"The column {name!r} predicts {_what_is_told(column)}{where}: {_figures(column)}.",
            "A model can learn this instead of the disease. Balance the classes on it, or "
            "report each of its groups separately.",
        )


def _parts(audit: Json) -> Iterator[Finding]:
    for name, column in audit["parts"].items():
        if column["alarm"]:
            yield Finding(
                _severity(column),
                "parts_differ",
                f"The column {name!r} tells the test part from the rest: {_figures(column)}.",
                "The test part is another population. If you meant that, report the result as an "
                "outside test; if not, draw the parts at random.",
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


def _duplicates(audit: Json) -> Iterator[Finding]:
    pairs = audit["duplicates"]["pairs"]
    if leaking := sum(pair["parts"].count("test") == 1 and all(pair["parts"]) for pair in pairs):
        yield Finding(
            "high",
            "duplicate_leak",
            f"Duplicates straddle the test part and training or validation: {counted(leaking, 'pair')}.",
            "Remove the copies, or split by patient, which keeps them together.",
        )
    if clashing := sum(len(set(pair["labels"])) > 1 for pair in pairs):
        yield Finding(
            "high",
            "duplicate_labels",
            f"Duplicates carry two labels: {counted(clashing, 'pair')}.",
            "Remove the wrong copy of each.",
        )
    if pairs:
        exact, near = (counted(audit["duplicates"][kind], "pair") for kind in ("exact", "near"))
        text = f"The set holds {exact} of identical images and {near} of nearly identical ones."
        advice = "Keep one of each, so that no radiograph counts twice."
        yield Finding("low", "duplicates", text, advice)


def findings(audit: Json) -> list[dict[str, str]]:
    found = [*_shortcuts(audit), *_parts(audit), *_patients(audit), *_duplicates(audit)]
    found.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    return [finding._asdict() for finding in found]
