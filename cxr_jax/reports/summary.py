"""Results as sentences: the lines that open a report and end a command."""

from cxr_jax.audit.findings import PROBE_NAMES
from cxr_jax.data.dataset import DataSummary
from cxr_jax.data.sources import NAMES
from cxr_jax.data.splits import SplitSummary
from cxr_jax.evaluation.cells import cell_of
from cxr_jax.evaluation.headline import Figure, figures_by_disease, headline_of
from cxr_jax.evaluation.numbers import counted, decimal, listed, percent
from cxr_jax.files import Json
from cxr_jax.preprocess.preprocessing import LUNGS_ONLY
from cxr_jax.reports import results
from cxr_jax.reports.decisions import describe_decision, describe_labels
from cxr_jax.reports.diseases import class_titles
from cxr_jax.reports.tables import as_lines
from cxr_jax.tasks.decision import NEVER


def describe_data(data: DataSummary, *, shared: bool) -> str:
    """On a shared page, only a public set goes by its name."""
    return data.describe(name_source=not shared or data.source in NAMES)


def knows_every_patient(metrics: Json) -> bool:
    """Otherwise `metrics["patients"]` counts each image of an unknown patient as one."""
    return "patients" in metrics and not metrics["data"]["images_without_patient"]


def describe_scored(metrics: Json) -> str:
    """Such as "199 test images of 180 patients"."""
    text = counted(metrics["n"], "test image" if metrics["scored_on"] == "test" else "image")
    if knows_every_patient(metrics):
        text += f" of {counted(metrics['patients'], 'patient')}"
    if folds := metrics.get("folds"):
        by = f" by {metrics['by']}" if metrics["by"] else ""
        text += f", pooled over {len(folds)} folds{by}"
    return text


def _in_words(figure: Figure) -> str:
    value, interval, counts = cell_of(figure)
    text = (
        f"{figure.title} {value} (95% interval {interval})"
        if interval
        else f"{figure.title} {value}"
    )
    return f"{text}, {counts}" if counts else text


def _in_brief(scores: Json) -> str:
    figures = [figure for figure in headline_of(scores) if figure.value is not None]
    return "; ".join(f"{figure.title} {cell_of(figure)}" for figure in figures)


def describe_finetuning(metrics: Json) -> str:
    tuning = metrics.get("finetuning")
    if not tuning:
        return ""
    criterion = tuning["criterion"].replace("_", " ").replace("auc", "AUC")
    scores = (
        f"{criterion} {decimal(tuning['tuned_score'])} after {counted(tuning['epochs'], 'epoch')} "
        f"of fine-tuning, against {decimal(tuning['frozen_score'])} with the backbone frozen"
    )
    whose = (
        "Each fold chose for itself whether to fine-tune; this is of the final model. "
        if "folds" in metrics
        else ""
    )
    if tuning["kept"]:
        return f"{whose}The fine-tuned model was kept: {scores}."
    return (
        f"{whose}Fine-tuning gained no more than its standard error "
        f"({decimal(tuning['standard_error'])}), so the frozen model was kept: {scores}."
    )


def _with_an_auc(metrics: Json) -> set[str]:
    figures = figures_by_disease(metrics)
    return {name for name in figures if figures[name]["auc"] is not None}


def describe_internal(metrics: Json) -> str:
    internal = metrics.get("internal")
    if not internal:
        return ""
    line = f"On the model's own data ({counted(internal['n'], 'image')}): {_in_brief(internal)}."
    is_mean = "operating_point" not in metrics and figures_by_disease(internal)
    if is_mean and _with_an_auc(internal) != _with_an_auc(metrics):
        line += " The two sets have cases of different labels, so compare those one by one."
    return line


def describe_recalibration(metrics: Json) -> str:
    if not metrics.get("calibrated"):
        return ""
    sample = counted(metrics["calibrated"]["data"]["images"], "labelled image")
    return (
        f"After training, the risks and the threshold were adapted to a new site on {sample}, none "
        "of which is scored here. Internal results are from before that."
    )


def _pooling_line(metrics: Json) -> str:
    if not metrics.get("by"):
        return ""
    return (
        f"Pooled figures also reflect how one {metrics['by']} differs from another in prevalence "
        "and in the level of its risks, so quote each one's own beside them."
    )


def _too_few_line(metrics: Json) -> str:
    if not metrics.get("too_few_cases"):
        return ""
    line = f"Too few cases to rely on: {listed(metrics['too_few_cases'])}."
    figures = figures_by_disease(metrics)
    if never := [name for name, own in figures.items() if own["threshold"] == NEVER]:
        line += f" Never called, as no threshold could be set: {listed(never)}."
    if unknown := [name for name, own in figures.items() if own["auc"] is None]:
        line += f" Without an AUC, and so not in the mean: {listed(unknown)}."
    return line


def _labels_line(metrics: Json) -> str:
    has_findings = "per_finding" in metrics or metrics["data"].get("picked_finding")
    return describe_labels(**metrics["labels"]) if has_findings and "labels" in metrics else ""


def _unseen_line(metrics: Json) -> str:
    unseen = metrics["unseen_patients"]
    if metrics.get("patients_checked") is False:
        line = "An export knows no patients, so it cannot tell whether it has seen those here."
        if count := metrics["same_patient_as_left_out"]:
            line += f" {count:,} of these images show a patient whose other film it has seen."
        return line
    if unseen is None and "folds" in metrics and metrics["interval_unit"] == "patient":
        return ""
    if unseen is None:
        return "Patients are unknown, so some of these images may show people seen in training."
    if not unseen["n"]:
        return "Unseen patients: none. Every known patient here was also seen in training."
    line = f"Unseen patients, on {counted(unseen['n'], 'image')}: {_in_brief(unseen)}."
    if unseen["n"] == metrics["n"]:
        line = "Unseen patients: all. By their ids, the model that scored them had seen none."
    if namesakes := metrics.get("same_id_as_in_training"):
        line += (
            f" {namesakes} of the images have a patient id that training also had. They count as "
            "other people, as they come from another source; a `site` column can say otherwise."
        )
    return line


def _probe_line(metrics: Json) -> str:
    scores = {name: row.get("balanced_accuracy") for name, row in metrics["probes"].items()}
    measured = {name: score for name, score in scores.items() if score is not None}
    if not measured:
        return "Shortcut probes: too few patients to run them."
    name = max(measured, key=measured.__getitem__)
    probe = metrics["probes"][name]
    finding = f" for {probe['finding']}" if probe.get("finding") else ""
    return (
        f"Strongest shortcut probe: {percent(measured[name])} balanced accuracy{finding} from "
        f"{PROBE_NAMES[name]} (chance is {percent(probe['chance'])})."
    )


def _refusal_line(metrics: Json) -> str:
    if not metrics.get("refused", {}).get("n"):
        return ""
    titles = class_titles(metrics)
    classes = "; ".join(
        f"{titles.get(label, label)} {percent(row['sensitivity'])} ({row['refused']} of {row['n']} refused)"
        for label, row in metrics["refused"]["per_class"].items()
        if row["refused"]
    )
    line = (
        "Refused as no frontal chest films, and not in the figures above: "
        f"{counted(metrics['refused']['n'], 'image')}."
    )
    if "per_finding" in metrics:  # a page has a table of them
        return line
    return f"{line} Called rightly, with those counted as missed: {classes}."


def _split_line(metrics: Json) -> str:
    if metrics["scored_on"] == "test":
        return f"Split: {SplitSummary(**metrics['split']).describe()}."
    return ""


def _overlap_line(metrics: Json) -> str:
    if metrics["scored_on"] != "other data":
        return ""
    copies = metrics["left_out"]["trained_on"]
    if copies is None:
        return "This export does not know its training images, so none could be left out."
    if not copies:
        return ""
    return (
        f"This source overlaps the model's own data in {counted(copies, 'image')}. Those are left "
        "out, but the rest may not be an outside test."
    )


def notes(metrics: Json, *, shared: bool) -> list[str]:
    """What a reader must know to weigh the headline."""
    lines = [
        _pooling_line(metrics),
        _overlap_line(metrics),
        describe_recalibration(metrics),
        describe_finetuning(metrics),
        _too_few_line(metrics),
        _labels_line(metrics),
        _refusal_line(metrics),
        _unseen_line(metrics),
        _probe_line(metrics),
        f"Data: {describe_data(DataSummary(**metrics['data']), shared=shared)}.",
        _split_line(metrics),
        LUNGS_ONLY if metrics.get("focus") == "lungs" else "",
    ]
    return list(filter(None, lines))


def alarm_lines(alarms: list[Json]) -> list[str]:
    lines = []
    for alarm in alarms:
        lines += [f"ALARM: {alarm['title']}", f"  {alarm['evidence']}", f"  {alarm['advice']}", ""]
    return lines


def opening_lines(metrics: Json, *, shared: bool = False) -> list[str]:
    """The terminal's summary of a metrics.json of any version."""
    lines = alarm_lines(metrics.get("alarms", []))
    if metrics.get("by") and (sites := results.fold_table(metrics, shared=shared)):
        lines += [*as_lines(sites), ""]
    first, *others = headline_of(metrics)
    lines.append(f"{_in_words(first)} on {describe_scored(metrics)}.")
    lines += [f"{_in_words(figure)}." for figure in others]
    lines += filter(None, [describe_internal(metrics), describe_decision(metrics)])
    table = results.disease_table(metrics)
    if table and table.rows:
        lines += ["", *as_lines(table), ""]
    return lines + notes(metrics, shared=shared)
