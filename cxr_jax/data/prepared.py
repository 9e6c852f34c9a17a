"""A decoded set: its examples, what was learnt from their files, and their pixels at one size."""

import dataclasses
import functools
import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from cxr_jax.data.decode.levels import BadImage
from cxr_jax.data.examples import Example, class_counts
from cxr_jax.data.records import Facts
from cxr_jax.errors import bullet_list

log = logging.getLogger(__name__)


class ImageStore(Protocol):
    def stream(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """For each array of rows, those images as uint8 (*rows.shape, size, size), read ahead."""


@dataclasses.dataclass(frozen=True)
class PreparedSet:
    name: str
    origin: str
    examples: list[Example]
    facts: list[Facts]
    thumbnails: np.ndarray
    skipped: list[str]  # why each bad file was left out
    store: ImageStore

    @functools.cached_property
    def classes(self) -> list[str]:
        return list(class_counts(self.examples))

    @functools.cached_property
    def labels(self) -> np.ndarray:
        return np.array([self.classes.index(e.label) for e in self.examples], np.int32)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Changes with any picture, label, patient or part, but not when the files move."""
        rows = [
            (f.picture, e.label, e.patient, e.part)
            for e, f in zip(self.examples, self.facts, strict=True)
        ]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]

    def images(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        for batch in self.store.stream(
            [rows[start : start + 64] for start in range(0, len(rows), 64)]
        ):
            yield from batch

    def summary(self) -> dict[str, Any]:
        return {
            "source": self.name,
            "origin": self.origin,
            "images": len(self.examples),
            "counts": class_counts(self.examples),
            "patients": len({e.patient for e in self.examples} - {""}),
            "images_without_patient": sum(not e.patient for e in self.examples),
            "skipped_files": len(self.skipped),
            "fingerprint": self.fingerprint,
        }


def describe_data(summary: dict[str, Any]) -> str:
    counts = ", ".join(f"{label} {count}" for label, count in summary["counts"].items())
    patients = f"{summary['patients']} patients" if summary["patients"] else "patients unknown"
    if summary["patients"] and summary["images_without_patient"]:
        patients += f" and {summary['images_without_patient']} images whose patient is unknown"
    skipped = f"; {summary['skipped_files']} bad files skipped" if summary["skipped_files"] else ""
    return (
        f"{summary['source']} ({summary['origin']}): {summary['images']} images ({counts}); "
        f"{patients}{skipped}; fingerprint {summary['fingerprint']}"
    )


def keep_good(
    examples: Sequence[Example], outcomes: Sequence[Facts | str], skip_bad: bool
) -> tuple[list[Example], list[Facts], list[str]]:
    """The examples that decoded, completed from their headers; their facts; the other files' errors."""
    good, facts, problems = [], [], []
    for example, outcome in zip(examples, outcomes, strict=True):
        if isinstance(outcome, str):
            problems.append(
                f"{example.path}: {outcome}" + (f" ({example.where})" if example.where else "")
            )
            continue
        metadata = example.metadata
        if outcome.view and not metadata.get("view"):
            metadata = {**metadata, "view": outcome.view}
        good.append(
            dataclasses.replace(
                example, patient=example.patient or outcome.patient, metadata=metadata
            )
        )
        facts.append(outcome)
    if problems and not (skip_bad and good):
        raise BadImage(
            f"{len(problems)} of {len(examples)} images cannot be used:{bullet_list(problems)}\n"
            "Mend or remove them, or skip them: --config.data.skip_bad_files=true in training, "
            "--skip-bad-files in other commands."
        )
    if problems:
        log.warning("Skipping %d bad files:%s", len(problems), bullet_list(problems))
    return good, facts, problems


def reason_for(error: Exception, path: str) -> str:
    return str(error).removeprefix(f"{path}: ")
