"""Signs that a model may have learnt something other than the disease."""

from collections.abc import Collection, Iterator

from cxr_jax.evaluation.alarms.alarm import Alarm, in_brief
from cxr_jax.files import Json

_FEWEST_MAPS = 10
_LEAST_HEAT_LEAD = 0.01  # over chance, so that a flat map does not pass by rounding
_BLATANT = 0.5  # of the way from chance to perfect

SHORTCUT, CLASS_COLUMN = "shortcut", "column_separates_classes"
BLIND_PROBES = ("border", "metadata")  # a thumbnail may show a large opacity
_PROBE_FINDINGS = [f"{name}_probe" for name in BLIND_PROBES]
_LUNGS_ONLY_ADVICE = (
    "This model sees only the lungs, but what marks a border or a file often marks them too. Trust "
    "a result from another site over one on its own data."
)
_OTHER_DATA_ADVICE = (
    "The classes of this set differ in more than the disease, which may flatter or harm the result. "
    "Confirm it on a set whose classes were acquired alike."
)


def _from_findings(
    audit: Json, sources: Collection[str], kind: str, title: str, advice: str = ""
) -> Alarm | None:
    """The audit's gravest findings of the kinds in `sources`, by default with their own advice."""
    found = [f for f in audit["findings"] if f["kind"] in sources and f["severity"] == "high"]
    if not found:
        return None
    evidence = in_brief([finding["text"] for finding in found])
    return Alarm(kind, title, evidence, advice or found[0]["advice"])


def of_training_data(audit: Json, focus: str) -> Iterator[Alarm | None]:
    advice = _LUNGS_ONLY_ADVICE if focus == "lungs" else ""
    title = "A shortcut gives the label away in the training data"
    yield _from_findings(audit, _PROBE_FINDINGS, SHORTCUT, title, advice)
    title = "A column separates the classes in the training data"
    yield _from_findings(audit, ["confound"], CLASS_COLUMN, title)
    title = "A column separates the parts of the split"
    yield _from_findings(audit, ["parts_differ"], "column_separates_parts", title)


def gain_of(probe: Json) -> float:
    """How far a probe has come from chance towards perfect."""
    return (probe["balanced_accuracy"] - probe["chance"]) / (1 - probe["chance"])


def _is_blatant(probe: Json) -> bool:
    return probe["alarm"] and gain_of(probe) > _BLATANT


def of_other_data(audit: Json) -> Iterator[Alarm | None]:
    """The model did not learn from this set, so a mild shortcut in it is left to the audit."""
    if any(_is_blatant(audit["probes"][name]) for name in BLIND_PROBES):
        title = "A shortcut gives the label away in this set"
        yield _from_findings(audit, _PROBE_FINDINGS, SHORTCUT, title, _OTHER_DATA_ADVICE)
    title = "A column separates the classes in this set"
    yield _from_findings(audit, ["confound"], CLASS_COLUMN, title, _OTHER_DATA_ADVICE)


def heat_outside_lungs(metrics: Json) -> Alarm | None:
    heat = metrics.get("heat_maps", {}).get("lung_heat")
    if not heat or heat["n"] < _FEWEST_MAPS:
        return None
    if heat["score"] - heat["chance"] >= _LEAST_HEAT_LEAD:
        return None
    return Alarm(
        "heat_outside_lungs",
        "The heat maps favour the lungs no more than chance would",
        f"In {heat['n']} maps of disease, {heat['score']:.0%} of the heat lies in the lungs, "
        f"which cover {heat['chance']:.0%} of what the model sees.",
        "The model may be reading something else. Look at the maps with `cxr-jax explain`, and "
        "train with data.focus=lungs.",
    )
