"""From lists of findings as people write them to labels with one spelling."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from cxr_jax.data.examples import LeftOut, label_key
from cxr_jax.data.sources.labels import renamings
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.options import flag
from cxr_jax.data.sources.words import commonest_spellings, is_missing, joined
from cxr_jax.settings import SourceOptions
from cxr_jax.tasks.finding_labels import NO_FINDING, read_findings, write_findings

PRESENT, ABSENT, UNCERTAIN = "1", "0", "-1"
_ABSENCE_OF_ALL = re.compile(
    r"no(finding|abnormalit(y|ie))s?|normal|healthy|clear|negative|none|nil"
)
_UNCERTAIN_FINDINGS = {
    "ignore": "are left out of the loss and the metrics",
    "absent": "count as absent",
    "present": "count as present",
}


def means_no_finding(name: str) -> bool:
    return bool(_ABSENCE_OF_ALL.fullmatch(joined(name)))


def finding_name(text: str) -> str:
    """A name without the marks that have a meaning in a label."""
    return " ".join(text.replace("|", "/").split()).rstrip("? ")


def finding_key(name: str) -> str:
    """The same for names that differ only by case, spaces or underscores."""
    return label_key(name.replace("_", " "))


def _pieces(cell: str, known_keys: Collection[str]) -> list[str]:
    """The findings that a cell holds.

    A bar, a semicolon or a written list always divides findings. Other marks occur in the names of
    classes too, so they divide only findings that the source also has alone.
    """
    if cell.startswith("[") and cell.endswith("]"):
        return [piece.strip("'\" ") for piece in cell[1:-1].split(",")]
    if re.search(r"[|;]", cell):
        return [piece.strip() for piece in re.split(r"[|;]", cell) if piece.strip()]
    pieces = [piece.strip() for piece in re.split(r"[+&]|,(?!\d)", cell)]  # 1,0 is a number
    are_findings = all(piece and label_key(piece) in known_keys for piece in pieces)
    return pieces if are_findings else [cell]


def split_cells(cells: Iterable[str]) -> dict[str, list[str]]:
    """What each distinct cell lists."""
    distinct = dict.fromkeys(cells)
    keys = {label_key(cell) for cell in distinct}
    return {cell: _pieces(cell, keys) for cell in distinct}


def _label_of(pieces: Sequence[str]) -> str:
    names = [piece for piece in pieces if not (is_missing(piece) or means_no_finding(piece))]
    present = {finding_name(name) for name in names if not name.endswith("?")}
    uncertain = {finding_name(name) for name in names} - present
    return write_findings(present, uncertain)


def labels_of_cells(cells: Sequence[str], blank: str) -> tuple[list[str], list[str]]:
    """The label of each cell, which is empty where it has none, and sentences on the reading."""
    pieces = split_cells(cells)
    label_of = {cell: "" if is_missing(cell) else _label_of(pieces[cell]) for cell in pieces}
    sentences = []
    # Where a table has a word for the absence of all, an empty cell is a film that nobody read.
    if "" in label_of and blank == "absent" and NO_FINDING not in label_of.values():
        label_of[""] = NO_FINDING
        sentences.append(
            f"An empty label means no finding; {flag('blank', 'uncertain')} leaves those rows out."
        )
    return [label_of[cell] for cell in cells], sentences


def union(labels: Iterable[str]) -> str:
    """One label with all that any of these lists."""
    listed = [read_findings(label) for label in labels]
    present = {name for row in listed for name in row.present}
    uncertain = {name for row in listed for name in row.uncertain}
    return write_findings(present, uncertain - present)


def presence(label: str, finding: str) -> str:
    """Whether a label lists this finding, as a finding's own column would say it."""
    listed = read_findings(label)
    if means_no_finding(finding):
        if listed.present:
            return ABSENT
        return UNCERTAIN if listed.uncertain else PRESENT
    if finding_key(finding) in map(finding_key, listed.present):
        return PRESENT
    return UNCERTAIN if finding_key(finding) in map(finding_key, listed.uncertain) else ABSENT


def settled(mark: str, uncertain: str) -> str:
    """A mark under `data.uncertain`."""
    if mark != UNCERTAIN:
        return mark
    return {"ignore": UNCERTAIN, "absent": ABSENT, "present": PRESENT}[uncertain]


def names_in(labels: Iterable[str]) -> list[str]:
    """Each finding of each label, whether present or uncertain."""
    return [name for label in labels for names in read_findings(label) for name in names]


def renamed_findings(label: str, new_names: Mapping[str, str]) -> tuple[set[str], set[str]]:
    """The present and the uncertain ones under their new names. One that has none is dropped."""
    present, uncertain = ({new_names.get(name, "") for name in own} for own in read_findings(label))
    return present - {""}, uncertain - present - {""}


def _rewritten(label: str, new_names: dict[str, str], uncertain_as: str) -> str:
    present, uncertain = renamed_findings(label, new_names)
    if uncertain_as == "present":
        return write_findings(present | uncertain)
    return write_findings(present, uncertain if uncertain_as == "ignore" else ())


def _new_names(names: Sequence[str], relabel: str) -> tuple[dict[str, str], list[str]]:
    """Each finding's name under `data.relabel`, empty if it is dropped, and what to say of that."""
    renamed = {finding_key(theirs): ours for theirs, ours in renamings(relabel).items()}
    wanted = {name: finding_name(renamed.get(finding_key(name), name)) for name in set(names)}
    wanted = {name: "" if means_no_finding(new) else new for name, new in wanted.items()}
    spellings = commonest_spellings((wanted[name] for name in names), finding_key)
    new_names = {name: spellings[new] for name, new in sorted(wanted.items())}

    sentences = [
        f"The finding {name!r} is " + (f"read as {new!r}." if new else "dropped on request.")
        for name, new in new_names.items()
        if new != name
    ]
    if unused := sorted(set(renamed) - set(map(finding_key, wanted))):
        sentences.append(f"data.relabel names {unused[0]!r}, which is no finding of this source.")
    return new_names, sentences


def with_findings(listing: Listing, options: SourceOptions) -> Listing:
    """Renames findings as asked, settles the uncertain ones, and leaves out images with no label."""
    kept = [example for example in listing.examples if example.label]
    left_out = [LeftOut(e.path, "no label", e.where) for e in listing.examples if not e.label]
    labels = [example.label for example in kept]
    new_names, sentences = _new_names(names_in(labels), options.relabel)
    if count := sum(len(read_findings(label).uncertain) for label in labels):
        sentences.append(
            f"{count} uncertain findings {_UNCERTAIN_FINDINGS[options.uncertain]}; "
            "data.uncertain sets that."
        )
    new_labels = {label: _rewritten(label, new_names, options.uncertain) for label in set(labels)}
    examples = [dataclasses.replace(example, label=new_labels[example.label]) for example in kept]
    listing = listing.revised(examples, left_out, sentences)
    return dataclasses.replace(listing, lists_findings=True)
