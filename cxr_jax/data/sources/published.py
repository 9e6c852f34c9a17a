"""The patients that public sets keep in their file names."""

import dataclasses
import re
from pathlib import Path

from cxr_jax.data.examples import Example
from cxr_jax.data.sources.listing import Listing

_NIH_NAME = re.compile(r"(\d{8})_\d{3}\.\w+")
# A number that is both bacterial and viral may be two children; taking it for one is safe.
_KERMANY_NAME = re.compile(r"person\d+(?=_)|(NORMAL2-)?IM-\d+(?=-)")
_KERMANY_V3_NAME = re.compile(r"(?:NORMAL|BACTERIA|VIRUS)-(\d+)-\d{4}\.\w+")


def identify(example: Example) -> Example:
    """Fills in the patient and the source where a public set's file name gives them."""
    name = Path(example.path).name
    if match := _NIH_NAME.fullmatch(name):
        source, patient = "nih", str(int(match[1]))
    elif match := _KERMANY_NAME.match(name):
        source, patient = "kermany", match[0]
    elif match := _KERMANY_V3_NAME.fullmatch(name):
        source, patient = "kermany", match[1]
    else:
        return example
    metadata = {**example.metadata, "source": source}
    return dataclasses.replace(
        example, patient=f"{source}-{patient}", metadata=metadata, site=source
    )


def with_kermany_patients(listing: Listing) -> Listing:
    """Fills in the patients of Kermany's set as it is published, with its two classes."""
    if not {example.label.casefold() for example in listing.examples} <= {"normal", "pneumonia"}:
        return listing
    examples = [example if example.patient else identify(example) for example in listing.examples]
    if not any(example.site == "kermany" for example in examples):
        return listing
    return listing.revised(examples, reading=["Patients come from Kermany's file names."])
