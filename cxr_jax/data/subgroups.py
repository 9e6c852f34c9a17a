"""Metadata columns as a few groups each, and which of their names a shared page may show.

A column is judged by its values, never by its name: a group is a category if many people share it.
"""

import collections
import re
from collections.abc import Sequence

import numpy as np

from cxr_jax.data.examples import MASK_COLUMNS, Example

UNKNOWN, OTHER = "(unknown)", "(other)"
_MAX_GROUPS = 12
_LEAST_PATIENTS = 5  # who share a value, for it to identify none of them
_IMAGES_PER_PATIENT = 4  # assumed where patients are unknown
_LARGEST_MEASUREMENT = 1000  # larger numbers may be dates or record numbers
_QUARTERS = ("(1st quarter)", "(2nd quarter)", "(3rd quarter)", "(4th quarter)")

_SHORT_PHRASE = re.compile(r"(?=.{1,24}$)[^\s,^@.:;]+( [^\s,^@.:;]+)?")
_DATE_OR_ID = re.compile(r"\d{4}|\d+\D\d+\D\d+")
_FULL_NAME = re.compile(r"[^\W\d_]{2,}[ _][^\W\d_]{2,}")


def _quartiles(values: Sequence[str]) -> list[str] | None:
    try:
        numbers = np.array([float(value.replace(",", ".") or "nan") for value in values])
    except ValueError:
        return None
    known = np.isfinite(numbers)
    if not known.any():
        return None
    quarters = np.searchsorted(np.quantile(numbers[known], [0.25, 0.5, 0.75]), numbers)
    is_measurement = np.abs(numbers[known]).max() < _LARGEST_MEASUREMENT
    names = {}
    for quarter in set(quarters[known]):
        own = numbers[known & (quarters == quarter)]
        names[quarter] = f"{own.min():g} to {own.max():g}" if is_measurement else _QUARTERS[quarter]
    pairs = zip(quarters, known, strict=True)
    return [names[quarter] if is_known else UNKNOWN for quarter, is_known in pairs]


def _people_sharing(values: Sequence[str], examples: Sequence[Example]) -> dict[str, float]:
    """How many people have each value, erring on the low side where patients are unknown."""
    people: dict[str, float] = collections.defaultdict(float)
    counted = set()
    for value, example in zip(values, examples, strict=True):
        if not example.person:
            people[value] += 1 / _IMAGES_PER_PATIENT
        elif (value, example.person) not in counted:
            counted.add((value, example.person))
            people[value] += 1
    return people


def _groups(values: Sequence[str], examples: Sequence[Example]) -> list[str] | None:
    counts = collections.Counter(values)
    if len(counts) > _MAX_GROUPS and (quartiles := _quartiles(values)):
        return quartiles
    people = _people_sharing(values, examples)
    personal = sum(count for value, count in counts.items() if value and people[value] < 2)
    if len(counts) > 2 and personal > (len(values) - counts[""]) / 2:  # ids, names and free text
        return None
    common = {value for value, _ in counts.most_common(_MAX_GROUPS)}
    return [(value or UNKNOWN) if value in common else OTHER for value in values]


def metadata_groups(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    """Each example's group in each column that has two or more. Numbers go by quartile."""
    names = dict.fromkeys(name for example in examples for name in example.metadata)
    columns = {}
    for name in names:
        values = [example.metadata.get(name, "") for example in examples]
        groups = None if name in MASK_COLUMNS else _groups(values, examples)
        if groups and len(set(groups)) > 1:
            columns[name] = np.array(groups)
    return columns


def _is_plain_category(group: str) -> bool:
    """Staff names and stock sentences are shared by many patients too, so the form counts as well."""
    if not _SHORT_PHRASE.fullmatch(group):
        return False
    return not (_DATE_OR_ID.search(group) or _FULL_NAME.fullmatch(group))


def shareable_groups(examples: Sequence[Example]) -> dict[str, set[str]]:
    """For each column of `metadata_groups`, the groups that a shared page may call by name."""
    shareable = {}
    for column, groups in metadata_groups(examples).items():
        people = _people_sharing(groups.tolist(), examples)
        own_values = {example.metadata.get(column) for example in examples}
        made_by_us = {group for group in people if group not in own_values}
        common = {group for group, count in people.items() if count >= _LEAST_PATIENTS}
        shareable[column] = made_by_us | set(filter(_is_plain_category, common))
    return shareable
