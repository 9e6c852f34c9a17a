"""Opening a SOURCE as a data set, with every file either used or left out under a reason."""

import collections
import dataclasses
import logging
from pathlib import Path
from typing import Literal

import numpy as np

from cxr_jax.data.dataset import UNREADABLE, Dataset
from cxr_jax.data.examples import Example, Header, LeftOut, count_reasons, describe_reasons
from cxr_jax.data.prepared_file import PreparedFile, is_prepared_file
from cxr_jax.data.sources import NAMES, Listing, canonical, list_source, local_copy, screen
from cxr_jax.data.sources.findings import finding_key, names_in, presence, settled, split_cells
from cxr_jax.data.sources.labels import with_classes
from cxr_jax.data.store import THUMBNAIL_SHAPE, PixelStore
from cxr_jax.errors import BadImage, NotARadiograph, UserError, bullet_list
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.settings import SourceOptions
from cxr_jax.tasks import Task

log = logging.getLogger(__name__)

type LabelKind = Literal["classes", "findings", "one finding"]

_FOR_SHOWING = Preprocessing(size=128)


def prepared_file(source: str) -> PreparedFile | None:
    """The prepared file that `source` stands for, if it is one."""
    path = local_copy(source) if source in NAMES else Path(canonical(source))
    return PreparedFile(path) if path and is_prepared_file(path) else None


def decode_listing(
    name: str, listing: Listing, preprocessing: Preprocessing | None
) -> tuple[Dataset, list[Header]]:
    """The listing's readable radiographs and their headers. Its other files are left out."""
    store = PixelStore(preprocessing or _FOR_SHOWING)
    paths = [example.path for example in listing.examples]
    records = store.add(paths, with_views=preprocessing is not None)
    examples: list[Example] = []
    facts, headers = [], []
    left_out = list(listing.left_out)
    thumbnails = np.empty((len(paths), *THUMBNAIL_SHAPE), np.uint8)
    for example, record in zip(listing.examples, records, strict=True):
        if isinstance(record, BadImage):
            reason = record.reason if isinstance(record, NotARadiograph) else UNREADABLE
            where = f" ({example.where})" if example.where else ""
            left_out.append(LeftOut(example.path, reason, f"{record}{where}"))
            continue
        thumbnails[len(examples)] = record.thumbnail
        examples.append(example)
        facts.append(record.facts)
        headers.append(record.header)
    thumbnails = thumbnails[: len(examples)]
    data = Dataset(
        name,
        listing.origin,
        examples,
        facts,
        thumbnails,
        store,
        left_out,
        listing.reading,
        picked_finding=listing.picked_finding,
    )
    return data, headers


def unreadable_files(data: Dataset) -> list[str]:
    return [item.detail for item in data.left_out if item.reason == UNREADABLE]


def _check_usable(data: Dataset, skip_bad: bool) -> None:
    problems = unreadable_files(data)
    if problems and not (skip_bad and len(data)):
        raise BadImage(
            f"{len(problems)} of {len(problems) + len(data)} images cannot be used:"
            f"{bullet_list(problems)}\n"
            "Mend or remove them, or skip them: --config.data.skip_bad_files=true in training, "
            "--skip-bad-files in other commands."
        )
    if problems:
        log.warning("Skipping %d bad files:%s", len(problems), bullet_list(problems))
    if not len(data):
        counts = describe_reasons(count_reasons(data.left_out))
        raise UserError(f"{data.name} has no image left to use. Left out: {counts}.")


def _listing_of(data: Dataset) -> Listing:
    return Listing(data.examples, data.origin, list(data.left_out), list(data.reading))


def _revised(data: Dataset, listing: Listing) -> Dataset:
    """The set under a listing of some of its own images."""
    row_of = {example.path: row for row, example in enumerate(data.examples)}
    kept = data.select(row_of[example.path] for example in listing.examples)
    return dataclasses.replace(
        kept, examples=listing.examples, left_out=listing.left_out, reading=listing.reading
    )


def _check_suits(file: PreparedFile, wanted: Preprocessing) -> None:
    held = file.preprocessing
    if held.view_settings == wanted.view_settings:
        return
    flags = f"--image-size {wanted.size}"
    if wanted.finds_lungs:
        flags = "--config, naming the config or the run's config.json that will read it"
    raise UserError(
        f"{file.path} holds views of {held.size} px with data.focus={held.focus}, but {wanted.size} "
        f"px with data.focus={wanted.focus} are needed. Prepare it again with {flags}."
    )


def _finding_to_pick(file: PreparedFile, options: SourceOptions) -> str:
    wanted = finding_key(options.columns.label)
    return next((name for name in file.findings if finding_key(name) == wanted), "")


def _with_one_finding(data: Dataset, finding: str, options: SourceOptions) -> Dataset:
    """A set of findings as two classes: 1 where it lists this one, and else 0."""
    examples = [
        dataclasses.replace(e, label=settled(presence(e.label, finding), options.uncertain))
        for e in data.examples
    ]
    sentence = f"The label is 1 where {finding} is present, and else 0."
    listing = _listing_of(data).revised(examples, reading=[sentence])
    data = _revised(data, with_classes(listing, options.relabel))
    return dataclasses.replace(data, findings=(), picked_finding=finding)


def open_source(
    source: str,
    preprocessing: Preprocessing | None,
    options: SourceOptions | None = None,
    *,
    skip_bad: bool = False,
) -> Dataset:
    """The set that `source` names. With no `preprocessing`, its views are only fit for showing."""
    options = options or SourceOptions()
    if file := prepared_file(source):
        if preprocessing:
            _check_suits(file, preprocessing)
        finding = _finding_to_pick(file, options)
        return _with_one_finding(file.open(), finding, options) if finding else file.open()
    listing = list_source(source, options)
    data, headers = decode_listing(canonical(source), listing, preprocessing)
    data = _revised(data, screen(_listing_of(data), headers, options))
    _check_usable(data, skip_bad)
    if listing.lists_findings:
        return dataclasses.replace(data, findings=tuple(sorted(set(names_in(set(data.labels))))))
    return data


def label_kind(source: str, options: SourceOptions | None = None) -> LabelKind:
    """What the labels of `source` are. It decodes no image and downloads nothing."""
    options = options or SourceOptions()
    if file := prepared_file(source):
        is_picked = file.picked_finding or _finding_to_pick(file, options)
        lists_findings = bool(file.findings)
    elif source in NAMES and not local_copy(source):
        return "classes"
    else:
        listing = list_source(source, options)
        is_picked, lists_findings = listing.picked_finding, listing.lists_findings
    if is_picked:
        return "one finding"
    return "findings" if lists_findings else "classes"


def options_for(task: Task, options: SourceOptions) -> SourceOptions:
    """The options that read labels as a trained model has them, unless the user says otherwise.

    A class may hold a bar in its name, and a set of findings may have one at most in each cell.
    """
    if options.labels != "auto":
        return options
    if not task.exclusive:
        return dataclasses.replace(options, labels="findings")
    if any(len(pieces) > 1 for pieces in split_cells(task.classes).values()):
        return dataclasses.replace(options, labels="classes")
    return options


def announce(data: Dataset) -> None:
    """Says how the source was read, so that a wrong reading is seen before any work is done."""
    parts = collections.Counter(example.part for example in data.examples if example.part)
    given = ", ".join(f"{part} {count}" for part, count in parts.items())
    lines = [*data.reading, f"Its own parts: {given or 'none'}."]
    log.info("Data: %s%s", data.summary().describe(), bullet_list(lines))
