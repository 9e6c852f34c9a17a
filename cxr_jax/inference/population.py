"""Who is in a set, in fixed words and coarse groups, so that a model card may say it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cxr_jax.data.examples import Example
from cxr_jax.data.groups import person_numbers
from cxr_jax.data.subgroups import LEAST_PATIENTS, ages_of
from cxr_jax.files import Json

_REST = "other or unknown"
_AGE_BANDS = {
    "under 18": (0, 18),
    "18 to 39": (18, 40),
    "40 to 64": (40, 65),
    "65 and over": (65, np.inf),
}
_SEX_COLUMN = re.compile(r"(patients?[\W_]*)?(sex|gender)", re.IGNORECASE)
_VIEW_COLUMN = re.compile(r"view([\W_]*position)?|projection", re.IGNORECASE)
_SEXES = {"female": ("f", "female", "woman"), "male": ("m", "male", "man")}
_VIEWS = {"PA": ("pa",), "AP": ("ap", "ap supine", "ap erect")}

type Groups = dict[str, np.ndarray]  # which images are in each


def _age_groups(examples: Sequence[Example]) -> Groups:
    ages = np.array(ages_of(examples) or [np.nan] * len(examples))
    return {name: (start <= ages) & (ages < end) for name, (start, end) in _AGE_BANDS.items()}


def _word_groups(
    examples: Sequence[Example], column: re.Pattern[str], spellings: Mapping[str, Sequence[str]]
) -> Groups:
    names = {name for example in examples for name in example.metadata}
    name = min(filter(column.fullmatch, names), default="")
    values = [example.metadata.get(name, "").strip().casefold() for example in examples]
    return {group: np.isin(values, own) for group, own in spellings.items()}


def _counts(groups: Groups, patients: np.ndarray) -> dict[str, int]:
    counts = {
        name: int(members.sum())
        for name, members in groups.items()
        if len(np.unique(patients[members])) >= LEAST_PATIENTS
    }
    rest = len(patients) - sum(counts.values())
    return {**counts, _REST: rest} if counts and rest else counts


def population_of(examples: Sequence[Example]) -> Json:
    """Images by age, sex and view. A trait is empty where it is not recorded."""
    patients = person_numbers(examples)
    return {
        "age": _counts(_age_groups(examples), patients),
        "sex": _counts(_word_groups(examples, _SEX_COLUMN, _SEXES), patients),
        "view": _counts(_word_groups(examples, _VIEW_COLUMN, _VIEWS), patients),
    }
