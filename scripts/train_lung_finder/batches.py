"""Draws training batches: frontal films with masks first, then pictures that only have a kind."""

import dataclasses
from typing import NamedTuple

import numpy as np

from cxr_jax.preprocess.frontal import Kind
from cxr_jax.preprocess.lung_input import network_input
from scripts.train_lung_finder.augment import reexpose, reframe, whiten_lungs
from scripts.train_lung_finder.pictures import Picture

OUTLINED = 14  # pictures with a mask, at the start of each batch

_PHANTOM_SHARE = 0.07
_SELF_LABELLED_SHARE = 0.4
_WHITENED_SHARE = 0.25
_WITHOUT_MASKS = (
    [Kind.FRONTAL] * 4
    + [Kind.NEGATIVE] * 2
    + [Kind.SIDEWAYS] * 2
    + [Kind.UPSIDE_DOWN] * 2
    + [Kind.LATERAL] * 2
    + [Kind.OTHER_SCAN] * 3
    + [Kind.PHOTOGRAPH] * 3
)


@dataclasses.dataclass(frozen=True)
class Collection:
    """Everything to learn from. A list of lists has one entry for each source."""

    masked: list[Picture]
    phantoms: list[Picture]
    unmasked: list[list[Picture]]
    others: dict[Kind, list[list[Picture]]]
    self_labelled: list[Picture] = dataclasses.field(default_factory=list)


class Batch(NamedTuple):
    inputs: np.ndarray  # float32 (N, SIDE, SIDE, 2)
    lungs: np.ndarray  # uint8 (OUTLINED, SIDE, SIDE)
    kinds: np.ndarray  # int32 (N,)


def draw_batch(collection: Collection, rng: np.random.Generator) -> Batch:
    """A batch in which every kind is augmented alike, so that no artefact gives a kind away."""
    pictures = [_draw_outlined(collection, rng) for _ in range(OUTLINED)]
    kinds = [Kind.FRONTAL] * OUTLINED
    for kind in _WITHOUT_MASKS:
        if kind in collection.others and not collection.others[kind]:
            kind = Kind.PHOTOGRAPH  # no folder of this kind was given
        pictures.append(_draw_kind(collection, kind, rng))
        kinds.append(kind)

    framed = [reframe(picture, rng) for picture in pictures]
    inputs = [network_input(reexpose(picture.pixels, rng)) for picture in framed]
    lungs = [picture.lungs for picture in framed if picture.lungs is not None]
    return Batch(np.stack(inputs), np.stack(lungs), np.array(kinds, np.int32))


def _pick(pictures: list[Picture], rng: np.random.Generator) -> Picture:
    return pictures[rng.integers(len(pictures))]


def _pick_from_any(sources: list[list[Picture]], rng: np.random.Generator) -> Picture:
    """A picture from a source drawn first, so that a large source does not drown a small one."""
    source = sources[rng.integers(len(sources))]
    return _pick(source, rng)


def _draw_outlined(collection: Collection, rng: np.random.Generator) -> Picture:
    if rng.random() < _PHANTOM_SHARE:
        return _pick(collection.phantoms, rng)
    if collection.self_labelled and rng.random() < _SELF_LABELLED_SHARE:
        film = _pick(collection.self_labelled, rng)
    else:
        film = _pick(collection.masked, rng)
    return whiten_lungs(film, rng) if rng.random() < _WHITENED_SHARE else film


def _draw_kind(collection: Collection, kind: Kind, rng: np.random.Generator) -> Picture:
    """A picture of this kind, without a mask."""
    if kind in collection.others:
        pixels = _pick_from_any(collection.others[kind], rng).pixels
        if kind != Kind.LATERAL and rng.random() < 0.5:
            pixels = np.rot90(pixels, rng.integers(4))
        if rng.random() < 0.15:
            pixels = 255 - pixels
        return Picture(pixels)

    if collection.unmasked and (kind == Kind.FRONTAL or rng.random() < 0.4):
        pixels = _pick_from_any(collection.unmasked, rng).pixels
    else:
        pixels = _draw_outlined(collection, rng).pixels
    if kind == Kind.SIDEWAYS:
        pixels = np.rot90(pixels, rng.choice([1, 3]))
    if kind == Kind.UPSIDE_DOWN:
        pixels = np.rot90(pixels, 2)
    if kind == Kind.NEGATIVE or (kind != Kind.FRONTAL and rng.random() < 0.1):
        pixels = 255 - pixels
    return Picture(pixels)
