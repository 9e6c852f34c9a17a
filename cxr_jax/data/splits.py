"""Which rows are in which part: stratified, with each patient and each picture in one part."""

import dataclasses
import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.dealing import deal
from cxr_jax.data.examples import PARTS, Example
from cxr_jax.data.groups import Pair, connected_groups, equal_pairs, same_person_pairs
from cxr_jax.data.refusals import without_refused
from cxr_jax.errors import UserError, bullet_list
from cxr_jax.settings import SplitSettings

IN_A_LATER_PART = "patient or picture also in a later part"
NO_FOLD = -1


@dataclasses.dataclass(frozen=True)
class SplitSummary:
    """What runs and results record of a split."""

    by: str
    patients_known: bool
    ready_made: bool
    train: int
    validation: int
    test: int
    left_out: int
    fingerprint: str

    def describe(self) -> str:
        how = "as given" if self.ready_made else f"by {self.by}"
        if not self.patients_known:
            how += " (patients unknown)"
        text = f"{how}; {self.train} train, {self.validation} validation, {self.test} test"
        if self.left_out:
            text += (
                f"; {self.left_out} images left out (see left_out.csv), "
                "as their patient or picture is in a later part"
            )
        return text


@dataclasses.dataclass(frozen=True)
class Split:
    """The part of each row of a set. It is drawn once, and from then on read from the run."""

    parts: np.ndarray
    numbers: np.ndarray  # each row's place in its source, from 0, which keys its random draws
    folds: np.ndarray  # of the rows outside the test part, for out-of-fold predictions
    summary: SplitSummary

    def rows(self, *parts: str) -> np.ndarray:
        return np.flatnonzero(np.isin(self.parts, parts))

    @property
    def has_folds(self) -> bool:
        return bool((self.folds != NO_FOLD).any())


def _check_one_label_each(examples: Sequence[Example], identical: Iterable[Pair]) -> None:
    pairs = [(examples[first], examples[second]) for first, second in identical]
    clashes = [
        f"{first.path} ({first.label}) and {second.path} ({second.label})"
        for first, second in pairs
        if first.label != second.label
    ]
    if clashes:
        raise UserError(
            f"The same picture appears under two labels:{bullet_list(clashes)}\n"
            "Remove the wrong copy of each."
        )


def linked_pairs(data: Dataset, unit: str) -> list[Pair]:
    """The rows that must share a part in a split by "patient" or by "image"."""
    pairs = equal_pairs(data.pictures)
    _check_one_label_each(data.examples, pairs)
    if unit == "patient":
        # Imported late: it brings SciPy, which `predict` should not wait for.
        from cxr_jax.data.duplicates.pairs import find_duplicates

        pairs += same_person_pairs(data.examples)
        pairs += [duplicate.rows for duplicate in find_duplicates(data)]
    return pairs


def _drop_straddlers(parts: np.ndarray, groups: np.ndarray) -> None:
    """Of a group in several parts, only the images in the last of train, validation, test stay."""
    rank = np.array([PARTS.index(part) for part in parts])
    highest = np.zeros(len(parts), int)
    np.maximum.at(highest, groups, rank)
    parts[rank < highest[groups]] = ""


def _check_scheme_applies(given: set[str], settings: SplitSettings) -> None:
    """Folds cannot rotate a part that the user fixed."""
    rotated = {"kfold": "test", "holdout_kfold": "validation"}.get(settings.scheme)
    if rotated in given and (rotated == "test" or settings.index):
        remedy = "holdout_kfold" if "validation" not in given else "repeated"
        raise UserError(
            f"split.scheme={settings.scheme} draws another {rotated} part for each fold, but this "
            f"source has its own. Keep that with --config.split.scheme={remedy}, or remove the "
            "source's own split."
        )


def _check_every_class_in(
    part: str, parts: np.ndarray, strata: np.ndarray, groups: np.ndarray
) -> None:
    for absent in np.setdiff1d(strata, strata[parts == part]):
        own = strata == absent
        raise UserError(
            f"The class {str(absent)!r} is too small to split: its {own.sum()} images come from "
            f"{len(np.unique(groups[own]))} separate patients or pictures, and none is left for "
            f"the {part} part. Add patients, or merge or remove the class."
        )


def draw_parts(
    given: Sequence[str],
    strata: np.ndarray,
    together: Iterable[Pair],
    settings: SplitSettings,
    seed: int,
    *,
    are_classes: bool = True,
    pinned: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's part, or "" where it is left out. The user's `given` parts stand.

    Strata that `are_classes` must each reach every part. Findings may be too rare for that.
    `pinned` rows are never drawn out of the training part.
    """
    names, codes = np.unique(strata, return_inverse=True)
    if are_classes and len(names) < 2:
        raise UserError(
            f"Every image has the label {str(names[0])!r}. Training needs two classes or more, "
            "such as one folder for each."
        )
    _check_scheme_applies(set(given), settings)
    groups = connected_groups(len(given), together)
    parts = np.array([part or "train" for part in given], f"U{len('validation')}")
    _drop_straddlers(parts, groups)

    def carve(part: str, share: float, by_fold: bool, repeat: int) -> None:
        free = parts == "train"
        rows = np.flatnonzero(free if pinned is None else free & ~pinned)
        if part in parts or not len(rows) or not (share or by_fold):
            return
        shares = [1.0] * settings.folds if by_fold else [1 - share, share]
        # What the test part leaves must still be enough for training and validation.
        owed = [2, 1] if part == "test" and not by_fold else None
        dealt = deal(codes[rows], groups[rows], shares, [seed, PARTS.index(part), repeat], owed)
        chosen = settings.index if by_fold else 1
        parts[rows[dealt == chosen]] = part

    scheme = settings.scheme
    test_draw = settings.index if scheme == "repeated" else 0
    validation_draw = 0 if scheme == "holdout_kfold" else settings.index
    carve("test", settings.test, scheme == "kfold", test_draw)
    carve("validation", settings.validation, scheme == "holdout_kfold", validation_draw)

    for part in PARTS:
        users_own = part != "train" and part in given and part in parts
        unwanted = part == "test" and not settings.test and scheme != "kfold"
        if are_classes and not (users_own or unwanted):
            _check_every_class_in(part, parts, strata, groups)
    return parts


def draw_folds(
    dealt: np.ndarray, strata: np.ndarray, together: Iterable[Pair], count: int, seed: int
) -> np.ndarray:
    """A fold for each row where `dealt` is true, stratified and kept together."""
    rows = np.flatnonzero(dealt)
    codes = np.unique(strata, return_inverse=True)[1]
    groups = connected_groups(len(dealt), together)
    folds = np.full(len(dealt), NO_FOLD)
    folds[rows] = deal(codes[rows], groups[rows], [1.0] * count, [seed, len(PARTS)])
    return folds


def apply_parts(
    data: Dataset, parts: np.ndarray, folds: np.ndarray, unit: str, problems: Sequence[str]
) -> tuple[Dataset, Split]:
    """The rows of `data` that have a part and no problem, and their split."""
    patients_known = any(example.patient for example in data.examples)
    placed = np.flatnonzero(parts != "").tolist()
    kept = np.array([row for row in placed if not problems[row]], np.intp)
    summary = SplitSummary(
        by=unit if patients_known else "image",
        patients_known=patients_known,
        ready_made=any(example.part for example in data.examples),
        train=int((parts[kept] == "train").sum()),
        validation=int((parts[kept] == "validation").sum()),
        test=int((parts[kept] == "test").sum()),
        left_out=len(parts) - len(placed),
        fingerprint=hashlib.sha256(",".join(parts).encode()).hexdigest()[:16],
    )
    data = data.without(parts == "", IN_A_LATER_PART)
    data = without_refused(data, [problems[row] for row in placed], parts[placed].tolist())
    return data, Split(parts[kept], kept, folds[kept], summary)
