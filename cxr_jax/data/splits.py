"""Stratified splits that keep each patient, and each picture, in one part."""

import collections
import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from ml_collections import ConfigDict

from cxr_jax.data.examples import PARTS, Example
from cxr_jax.errors import UserError, bullet_list

Pairs = Iterable[tuple[int, int]]


@dataclasses.dataclass(frozen=True)
class Split:
    parts: np.ndarray  # each example's part; empty where it was left out
    ready_made: bool

    def rows(self, part: str) -> np.ndarray:
        return np.flatnonzero(self.parts == part)


def equal_pairs(keys: Iterable[Hashable]) -> list[tuple[int, int]]:
    """Each row with the first that has the same key. Empty keys match nothing."""
    first: dict[Hashable, int] = {}
    return [
        (first[key], row)
        for row, key in enumerate(keys)
        if key and first.setdefault(key, row) != row
    ]


def connected_groups(count: int, pairs: Pairs) -> np.ndarray:
    """For each row, the lowest row that a chain of pairs links it to."""
    parent = list(range(count))

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for a, b in pairs:
        low, high = sorted((root(a), root(b)))
        parent[high] = low
    return np.array([root(row) for row in range(count)], int)


def check_one_label_each(examples: Sequence[Example], identical: Pairs) -> None:
    pairs = [(examples[a], examples[b]) for a, b in identical]
    if clashes := [
        f"{a.path} ({a.label}) and {b.path} ({b.label})" for a, b in pairs if a.label != b.label
    ]:
        raise UserError(
            f"The same picture appears under two labels:{bullet_list(clashes)}\nRemove the wrong copy of each."
        )


def deal(
    labels: np.ndarray,
    groups: np.ndarray,
    shares: Sequence[float],
    seed: Sequence[int],
    owed: Sequence[int] | None = None,
) -> np.ndarray:
    """Deals whole groups to parts so that each part gets its share of every class.

    Each group goes to the part that is furthest behind on the group's classes (Sainte-Laguë's
    rule). Groups of several images go first, which leaves single images to even things out.
    `owed` is the least number of groups of each class for each part; by default, one.
    """
    members: dict[int, collections.Counter[int]] = collections.defaultdict(collections.Counter)
    for group, label in zip(groups.tolist(), labels.tolist(), strict=True):
        members[group][label] += 1
    ids = sorted(members)
    order = [
        ids[i] for i in np.argsort(np.random.default_rng(seed).random(len(ids)), kind="stable")
    ]
    order.sort(key=lambda group: members[group].total() == 1)

    totals = collections.Counter(labels.tolist())
    groups_left = collections.Counter(label for counts in members.values() for label in counts)
    held: list[collections.Counter[int]] = [collections.Counter() for _ in shares]
    debts = {c: np.repeat(range(len(shares)), owed or 1).tolist() for c in totals}
    part_of = {}
    for group in order:
        counts = members[group]
        # A class that is running out of groups must still reach every part.
        urgent = [debts[c] for c in counts if len(debts[c]) >= groups_left[c]]
        part_of[group] = part = min(
            urgent[0] if urgent else range(len(shares)),
            key=lambda p: (
                sum(n * (held[p][c] + n / 2) / totals[c] for c, n in counts.items()) / shares[p]
            ),
        )
        held[part].update(counts)
        groups_left.subtract(counts.keys())
        for c in counts:
            if part in debts[c]:
                debts[c].remove(part)
    return np.array([part_of[group] for group in groups.tolist()], int)


def _drop_straddlers(parts: np.ndarray, groups: np.ndarray) -> None:
    """Of a group in several parts, only the images in the last of train, validation, test stay."""
    rank = np.array([PARTS.index(part) for part in parts])
    highest = np.zeros(len(parts), int)
    np.maximum.at(highest, groups, rank)
    parts[rank < highest[groups]] = ""


def make_split(
    examples: Sequence[Example], together: Pairs, settings: ConfigDict, seed: int
) -> Split:
    """Splits `examples` by `config.split`, keeping every pair of rows in `together` in one part."""
    classes, labels = np.unique([e.label for e in examples], return_inverse=True)
    if len(classes) < 2:
        raise UserError(
            f"Every image has the label {str(classes[0])!r}. Training needs two classes or more, "
            "such as one folder for each."
        )
    groups = connected_groups(len(examples), together)
    parts = np.array([e.part or "train" for e in examples], f"U{len('validation')}")
    ready_made = any(e.part for e in examples)
    _drop_straddlers(parts, groups)

    def carve(part: str, share: float, by_fold: bool, repeat: int) -> None:
        rows = np.flatnonzero(parts == "train")
        if part in parts or not len(rows):
            return
        shares = [1.0] * settings.folds if by_fold else [1 - share, share]
        # What the test part leaves must still be enough for training and validation.
        owed = [2, 1] if part == "test" and not by_fold else None
        dealt = deal(labels[rows], groups[rows], shares, [seed, PARTS.index(part), repeat], owed)
        parts[rows[dealt == (settings.index if by_fold else 1)]] = part

    scheme, index = settings.scheme, settings.index
    carve("test", settings.test, scheme == "kfold", index if scheme == "repeated" else 0)
    carve(
        "validation",
        settings.validation,
        scheme == "holdout_kfold",
        0 if scheme == "holdout_kfold" else index,
    )

    given = {e.part for e in examples} - {"train"}
    for part in PARTS:
        for absent in set(range(len(classes))) - set(labels[parts == part].tolist()):
            if part not in given or part not in parts:
                own = labels == absent
                raise UserError(
                    f"The class {str(classes[absent])!r} is too small to split: its {own.sum()} "
                    "images come from "
                    f"{len(set(groups[own].tolist()))} separate patients or pictures, and none is "
                    f"left for the {part} part. "
                    "Add patients, or merge or remove the class."
                )
    return Split(parts, ready_made)
