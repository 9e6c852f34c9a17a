"""What the DICOM headers add to a listing, once the images have been opened."""

import dataclasses
from collections.abc import Sequence

from cxr_jax.data.examples import Example, Header
from cxr_jax.data.sources import patients
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import DEFAULT_OPTIONS
from cxr_jax.data.sources.views import without_laterals
from cxr_jax.data.sources.words import is_missing, words
from cxr_jax.settings import SourceOptions

# The words by which a source's own column of each of these fields is known.
_TRAITS = {"age": {"age", "patientage"}, "sex": {"sex", "gender", "patientsex"}}


def _view_to_add(example: Example, header: Header) -> str:
    return header.view if is_missing(example.metadata.get("view", "")) else ""


def _filled_in(example: Example, header: Header, options: SourceOptions) -> Example:
    """The example with its gaps filled from the header. What the source itself says stands."""
    metadata = example.metadata
    if view := _view_to_add(example, header):
        metadata = {**metadata, "view": view}
    # An issuer answers for its own ids only, not for those that a manifest gives.
    issuer = header.issuer if example.patient in ("", header.patient) else ""
    site = example.site or issuer
    return dataclasses.replace(
        example,
        patient=example.patient or header.patient,
        site=site if options.columns.site else "",
        study=example.study or header.study,
        metadata=metadata,
    )


def _with_traits(listing: Listing, headers: Sequence[Header]) -> Listing:
    """Adds age and sex, unless the source has a column of its own, whose coding may be another."""
    filled = {name for e in listing.examples for name, value in e.metadata.items() if value}
    own_words = {word for name in filled for word in words(name)}
    traits = [
        trait
        for trait, names in _TRAITS.items()
        if names.isdisjoint(own_words) and any(getattr(header, trait) for header in headers)
    ]
    if not traits:
        return listing
    examples = []
    for example, header in zip(listing.examples, headers, strict=True):
        added = {trait: getattr(header, trait) for trait in traits}
        examples.append(dataclasses.replace(example, metadata=example.metadata | added))
    return listing.revised(
        examples, reading=[f"The DICOM headers give the {' and '.join(traits)}."]
    )


def screen(
    listing: Listing, headers: Sequence[Header], options: SourceOptions = DEFAULT_OPTIONS
) -> Listing:
    """Fills in what one header for each example tells, and drops lateral views.

    The examples that are kept stay in order, and keep their paths.
    """
    listing = _with_traits(listing, headers)
    pairs = list(zip(listing.examples, headers, strict=True))
    reading = []
    if any(header.patient and not example.patient for example, header in pairs):
        reading.append("Patients come from the DICOM headers.")
    filled = [_filled_in(example, header, options) for example, header in pairs]
    listing = patients.without_placeholders(listing.revised(filled, reading=reading))

    examples = patients.with_settled_sites(listing.examples)
    examples = patients.with_distinct_studies(examples)
    listing = listing.revised(examples, reading=patients.shared_id_sentences(examples))
    views = [_view_to_add(example, header) for example, header in pairs]
    return without_laterals(listing, views, options)
