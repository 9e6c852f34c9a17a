"""What the DICOM headers add to a listing, once the images have been opened."""

import dataclasses
from collections.abc import Sequence

from cxr_jax.data.examples import Example, Header
from cxr_jax.data.sources import patients
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import DEFAULT_OPTIONS
from cxr_jax.data.sources.views import without_laterals
from cxr_jax.data.sources.words import is_missing
from cxr_jax.settings import SourceOptions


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


def screen(
    listing: Listing, headers: Sequence[Header], options: SourceOptions = DEFAULT_OPTIONS
) -> Listing:
    """Fills in patient, site, study and view from one header an example, and drops lateral views.

    The examples that are kept stay in order, and keep their paths.
    """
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
