"""A data set: a table of examples, and the store that serves their pixels."""

import collections
import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

import numpy as np

from cxr_jax.data.examples import Example, LeftOut, class_counts, count_reasons, describe_reasons
from cxr_jax.data.store import Facts
from cxr_jax.parallel import ordered_map
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.preprocess.view import View
from cxr_jax.tasks.finding_labels import NO_FINDING, read_findings

UNREADABLE = "unreadable files"
_ROWS_AT_ONCE = 64


class Views(Protocol):
    """The pixel store, or a prepared file."""

    preprocessing: Preprocessing

    def view(self, path: str, facts: Facts) -> View:
        """What a model sees of this picture."""


@dataclasses.dataclass(frozen=True)
class DataSummary:
    """What runs and results record of a set."""

    source: str
    origin: str
    images: int
    counts: dict[str, int]
    patients: int
    images_without_patient: int
    skipped_files: int
    fingerprint: str
    left_out: dict[str, int]  # by reason
    # Where labels list findings, `counts` holds the images that have each, and so sums to no total.
    without_findings: int | None = None  # None where labels are classes
    uncertain: dict[str, int] = dataclasses.field(default_factory=dict)  # by finding
    picked_finding: str = ""  # the one finding whose presence the classes 1 and 0 stand for

    def describe(self, *, name_source: bool = True) -> str:
        counts = ", ".join(f"{label} {count}" for label, count in self.counts.items())
        if self.without_findings is not None:
            counts += f"; {self.without_findings} with no finding"
        if self.picked_finding:
            counts = f"by {self.picked_finding}: {counts}"
        patients = f"{self.patients} patients" if self.patients else "patients unknown"
        if self.patients and self.images_without_patient:
            patients += f" and {self.images_without_patient} images whose patient is unknown"
        source = f"{self.source} ({self.origin})" if name_source else self.origin
        pieces = [f"{source}: {self.images} images ({counts})", patients]
        if self.left_out:
            pieces.append(f"left out {describe_reasons(self.left_out)}")
        pieces.append(f"fingerprint {self.fingerprint}")
        return "; ".join(pieces)


@dataclasses.dataclass(frozen=True)
class Dataset:
    name: str
    origin: str  # how the images relate to a published set
    examples: list[Example]
    facts: list[Facts]
    thumbnails: np.ndarray  # uint8 (n, 48, 48)
    store: Views
    left_out: Sequence[LeftOut] = ()
    reading: Sequence[str] = ()  # sentences that say how the source was read
    findings: tuple[str, ...] = ()  # those that its labels list; none where a label is a class
    picked_finding: str = ""  # the one finding whose presence the classes 1 and 0 stand for

    def __len__(self) -> int:
        return len(self.examples)

    @functools.cached_property
    def labels(self) -> list[str]:
        return [example.label for example in self.examples]

    @functools.cached_property
    def pictures(self) -> list[str]:
        return [facts.picture for facts in self.facts]

    def select(self, rows: Iterable[int]) -> "Dataset":
        """These rows, in this order."""
        chosen = list(rows)
        if chosen == list(range(len(self))):
            return self
        return dataclasses.replace(
            self,
            examples=[self.examples[row] for row in chosen],
            facts=[self.facts[row] for row in chosen],
            thumbnails=self.thumbnails[chosen],
        )

    def without(self, unwanted: np.ndarray, reason: str) -> "Dataset":
        """The set less the rows where `unwanted` is true, which it accounts for under `reason`."""
        dropped = [
            LeftOut(example.path, reason, label=example.label, patient=example.patient)
            for example in itertools.compress(self.examples, unwanted)
        ]
        kept = self.select(np.flatnonzero(~unwanted).tolist())
        return kept.also_leaving_out(dropped)

    def also_leaving_out(self, items: Sequence[LeftOut]) -> "Dataset":
        return dataclasses.replace(self, left_out=[*self.left_out, *items])

    def view(self, row: int) -> View:
        return self.store.view(self.examples[row].path, self.facts[row])

    def read(self, rows: np.ndarray) -> np.ndarray:
        """These rows' views, as uint8 (*rows.shape, size, size)."""
        size = self.store.preprocessing.size
        views = np.empty((rows.size, size, size), np.uint8)
        for slot, row in enumerate(rows.ravel().tolist()):
            views[slot] = self.view(row).pixels
        return views.reshape(*rows.shape, size, size)

    def placed_views(self) -> Iterator[View]:
        """Every row's view with its place in the picture and the lung finder's verdict."""
        return map(self.view, range(len(self)))

    def views(self, rows: Iterable[int] | None = None) -> Iterator[np.ndarray]:
        """The pixels of each row's view, or of all, read ahead."""
        chunks = itertools.batched(range(len(self)) if rows is None else rows, _ROWS_AT_ONCE)
        for views in ordered_map(self.read, map(np.array, chunks), threads=2, ahead=2):
            yield from views

    @property
    def fingerprint(self) -> str:
        """Changes with any picture, label, patient or part, but not when the files move."""
        rows = [
            (picture, example.label, example.patient, example.part)
            for example, picture in zip(self.examples, self.pictures, strict=True)
        ]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]

    def summary(self) -> DataSummary:
        reasons = count_reasons(self.left_out)
        summary = DataSummary(
            source=self.name,
            origin=self.origin,
            images=len(self),
            counts=class_counts(self.examples),
            patients=len({example.person for example in self.examples} - {None}),
            images_without_patient=sum(not example.patient for example in self.examples),
            skipped_files=reasons[UNREADABLE],
            fingerprint=self.fingerprint,
            left_out=dict(reasons),
            picked_finding=self.picked_finding,
        )
        if not self.findings:
            return summary
        listed = [read_findings(label) for label in self.labels]
        present = collections.Counter(name for row in listed for name in row.present)
        uncertain = collections.Counter(name for row in listed for name in row.uncertain)
        return dataclasses.replace(
            summary,
            counts={name: present[name] for name in self.findings},
            without_findings=self.labels.count(NO_FINDING),
            uncertain=dict(sorted(uncertain.items())),
        )
