"""Who an image shows: which ids are real, whose they are, and the ids that paths hold."""

import collections
import dataclasses
import re
import statistics
from collections.abc import Sequence

from cxr_jax.data.examples import Example
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.walking import RASTER_SUFFIXES
from cxr_jax.data.sources.words import commonest_spellings, is_missing, joined

_PATIENT_FOLDER = re.compile(r"(patient|subject|participant|sub|pat|pt)[-_ ]?\d+", re.IGNORECASE)
_STUDY_FOLDER = re.compile(r"(study|exam|visit)[-_ ]?\d+", re.IGNORECASE)
# What anonymisers write in place of an id. With a serial number, as in ANON017, it is an id.
_WITHHELD = re.compile(
    r"(patient|id|name|anon(ym\D*+)?|deid(ent\D*+)?|redacted|removed|withheld|hidden|masked|private"
    r"|unknown|unidentified|none|no|default|dummy|placeholder|xx++)+"
)
# Ids that may be real, but that people also type when they have none.
_FILLER = re.compile(r"\D*(0+|1{3,}|9{2,}|0?1234\d*)|-\d")
_UID = re.compile(r"\d+(\.\d+){3,}")
_MANY_IMAGES = 10


def is_patient_folder(name: str) -> bool:
    """Whether a folder is named after a patient, as "patient00017" is."""
    return bool(_PATIENT_FOLDER.fullmatch(name))


def _has_number(text: str) -> bool:
    return any(character.isdigit() for character in text)


def placeholders(ids: Sequence[str], studies: Sequence[str]) -> set[str]:
    """The values that stand for no id, given each image's id and study.

    To take a real id for a placeholder could leak a patient, so being common is not enough. The
    value must also look like a filler, or span more studies than one patient of a set would have.
    """
    counts = collections.Counter(filter(None, ids))
    found = {value for value in counts if is_missing(value) or _WITHHELD.fullmatch(joined(value))}
    mostly_numbers = sum(map(_has_number, counts)) > len(counts) / 2
    for value, count in counts.most_common(5):
        if count < _MANY_IMAGES:
            break
        other_counts = [other for name, other in counts.items() if name != value]
        stands_out = count >= 5 * statistics.median(other_counts or [0])
        is_majority = count > len(ids) / 2
        own_studies = {study for id_, study in zip(ids, studies, strict=True) if id_ == value}
        is_word = not _has_number(value)
        is_odd = _FILLER.fullmatch(value) or (is_word and mostly_numbers)
        is_crowd = is_majority and (is_word or len(own_studies) > 2 * _MANY_IMAGES)
        if stands_out and (is_odd or is_crowd):
            found.add(value)
    return found


def without_placeholders(listing: Listing) -> Listing:
    """Empties the patient and study ids that are placeholders."""
    patients = [example.patient for example in listing.examples]
    studies = [example.study for example in listing.examples]
    no_patient = placeholders(patients, studies)
    no_study = placeholders(studies, patients)
    examples = []
    for example in listing.examples:
        if example.patient in no_patient:
            example = dataclasses.replace(example, patient="")
        if example.study in no_study:
            example = dataclasses.replace(example, study="")
        examples.append(example)
    count = sum(patient in no_patient for patient in patients)
    sentence = f"{count} images have a placeholder for a patient id, which counts as no patient."
    return listing.revised(examples, reading=[sentence] if count else [])


def with_settled_sites(examples: Sequence[Example]) -> list[Example]:
    """Makes sure that a gap or a spelling in the sites does not turn one patient into two."""
    spellings = commonest_spellings((example.site for example in examples), joined)
    sites = {site: "" if is_missing(site) else chosen for site, chosen in spellings.items()}
    sites_of_patient = collections.defaultdict(set)
    for example in examples:
        if example.patient and sites[example.site]:
            sites_of_patient[example.patient].add(sites[example.site])
    settled = []
    for example in examples:
        site = sites[example.site]
        if not site and len(known := sites_of_patient.get(example.patient, set())) == 1:
            (site,) = known
        settled.append(example if site == example.site else dataclasses.replace(example, site=site))
    return settled


def shared_id_sentences(examples: Sequence[Example]) -> list[str]:
    """Says so if ids recur at several sites, since a shared register would make them one person."""
    people = {example.person for example in examples if example.person}
    sites_of_id = collections.Counter(patient for _, patient in people)
    count = sum(sites > 1 for sites in sites_of_id.values())
    sentence = (
        f"{count} patient ids occur at several sites or issuers, and count as different people; "
        f"{flag('columns.site')} joins them."
    )
    return [sentence] if count else []


def with_distinct_studies(examples: Sequence[Example]) -> list[Example]:
    """Tells apart the studies of different patients that share a name, such as "study1".

    A UID of a few images stays one study, as some anonymisers give each file a new patient id.
    """
    counts = collections.Counter(example.study for example in examples)
    first_person: dict[str, tuple[str, str]] = {}
    shared = set()
    for example in examples:
        person = example.person
        if example.study and person and first_person.setdefault(example.study, person) != person:
            shared.add(example.study)
    shared -= {study for study in shared if _UID.fullmatch(study) and counts[study] < _MANY_IMAGES}
    distinct = []
    for example in examples:
        if example.study in shared and example.person:
            study = "/".join(filter(None, [*example.person, example.study]))
            example = dataclasses.replace(example, study=study)
        distinct.append(example)
    return distinct


def with_patients_from_folders(listing: Listing) -> Listing:
    """Fills in patients and studies from folders such as patient00017/study2.

    DICOM files are left to their headers, which know better. A folder that holds every image
    tells nobody apart.
    """
    examples = []
    found = set()
    for example in listing.examples:
        folders = example.path.replace("\\", "/").split("/")[:-1]
        patient = next(filter(is_patient_folder, reversed(folders)), "")
        if patient and not example.patient and example.path.lower().endswith(RASTER_SUFFIXES):
            below = folders[folders.index(patient) :]
            study = next(filter(_STUDY_FOLDER.fullmatch, below), "")
            example = dataclasses.replace(example, patient=patient, study=example.study or study)
            found.add(patient)
        examples.append(example)
    if len(found) < 2:
        return listing
    return listing.revised(examples, reading=["Patients come from the names of their folders."])
