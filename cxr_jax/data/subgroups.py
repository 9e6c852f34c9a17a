"""Metadata columns as a few groups each, and which of their names a shared page may show.

A column is judged by its values, never by its name: a group is a category if many people share it.
"""

import bisect
import collections
import itertools
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from cxr_jax.data.examples import MASK_COLUMNS, Example
from cxr_jax.data.sources.columns import names_sites
from cxr_jax.errors import UserError

UNKNOWN, OTHER = "(unknown)", "(other)"
_MAX_GROUPS = 12
LEAST_PATIENTS = 5  # who share a value, for it to identify none of them
_IMAGES_PER_PATIENT = 4  # assumed where patients are unknown
_LARGEST_MEASUREMENT = 1000  # larger numbers may be dates or record numbers
_QUARTERS = ("(1st quarter)", "(2nd quarter)", "(3rd quarter)", "(4th quarter)")

_SHORT_PHRASE = re.compile(r"(?=.{1,24}$)[^\s,^@.:;]+( [^\s,^@.:;]+)?")
_DATE_OR_ID = re.compile(r"\d{4}|\d+\D\d+\D\d+")
_FULL_NAME = re.compile(r"[^\W\d_]{2,}[ _][^\W\d_]{2,}")
_AGE_COLUMN = re.compile(r"(patients?)?age(in)?(years?|yrs?|y)?")
_AGE = re.compile(r"(\d+(?:[.,]\d+)?)\+?\s*(y|m|w|d|)[a-z]*")  # "58", "058Y", "16 months", "90+"
_UNITS_PER_YEAR = {"": 1, "y": 1, "m": 12, "w": 365.25 / 7, "d": 365.25}
_OLDEST = 125  # more stands for an unknown age, as 999 does
_FIRST_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def band_starts(age_bands: str) -> list[float]:
    """The ages that `report.age_bands` lists."""
    try:
        starts = [float(part) for part in age_bands.strip("()[] ").split(",") if part.strip()]
    except ValueError:
        starts = [math.nan]
    if not all(0 <= start <= _OLDEST for start in starts) or starts != sorted(set(starts)):
        raise UserError(
            f"Config key report.age_bands takes rising ages, as in 15,45,65, not {age_bands!r}."
        )
    return starts


def metadata_columns(examples: Sequence[Example]) -> Iterator[tuple[str, list[str]]]:
    """The user's own columns, by name. Masks are no facts about a patient, so they stay out."""
    for name in dict.fromkeys(name for example in examples for name in example.metadata):
        if name not in MASK_COLUMNS:
            yield name, [example.metadata.get(name, "") for example in examples]


def _years(value: str) -> float:
    match = _AGE.fullmatch(value.strip().casefold())
    if not match:
        return math.nan
    years = float(match[1].replace(",", ".")) / _UNITS_PER_YEAR[match[2]]
    return years if years <= _OLDEST else math.nan


def _ages(column: str, values: Sequence[str]) -> list[float] | None:
    """Each value in years, if this is a column of ages."""
    if not _AGE_COLUMN.fullmatch(re.sub(r"[\W_]", "", column.casefold())):
        return None
    ages = [_years(value) for value in values]
    readable = sum(map(math.isfinite, ages))
    return ages if 2 * readable > sum(map(bool, values)) else None


def ages_of(examples: Sequence[Example]) -> list[float] | None:
    """Each example's age in years, or NaN, from the first column of ages if there is one."""
    columns = (_ages(name, values) for name, values in metadata_columns(examples))
    return next(filter(None, columns), None)


def _band_name(start: float, end: float) -> str:
    if start.is_integer() and end.is_integer() and end - start > 1:
        return f"{start:g} to {end - 1:g}"
    return f"{start:g} to under {end:g}"


def _banded(ages: Sequence[float], starts: Sequence[float]) -> list[str]:
    between = itertools.starmap(_band_name, itertools.pairwise(starts))
    names = [f"under {starts[0]:g}", *between, f"{starts[-1]:g} and over"]
    return [UNKNOWN if math.isnan(age) else names[bisect.bisect(starts, age)] for age in ages]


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


def _column_groups(
    column: str, values: Sequence[str], examples: Sequence[Example], starts: Sequence[float]
) -> list[str] | None:
    ages = _ages(column, values)
    if ages and starts:
        return _banded(ages, starts)
    if ages and len(set(values)) > _MAX_GROUPS:
        return _quartiles(["" if math.isnan(age) else f"{age:.3g}" for age in ages])
    return _groups(values, examples)


def metadata_groups(examples: Sequence[Example], age_bands: str = "") -> dict[str, np.ndarray]:
    """Each example's group in each column that has two or more.

    Numbers go by quartile, and ages by `age_bands` where there are any.
    """
    starts = band_starts(age_bands)
    columns = {}
    for name, values in metadata_columns(examples):
        groups = _column_groups(name, values, examples, starts)
        if groups and len(set(groups)) > 1:
            columns[name] = np.array(groups)
    return columns


def in_order(groups: np.ndarray) -> list[str]:
    """The distinct groups as a table lists them: ranges rising, then names, then the leftovers."""

    def place(group: str) -> tuple[bool, float, bool, str]:
        number = _FIRST_NUMBER.match(group.removeprefix("under "))
        start = float(number[0]) if number else math.inf
        return group in (OTHER, UNKNOWN), start, not group.startswith("under "), group

    return sorted(set(groups.tolist()), key=place)


def _is_plain_category(group: str) -> bool:
    """Staff names and stock sentences are shared by many patients too, so the form counts as well."""
    if not _SHORT_PHRASE.fullmatch(group):
        return False
    return not (_DATE_OR_ID.search(group) or _FULL_NAME.fullmatch(group))


def is_shareable_fold(column: str, name: str, patients: int) -> bool:
    """Whether a shared page may name a fold. A hospital's name may look like a person's."""
    return patients >= LEAST_PATIENTS and (names_sites(column) or _is_plain_category(name))


def shareable_groups(examples: Sequence[Example], age_bands: str = "") -> dict[str, set[str]]:
    """For each column of `metadata_groups`, the groups that a shared page may call by name."""
    shareable = {}
    for column, groups in metadata_groups(examples, age_bands).items():
        people = _people_sharing(groups.tolist(), examples)
        own_values = {example.metadata.get(column) for example in examples}
        made_by_us = {group for group in people if group not in own_values}
        common = {group for group, count in people.items() if count >= LEAST_PATIENTS}
        shareable[column] = made_by_us | set(filter(_is_plain_category, common))
    return shareable
