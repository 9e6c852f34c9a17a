"""Signs that a model may have learnt something other than the disease."""

from cxr_jax.evaluation.alarms.alarm import Alarm, in_brief
from cxr_jax.files import Json

_FEWEST_MAPS = 10
_LEAST_HEAT_GAIN = 0.05  # of the way from chance to all of the heat

_FROM_FINDINGS = {
    "shortcut": ("A shortcut gives the label away in {}", ("border_probe", "metadata_probe")),
    "column_separates_classes": ("A column separates the classes in {}", ("confound",)),
    "column_separates_parts": ("A column separates the parts of the split", ("parts_differ",)),
}
_LUNGS_ONLY_ADVICE = (
    "This model sees only the lungs, but what marks a border or a file often marks them too. Trust "
    "a result from another site over one on these images."
)


def from_audit(audit: Json, focus: str, subject: str = "the training data") -> list[Alarm]:
    """The gravest of an audit's findings. `subject` says what was audited."""
    alarms = []
    for kind, (title, sources) in _FROM_FINDINGS.items():
        found = [f for f in audit["findings"] if f["kind"] in sources and f["severity"] == "high"]
        if found:
            evidence = in_brief([finding["text"] for finding in found])
            is_blinkered = kind == "shortcut" and focus == "lungs"
            advice = _LUNGS_ONLY_ADVICE if is_blinkered else found[0]["advice"]
            alarms.append(Alarm(kind, title.format(subject), evidence, advice))
    return alarms


def heat_outside_lungs(metrics: Json) -> Alarm | None:
    heat = metrics.get("heat_maps", {}).get("lung_heat")
    if not heat or heat["n"] < _FEWEST_MAPS:
        return None
    if heat["score"] - heat["chance"] >= _LEAST_HEAT_GAIN * (1 - heat["chance"]):
        return None
    return Alarm(
        "heat_outside_lungs",
        "The heat maps favour the lungs no more than chance would",
        f"In {heat['n']} maps of disease, {heat['score']:.0%} of the heat lies in the lungs, "
        f"which cover {heat['chance']:.0%} of what the model sees.",
        "The model may be reading something else. Look at the maps with `cxr-jax explain`, and "
        "train with data.focus=lungs.",
    )
