"""From labels as people write them to classes, and which of them are no class at all."""

import collections
import dataclasses
from collections.abc import Collection

from cxr_jax.data.examples import LeftOut, label_key
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.words import commonest_spellings, is_missing
from cxr_jax.errors import UserError

_UNCERTAIN = "-1"  # CheXpert's mark, and a common code for "unknown"


def renamings(relabel: str) -> dict[str, str]:
    """The pairs of `data.relabel`, by the key of the source's label."""
    pairs = {}
    for pair in filter(None, relabel.split(",")):
        theirs, equals, ours = pair.partition("=")
        if not equals:
            raise UserError(
                f"data.relabel holds {pair!r}, which is not THEIRS=OURS. "
                f"Write it as in {flag('relabel', 'viral=pneumonia,unsure=')}."
            )
        pairs[label_key(theirs)] = ours.strip()
    return pairs


def _reason_for_no_class(label: str, keys: Collection[str]) -> str:
    is_negative = label == "-" and "+" in keys
    if is_missing(label) and not is_negative:
        return "no label"
    if label_key(label) == _UNCERTAIN and set(keys) != {_UNCERTAIN, "1"}:
        return "uncertain label"
    return ""


def with_classes(listing: Listing, relabel: str) -> Listing:
    """Renames labels as asked, leaves out images with none, and gives each class one spelling."""
    renamed = renamings(relabel)
    labels = {example.label for example in listing.examples}
    keys = {label_key(label) for label in labels}
    new_labels = {label: renamed.get(label_key(label), label) for label in labels}
    reasons = {}
    for label in labels:
        if label_key(label) not in renamed:
            reasons[label] = _reason_for_no_class(label, keys)
        else:
            reasons[label] = "" if new_labels[label] else "label left out on request"

    kept = [example for example in listing.examples if not reasons[example.label]]
    left_out = [
        LeftOut(example.path, reasons[example.label], example.where)
        for example in listing.examples
        if reasons[example.label]
    ]
    spellings = commonest_spellings((new_labels[example.label] for example in kept), label_key)

    reading = []
    counts = collections.Counter(example.label for example in listing.examples)
    for label, count in sorted(counts.items()):
        subject = f"The label {label!r}" if label else "An empty label"
        if reasons[label]:
            remedy = flag("relabel", f"{label}=CLASS")
            reading.append(f"{subject} ({count} images) is no class; {remedy} makes it one.")
        elif (chosen := spellings[new_labels[label]]) != label:
            reading.append(f"{subject} ({count} images) is read as {chosen!r}.")
    if unused := sorted(set(renamed) - keys):
        reading.append(f"data.relabel names {unused[0]!r}, which is not a label of this source.")

    examples = [dataclasses.replace(e, label=spellings[new_labels[e.label]]) for e in kept]
    return listing.revised(examples, left_out, reading)
