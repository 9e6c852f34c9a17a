"""Joining rows into groups, such as all the images of a patient and their copies."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from cxr_jax.data.examples import Example

type Pair = tuple[int, int]


def equal_pairs(keys: Iterable[Hashable]) -> list[Pair]:
    """Each row with the first that has the same key. Empty keys match nothing."""
    first_with: dict[Hashable, int] = {}
    pairs = []
    for row, key in enumerate(keys):
        if key and first_with.setdefault(key, row) != row:
            pairs.append((first_with[key], row))
    return pairs


def same_person_pairs(examples: Sequence[Example]) -> list[Pair]:
    """Rows that share a patient or a study."""
    patients = equal_pairs(example.person for example in examples)
    studies = equal_pairs(example.study for example in examples)
    return patients + studies


def connected_groups(count: int, pairs: Iterable[Pair]) -> np.ndarray:
    """For each row, the lowest row that a chain of pairs links it to."""
    from scipy.sparse import coo_array, csgraph

    first, second = np.array(list(pairs), int).reshape(-1, 2).T
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    components = csgraph.connected_components(links, directed=False)[1]
    lowest_rows = np.unique(components, return_index=True)[1]
    return lowest_rows[components]


def person_numbers(examples: Sequence[Example]) -> np.ndarray:
    """A number from 0 for each patient. An image with no patient or study has its own."""
    groups = connected_groups(len(examples), same_person_pairs(examples))
    return np.unique(groups, return_inverse=True)[1]
