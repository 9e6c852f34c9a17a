"""Results as sentences: the lines that open a report and end a command."""

from cxr_jax.audit.findings import PROBE_NAMES
from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.sources import NAMES
from cxr_jax.data.splits import SplitSummary
from cxr_jax.evaluation.intervals import Interval
from cxr_jax.files import Json
from cxr_jax.preprocess.preprocessing import LUNGS_ONLY


def describe_data(data: DataSummary, *, shared: bool) -> str:
    """On a shared page, only a public set goes by its name."""
    return data.describe(name_source=not shared or data.source in NAMES)


def _accuracy(value: float, interval: Interval) -> str:
    if not interval:
        return f"{value:.1%}"
    return f"{value:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"


def _unseen_line(metrics: Json) -> str:
    unseen = metrics["unseen_patients"]
    if unseen is None:
        return "Patients are unknown, so some of these images may show people seen in training."
    if not unseen["n"]:
        return "Unseen patients: none. Every known patient here was also seen in training."
    accuracy = _accuracy(unseen["accuracy"], unseen["interval"])
    line = f"Unseen patients: {accuracy} on {unseen['n']} images."
    if namesakes := metrics.get("same_id_as_in_training"):
        line += (
            f" {namesakes} of them have a patient id that training also had. They count as other "
            "people, as they come from another source; a `site` column can say otherwise."
        )
    return line


def _probe_line(metrics: Json) -> str:
    probes = {name: row for name, row in metrics["probes"].items() if row["accuracy"] is not None}
    if not probes:
        return "Shortcut probes: too few patients to run them."
    name = max(probes, key=lambda name: probes[name]["accuracy"])
    return (
        f"Strongest shortcut probe: {probes[name]['accuracy']:.1%} from {PROBE_NAMES[name]} "
        f"(majority class {probes[name]['majority']:.1%})."
    )


def _refusal_line(refused: Json) -> str:
    classes = "; ".join(
        f"{label} {row['refused']} of {row['n']}, sensitivity {row['sensitivity']:.1%}"
        for label, row in refused["per_class"].items()
    )
    return f"Refused as no frontal chest films, and counted here as missed: {classes}."


def opening_lines(metrics: Json, *, shared: bool = False) -> list[str]:
    images = "test images" if metrics["scored_on"] == "test" else "images"
    accuracy = _accuracy(metrics["accuracy"], metrics["intervals"]["accuracy"])
    lines = [
        f"Accuracy {accuracy} on {metrics['n']} {images}.",
        _unseen_line(metrics),
        _probe_line(metrics),
        f"Data: {describe_data(DataSummary(**metrics['data']), shared=shared)}.",
    ]
    if metrics.get("refused", {}).get("n"):
        lines.append(_refusal_line(metrics["refused"]))
    if metrics.get("focus") == "lungs":
        lines.append(LUNGS_ONLY)
    if "split" in metrics:
        lines.append(f"Split: {SplitSummary(**metrics['split']).describe()}.")
    elif metrics["left_out"]["trained_on"] is None:
        lines.append("An export does not know its training images, so none could be left out.")
    return lines


def describe_comparison(comparison: Json) -> str:
    lines = [
        f"A: {comparison['first']}",
        f"B: {comparison['second']}",
        f"{comparison['n']} test images".ljust(20) + f"{'A':>7}{'B':>8}{'B - A':>9}  95% interval",
    ]
    for row in comparison["metrics"].values():
        if row["interval"]:
            low, high = row["interval"]
            lines.append(
                f"{row['title']:20}{row['first']:7.3f}{row['second']:8.3f}"
                f"{row['difference']:+9.3f}  {low:+.3f} to {high:+.3f}"
            )
    test = comparison["mcnemar"]
    lines.append(
        f"McNemar's exact test: p = {test['p']:.3g} (only A right: {test['only_first_right']}, "
        f"only B right: {test['only_second_right']})"
    )
    return "\n".join(lines)
