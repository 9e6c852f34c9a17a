"""What is known about each image of a set before it is opened."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping

PARTS = ("train", "validation", "test")
MASK_COLUMNS = ("lung_mask", "lesion_mask")


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    path: str
    label: str = ""
    patient: str = ""  # empty where unknown
    part: str = ""  # empty unless the user made the split
    metadata: dict[str, str] = dataclasses.field(default_factory=dict)
    where: str = ""  # the manifest row, for error messages
    site: str = ""  # the source or issuer that the patient's id belongs to; empty where unknown
    study: str = ""  # what the images of one examination share; empty where unknown

    @property
    def person(self) -> tuple[str, str] | None:
        """What identifies the patient. Two hospitals may both have a patient 1."""
        return (self.site, self.patient) if self.patient else None


@dataclasses.dataclass(frozen=True, slots=True)
class LeftOut:
    """A file or row of a source that is not used."""

    path: str
    reason: str  # a few fixed words, which shared pages count; nothing of the user's own
    detail: str = ""  # the row or the error, for the user alone
    label: str = ""
    patient: str = ""
    part: str = ""  # that it would have been in


@dataclasses.dataclass(frozen=True, slots=True)
class Header:
    """All that leaves a DICOM header. Each field is empty where unknown."""

    patient: str = ""
    issuer: str = ""
    study: str = ""
    view: str = ""
    age: str = ""  # in years
    sex: str = ""  # F, M or O


def label_key(label: str) -> str:
    """The same for labels that differ only by case, spaces or a spreadsheet's "1.0" for "1"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", "".join(label.split()).casefold())


def class_counts(examples: Iterable[Example]) -> dict[str, int]:
    """Images in each class, in the order of a model's outputs."""
    return dict(sorted(collections.Counter(e.label for e in examples).items()))


def count_reasons(left_out: Iterable[LeftOut]) -> collections.Counter[str]:
    return collections.Counter(item.reason for item in left_out)


def describe_reasons(counts: Mapping[str, int]) -> str:
    """Such as "2 (lateral view), 1 (no label)"."""
    return ", ".join(f"{count} ({reason})" for reason, count in counts.items())
