"""Two contenders on the same images: each one's figures, and their paired differences."""

from cxr_jax.evaluation.contenders import Contender, Lineup
from cxr_jax.evaluation.scoring import overall_estimates
from cxr_jax.files import Json
from cxr_jax.metrics import TITLES, diagnostic, paired, ranking
from cxr_jax.metrics.intervals import Estimate
from cxr_jax.metrics.paired import Difference
from cxr_jax.metrics.sample import Cases, Sample, json_number

type Estimates = dict[str, Estimate]
type Differences = dict[str, Difference]


def _rows(
    contenders: tuple[Contender, Contender], own: list[Estimates], differences: Differences
) -> Json:
    """A row for each metric, with nulls where a contender lacks the scores or decisions for it."""
    rows = {}
    for name, difference in differences.items():
        able = [each.has_risks if name == "auc" else each.has_decisions for each in contenders]
        first, second = (
            estimates[name] if is_able else Estimate()
            for estimates, is_able in zip(own, able, strict=True)
        )
        gain, p = difference if all(able) else Difference()
        rows[name] = {
            "title": TITLES[name],
            "first": json_number(first.value),
            "second": json_number(second.value),
            "difference": json_number(gain.value),
            "interval": gain.interval,
            "p": json_number(p),
            "first_interval": first.interval,
            "second_interval": second.interval,
        }
    return rows


def _sensitivity_difference(first: Cases, second: Cases) -> Difference:
    ill = first.present
    return paired.share_difference(first.called[ill], second.called[ill], first.patients[ill])


def _disease_rows(contenders: tuple[Contender, Contender], column: int) -> Json:
    first, second = (contender.sample.cases(column) for contender in contenders)
    own = [
        {
            "auc": ranking.auc(cases),
            "sensitivity": diagnostic.sensitivity(cases),
            "specificity": diagnostic.specificity(cases),
        }
        for cases in (first, second)
    ]
    differences = {
        "auc": paired.auc_difference([first], [second]) if first.has_both_kinds else Difference(),
        "sensitivity": _sensitivity_difference(first, second),
        "specificity": _sensitivity_difference(first.reversed(), second.reversed()),
    }
    return _rows(contenders, own, differences)


def _overall_rows(contenders: tuple[Contender, Contender]) -> Json:
    first, second = (contender.sample for contender in contenders)
    differences = {
        "auc": paired.auc_difference(ranking.ranked_columns(first), ranking.ranked_columns(second)),
        "accuracy": paired.share_difference(first.correct, second.correct, first.patients),
        **paired.summary_differences(first, second),
    }
    return _rows(contenders, [overall_estimates(first), overall_estimates(second)], differences)


def _mcnemar(first: Sample, second: Sample, p: float | None) -> Json | None:
    if p is None:
        return None
    return {
        "only_first_right": int((first.correct & ~second.correct).sum()),
        "only_second_right": int((second.correct & ~first.correct).sum()),
        "p": p,
    }


def compare(lineup: Lineup, other: int) -> Json:
    """The contender at the index `other` against the first. Differences are second minus first."""
    contenders = first, second = lineup.contenders[0], lineup.contenders[other]
    task, sample = lineup.task, first.sample
    metrics, breakdown = _overall_rows(contenders), {}
    if lineup.positive:
        of_disease = _disease_rows(contenders, task.classes.index(lineup.positive))
        metrics = of_disease | {name: row for name, row in metrics.items() if name != "auc"}
    else:
        metrics["auc"]["title"] = "Mean AUC"
        metrics["accuracy"]["title"] = "Accuracy" if task.exclusive else "All findings right"
        breakdown["per_class" if task.exclusive else "per_finding"] = {
            name: _disease_rows(contenders, column) for column, name in enumerate(task.classes)
        }
    return {
        "first": first.answers.name,
        "second": second.answers.name,
        "n": len(sample),
        "patients": int(sample.patients.max()) + 1,
        "counts": dict(zip(task.classes, sample.present.sum(0).tolist(), strict=True)),
        "positive": lineup.positive or None,
        "metrics": metrics,
        **breakdown,
        "mcnemar": _mcnemar(sample, second.sample, metrics["accuracy"]["p"]),
        "notes": {"first": first.notes, "second": second.notes},
    }
