"""The tables of results, from the content of metrics.json."""

from collections.abc import Iterable, Mapping, Sequence

from cxr_jax.data.subgroups import is_shareable_fold
from cxr_jax.evaluation.cells import Cell, cell_of
from cxr_jax.evaluation.headline import Figure, figures_by_disease, headline_of
from cxr_jax.evaluation.numbers import MISSING, percent
from cxr_jax.files import Json
from cxr_jax.metrics import TITLES
from cxr_jax.reports.decisions import EACH_FOLDS_OWN, describe_threshold
from cxr_jax.reports.diseases import has_one_threshold
from cxr_jax.reports.tables import Row, Table

_OWN_DATA = {"test": "Test part", "cross-validation": "Cross-validation"}

_HEADLINE = ("auc", "sensitivity", "specificity")
_PREDICTIVE = ("ppv", "npv", "lr_positive", "lr_negative")
_RANKING = ("average_precision", "sensitivity_at_70_specificity", "specificity_at_90_sensitivity")
_RISKS = ("prevalence", "mean_risk", "calibration_slope", "calibration_intercept", "brier")
_OVERALL = ("balanced_accuracy", "accuracy", "macro_f1", "mcc")
_RIGHT_AND_WRONG = {
    "sensitivity": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "ppv": ("tp", "fp"),
    "npv": ("tn", "fn"),
}
_READING = (
    "WHO asks a triage test for tuberculosis for at least 90% sensitivity and 70% specificity. The "
    "two rows at those points are read off the ROC curve, at other thresholds than the model's. "
    "Calibrated risks have a slope of 1 and an intercept of 0. A negative intercept means that "
    "they are too high."
)


def _cell(figures: Json | None, name: str) -> Cell:
    """One metric with its interval and counts. Older results lack some."""
    figures = figures or {}
    counts = None
    if name in _RIGHT_AND_WRONG and "counts" in figures:
        right, wrong = (figures["counts"][kind] for kind in _RIGHT_AND_WRONG[name])
        counts = (right, right + wrong)
    interval = (figures.get("intervals") or {}).get(name)
    return cell_of(Figure(name, TITLES[name], figures.get(name), interval, counts))


def _count(count: int | None) -> Cell:
    return Cell(MISSING if count is None else f"{count:,}")


def _threshold(threshold: float | None) -> Cell:
    return Cell(describe_threshold(threshold))


def _rows(names: Iterable[str], columns: Sequence[Json | None]) -> list[Row]:
    return [Row(TITLES[name], [_cell(column, name) for column in columns]) for name in names]


def _cohorts(metrics: Json) -> dict[str, Json]:
    """The results that stand side by side, under their titles."""
    internal = metrics.get("internal")
    here = _OWN_DATA.get(metrics["scored_on"], "This set")
    if internal and not metrics["left_out"]["trained_on"]:
        here = "Outside: this set"
    cohorts = {here: metrics}
    if internal:
        protocol = _OWN_DATA[internal.get("scored_on", "test")]
        cohorts = {f"Internal: {protocol.lower()}": internal, **cohorts}
    if metrics["by_patient"]:
        cohorts[f"{here}, by patient"] = metrics["by_patient"]
    unseen = metrics["unseen_patients"]
    if unseen and 0 < unseen["n"] < metrics["n"]:
        cohorts["Unseen patients only"] = unseen
    return cohorts


def _at_prevalence(points: Sequence[Json]) -> list[Row]:
    """Only where it is the same prevalence as in the last column that has one."""
    given = [point.get("at_prevalence") or {} for point in points]
    prevalences = [own["prevalence"] for own in given if own]
    if not prevalences:
        return []
    alike = [own if own.get("prevalence") == prevalences[-1] else None for own in given]
    return [
        Row(f"{row.title} at {percent(prevalences[-1])} prevalence", row.cells)
        for row in _rows(("ppv", "npv"), alike)
    ]


def _point_of(scores: Json, disease: str) -> Json:
    """An older model's internal results have no operating point, but they do have its rates."""
    if point := scores.get("operating_point"):
        return point
    rates = scores.get("per_class", {}).get(disease, {})
    return {
        "auc": scores["auc"],
        "sensitivity": rates.get("recall"),
        "specificity": rates.get("specificity"),
        "ppv": rates.get("precision"),
        "intervals": scores["intervals"],
    }


def _threshold_of(scores: Json, metrics: Json) -> Cell:
    if not has_one_threshold(scores if "scored_on" in scores else metrics):
        return Cell(EACH_FOLDS_OWN)
    return _threshold(scores.get("operating_point", {}).get("threshold"))


def main_table(metrics: Json) -> Table:
    """Every figure of the whole set, beside the internal ones and those by patient."""
    cohorts = _cohorts(metrics)
    columns = list(cohorts.values())
    unit = "Images, or patients" if metrics["by_patient"] else "Images"
    rows = [Row(unit, [_count(column["n"]) for column in columns])]
    notes = []
    if "operating_point" in metrics:
        disease = metrics["operating_point"]["positive"]
        points = [_point_of(column, disease) for column in columns]
        notes.append(_READING)
        rows += [
            Row("Whatever the threshold"),
            *_rows(("auc", *_RANKING), points),
            Row("At the model's threshold"),
            Row("Threshold", [_threshold_of(column, metrics) for column in columns]),
            *_rows((*_HEADLINE[1:], *_PREDICTIVE), points),
            *_at_prevalence(points),
            *_rows(_OVERALL, columns),
            Row("Calibration of the risks"),
            *_rows(_RISKS, points),
        ]
    else:
        rows.append(Row("Mean AUC", [_cell(column, "auc") for column in columns]))
        rows += _rows(_OVERALL[:1] if "per_finding" in metrics else _OVERALL, columns)
    if metrics["by_patient"]:
        notes.append(metrics["by_patient"]["rule"])
    return Table(["", *cohorts], rows, note=" ".join(notes))


def _kind(metrics: Json) -> str:
    return "Finding" if "per_finding" in metrics else "Class"


def each_disease(metrics: Json, names: Sequence[str] = _HEADLINE, title: str = "") -> Table:
    """A row for each finding, or for each class against the rest."""
    too_few = metrics.get("too_few_cases", ())
    rows = [
        Row(disease + " *" * (disease in too_few), [_cell(figures, name) for name in names])
        for disease, figures in figures_by_disease(metrics).items()
    ]
    return Table([_kind(metrics), *(TITLES[name] for name in names)], rows, title)


def _with_column(table: Table, title: str, cells: Iterable[Cell]) -> Table:
    pairs = zip(table.rows, cells, strict=True)
    rows = [Row(row.title, [*row.cells, cell]) for row, cell in pairs]
    return table._replace(header=[*table.header, title], rows=rows)


def disease_table(metrics: Json) -> Table | None:
    """The headline of each finding with its threshold, or of each of three classes or more."""
    if "operating_point" in metrics:
        return None
    table = each_disease(metrics)
    findings = metrics.get("per_finding")
    if findings and has_one_threshold(metrics):
        thresholds = (_threshold(figures["threshold"]) for figures in findings.values())
        table = _with_column(table, "Threshold", thresholds)
    if findings and any(metrics["uncertain"].values()):
        table = _with_column(table, "Uncertain", map(_count, metrics["uncertain"].values()))
    if metrics.get("too_few_cases"):
        table = table._replace(note="* Too few cases to rely on.")
    return table


def internal_table(metrics: Json) -> Table | None:
    """Each finding or class on the model's own data, and here."""
    internal = figures_by_disease(metrics.get("internal") or {})
    if not internal or "operating_point" in metrics:
        return None
    header = [f"{TITLES[name]}, {side}" for name in _HEADLINE for side in ("internal", "here")]
    rows = []
    for disease, here in figures_by_disease(metrics).items():
        sides = (internal.get(disease), here)
        cells = [_cell(side, name) for name in _HEADLINE for side in sides]
        aucs, rates = cells[:2], cells[2:]  # the page has room for the intervals of two columns
        rows.append(Row(disease, [*aucs, *(Cell(rate.value) for rate in rates)]))
    return Table([_kind(metrics), *header], rows, "Beside the internal results")


def further_tables(metrics: Json) -> list[Table]:
    """For each finding or class, what `main_table` gives for the disease among two."""
    if "operating_point" in metrics:
        return []
    predictive = each_disease(metrics, _PREDICTIVE, "Predictive values")
    stated = [figures["at_prevalence"] for figures in figures_by_disease(metrics).values()]
    if all(stated):
        for name in ("ppv", "npv"):
            title = f"{TITLES[name]} at {percent(stated[0]['prevalence'])} prevalence"
            predictive = _with_column(predictive, title, (_cell(own, name) for own in stated))
    tables = [
        predictive,
        each_disease(metrics, _RANKING, "Whatever the threshold"),
        each_disease(metrics, _RISKS, "Calibration of the risks"),
    ]
    if by_patient := metrics["by_patient"]:
        tables.append(each_disease(by_patient, title="By patient"))
    return tables


def group_table(column: str, groups: Sequence[tuple[str, Json]]) -> Table:
    """The headline of each subgroup, site or fold."""
    titles = [figure.title for figure in headline_of(groups[0][1])]
    rows = [
        Row(name, [_count(scores["n"]), *map(cell_of, headline_of(scores))])
        for name, scores in groups
    ]
    return Table([column, "Images", *titles], rows)


def auc_by_group(column: str, groups: Sequence[tuple[str, Json]]) -> Table:
    """Each finding or class in each group. A mean alone may be over other ones in each."""
    figures = [figures_by_disease(scores) for _, scores in groups]
    rows = [Row(name, [_cell(own[name], "auc") for own in figures]) for name in figures[0]]
    return Table([_kind(groups[0][1]), *(name for name, _ in groups)], rows, f"AUC by {column}")


def subgroup_tables(subgroups: Mapping[str, Sequence[tuple[str, Json]]]) -> list[Table]:
    tables = []
    for column, groups in subgroups.items():
        table = group_table(column, groups)
        points = [scores.get("operating_point") for _, scores in groups]
        for name in ("ppv", "npv") if all(points) else ():
            table = _with_column(table, TITLES[name], (_cell(point, name) for point in points))
        tables.append(table)
    return tables


def named_folds(metrics: Json, *, shared: bool) -> list[tuple[str, Json]]:
    """On a `shared` page, a fold whose name could identify someone goes by its place."""
    groups = []
    for place, fold in enumerate(metrics.get("folds", ()), start=1):
        name, column = str(fold["name"]), metrics["by"]
        if shared and column and not is_shareable_fold(column, name, fold["patients"]):
            name = f"(group {place})"
        groups.append((name, fold))
    return groups


def fold_table(metrics: Json, *, shared: bool) -> Table | None:
    """Each fold of a cross-validation, or each site that was held out in turn."""
    folds = named_folds(metrics, shared=shared)
    if not folds:
        return None
    table = group_table(metrics["by"] or "Fold", folds)
    if "operating_point" in metrics and not has_one_threshold(metrics):
        thresholds = (_threshold(fold["threshold"]) for _, fold in folds)
        table = _with_column(table, "Threshold", thresholds)
    return table
