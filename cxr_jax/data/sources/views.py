"""Telling lateral views from frontal ones."""

import functools
import re
from collections.abc import Iterable, Sequence

from cxr_jax.data.examples import Example, LeftOut
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.words import joined, words
from cxr_jax.settings import SourceOptions

_LATERAL_WORD = re.compile(r"[lr]?lat(eral)?")
_LATERAL_CODES = ("l", "ll", "rl")
_FRONTAL_WORDS = frozenset(
    {"pa", "ap", "frontal", "posteroanterior", "anteroposterior", "decubitus"}
)
_MOST_VIEWS = 20


@functools.lru_cache(maxsize=1024)
def is_lateral(view: str) -> bool:
    """Whether a view is from the side. A lateral decubitus film is taken from the front."""
    view_words = words(view)
    if _FRONTAL_WORDS.intersection(view_words):
        return False
    return joined(view) in _LATERAL_CODES or any(map(_LATERAL_WORD.fullmatch, view_words))


@functools.lru_cache(maxsize=1024)
def is_view(name: str) -> bool:
    """Whether a name is that of a view and no more, as a folder's may be."""
    key = joined(name)
    return key in _FRONTAL_WORDS or bool(_LATERAL_WORD.fullmatch(key))


def holds_views(cells: Iterable[str]) -> bool:
    """Whether a column names both frontal and lateral views, whatever its title."""
    values = set(cells)
    if len(values) > _MOST_VIEWS:
        return False
    kinds = {is_lateral(value) for value in values if is_view(value)}
    return len(kinds) == 2


def view_in_path(folders: Sequence[str], stem: str) -> str:
    """The view that a folder's name gives, or the last word of a file's, as in 17_lateral.png."""
    names = [*folders, *words(stem)[-1:]]
    return next(filter(is_view, reversed(names)), "")


def without_laterals(listing: Listing, views: list[str], options: SourceOptions) -> Listing:
    """Leaves out the lateral images, given each example's view, unless they are wanted.

    They are wanted when the user says so, or when the view is the class.
    """
    if options.views == "all":
        return listing
    examples: list[Example] = []
    left_out = []
    for example, view in zip(listing.examples, views, strict=True):
        if is_lateral(view) and not is_view(example.label):
            left_out.append(LeftOut(example.path, "lateral view", example.where))
        else:
            examples.append(example)
    sentence = f"{len(left_out)} lateral views are left out; {flag('views', 'all')} keeps them."
    return listing.revised(examples, left_out, [sentence] if left_out else [])
