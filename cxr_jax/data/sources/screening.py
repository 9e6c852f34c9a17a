"""What the DICOM headers add to a listing, once the images have been opened."""

import dataclasses
from collections.abc import Sequence

from cxr_jax.data.examples import Example, Header
from cxr_jax.data.sources import patients
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import DEFAULT_OPTIONS, SourceOptions
from cxr_jax.data.sources.views import without_laterals


def _filled_in(example: Example, header: Header) -> Example:
    """The example with its gaps filled from the header. What the source itself says stands."""
    metadata = example.metadata
    if header.view and not metadata.get("view"):
        metadata = {**metadata, "view": header.view}
    # An issuer answers for its own ids only, not for those that a manifest gives.
    issuer = header.issuer if example.patient in ("", header.patient) else ""
    return dataclasses.replace(
        example,
        patient=example.patient or header.patient,
        site=example.site or issuer,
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
    filled = [_filled_in(example, header) for example, header in pairs]
    listing = patients.without_placeholders(listing.revised(filled, reading=reading))

    examples = patients.with_settled_sites(listing.examples)
    examples = patients.with_distinct_studies(examples)
    views = [example.metadata.get("view", "") for example in examples]
    return without_laterals(listing.revised(examples), views, options)
