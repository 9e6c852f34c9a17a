"""Sharing groups of images out among parts, class by class."""

import collections
from collections.abc import Sequence

import numpy as np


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


def evenly_spread(count: int, most: int) -> np.ndarray:
    """At most this many of `count` places, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)
