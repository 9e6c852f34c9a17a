"""A comparison as sentences and as rows of text, for the terminal and for its page."""

import string
from collections.abc import Sequence
from typing import NamedTuple

from cxr_jax.evaluation import numbers
from cxr_jax.files import Json
from cxr_jax.reports.tables import aligned

_SHARES = ("sensitivity", "specificity", "accuracy", "balanced_accuracy")


class Row(NamedTuple):
    title: str
    first: str
    second: str
    difference: str
    interval: str
    p: str
    first_interval: str
    second_interval: str


def letter(index: int) -> str:
    """What tables and figures call each contender: A to Z, and then its number."""
    return string.ascii_uppercase[index : index + 1] or str(index + 1)


def _p_value(p: float | None) -> str:
    """It is never rounded across 0.05, where it would seem to contradict its interval."""
    if p is None:
        return numbers.MISSING
    if p < 0.001:
        return "<0.001"
    return f"{min(p, 0.049) if p < 0.05 else p:.3f}"


def _row(name: str, row: Json, title: str) -> Row:
    """Shares are in percent, and their differences in points."""
    write = numbers.percent if name in _SHARES else numbers.decimal

    def signed(value: float | None) -> str:
        if value is None:
            return numbers.MISSING
        text = f"{100 * value:+.1f}" if name in _SHARES else f"{value:+.3f}"
        return text.replace("-", "−") if value else text[1:]

    return Row(
        title,
        write(row["first"]),
        write(row["second"]),
        signed(row["difference"]),
        numbers.span(row["interval"], signed),
        _p_value(row["p"]),
        numbers.span(row["first_interval"], write),
        numbers.span(row["second_interval"], write),
    )


def _is_shown(row: Json) -> bool:
    return row["first"] is not None or row["second"] is not None


def overall_rows(comparison: Json) -> list[Row]:
    metrics = comparison["metrics"].items()
    return [_row(name, row, row["title"]) for name, row in metrics if _is_shown(row)]


def breakdown_rows(comparison: Json) -> dict[str, list[Row]]:
    """For AUC, sensitivity and specificity, a row for each class or finding."""
    tables: dict[str, list[Row]] = {}
    breakdown = comparison.get("per_class") or comparison.get("per_finding") or {}
    for label, rows in breakdown.items():
        title = f"{label} ({comparison['counts'][label]:,} positive)"
        for name, row in rows.items():
            if _is_shown(row):
                tables.setdefault(row["title"], []).append(_row(name, row, title))
    return tables


def verdict(comparison: Json, second: str) -> str:
    """Where the two differ beyond chance, among the headline figures."""
    of_decisions = (
        ["sensitivity", "specificity"] if comparison["positive"] else ["balanced_accuracy"]
    )
    rows = [comparison["metrics"][name] for name in ["auc", *of_decisions]]
    rows = [row for row in rows if row["p"] is not None]
    if not rows:
        return f"{second} and A have no figure in common."

    def name(row: Json) -> str:
        return row["title"].lower().replace("auc", "AUC")

    clear = [
        f"{'higher' if row['difference'] > 0 else 'lower'} {name(row)}"
        for row in rows
        if row["p"] < 0.05
    ]
    unclear = [name(row) for row in rows if row["p"] >= 0.05]
    sentences = []
    if clear:
        sentences.append(f"{second} has {numbers.listed(clear)} than A.")
    if unclear:
        names = numbers.listed(unclear).replace(" and ", " or ")
        sentences.append(f"{second} and A show no clear difference in {names}.")
    return " ".join(sentences)


def describe_images(comparison: Json) -> str:
    images = numbers.counted(comparison["n"], "image")
    if comparison["patients"] < comparison["n"]:
        images += f" of {numbers.counted(comparison['patients'], 'patient')}"
    if positive := comparison["positive"]:
        return f"{images}, {comparison['counts'][positive]:,} of them positive ({positive})"
    return images


def _table(corner: str, second: str, rows: Sequence[Row]) -> list[str]:
    header = (corner, "A", second, f"{second} − A", "95% interval", "p")
    return aligned([header, *(row[: len(header)] for row in rows)], str.rjust)


def _describe(comparison: Json, second: str) -> str:
    lines = [
        "\n   ".join([f"A: {comparison['first']}", *comparison["notes"]["first"]]),
        "\n   ".join([f"{second}: {comparison['second']}", *comparison["notes"]["second"]]),
        f"{describe_images(comparison)}. {verdict(comparison, second)}",
        *_table("", second, overall_rows(comparison)),
    ]
    for title, rows in breakdown_rows(comparison).items():
        lines += ["", *_table(title, second, rows)]
    if test := comparison["mcnemar"]:
        lines.append(
            f"Only A is right on {numbers.counted(test['only_first_right'], 'image')}, and only "
            f"{second} on {test['only_second_right']:,} (McNemar's exact p: {_p_value(test['p'])})."
        )
    return "\n".join(lines)


def describe_comparisons(comparisons: Sequence[Json]) -> str:
    described = (_describe(each, letter(index)) for index, each in enumerate(comparisons, start=1))
    return "\n\n".join(described)
