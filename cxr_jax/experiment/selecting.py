"""Which images a restored classifier is scored on, and under which labels."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from cxr_jax.audit.duplicates import duplicates_among
from cxr_jax.data.decode.levels import BadImage
from cxr_jax.data.examples import MASK_COLUMNS, label_key
from cxr_jax.data.loading import open_listing, packed_file
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.sources.listing import Listing
from cxr_jax.data.sources.manifest import read_manifest
from cxr_jax.data.splits import connected_groups
from cxr_jax.errors import UserError, bullet_list, suggestion
from cxr_jax.files import PathLike, absolute
from cxr_jax.runs.folder import RunFolder


def open_part(run: RunFolder, part: str) -> tuple[PreparedSet, np.ndarray]:
    """A set that holds one part of a run, and that part's rows. The pictures must be unchanged."""
    record, config = run.record(), run.config()
    wanted = [(e, picture) for e, picture in zip(*run.examples(), strict=True) if e.part == part]
    if (packed := packed_file(config.data.source)) and packed.image_size == config.data.image_size:
        data = packed.open()
    else:
        listing = Listing([e for e, _ in wanted], record["data"]["origin"])
        try:
            data = open_listing(record["data"]["source"], listing, config.data.image_size)
        except BadImage as error:
            raise UserError(
                f"The {part} images of {run.path} are gone or damaged. Put them back, or give "
                f"--data SOURCE.\n{str(error).rpartition(chr(10))[0]}"
            ) from error
    row_of = {
        (e.path, facts.picture): row
        for row, (e, facts) in enumerate(zip(data.examples, data.facts, strict=True))
    }
    if changed := [e.path for e, picture in wanted if (e.path, picture) not in row_of]:
        raise UserError(
            f"These {part} images have changed since training:{bullet_list(changed)}\nPut them "
            "back, or give --data SOURCE."
        )
    return data, np.array([row_of[e.path, picture] for e, picture in wanted])


def match_labels(
    data: PreparedSet, classes: Sequence[str], label_map: Mapping[str, str]
) -> dict[str, str]:
    """The model's class for each of the data's labels, by name. An empty one means "leave out"."""
    ours = {"": "", **{label_key(label): label for label in classes}}
    theirs = {label_key(label) for label in data.classes}
    for source, target in label_map.items():
        if label_key(source) not in theirs:
            raise UserError(
                f"The data has no label {source!r} to map. {suggestion(source, data.classes)}"
            )
        if label_key(target) not in ours:
            raise UserError(
                f"The model has no class {target!r} to map to. {suggestion(target, classes)}"
            )
    mapped = {label_key(source): label_key(target) for source, target in label_map.items()}
    keys = {label: mapped.get(label_key(label), label_key(label)) for label in data.classes}
    if unknown := [label for label, key in keys.items() if key not in ours]:
        raise UserError(
            f"The model has no class for the labels {', '.join(map(repr, unknown))}; its classes "
            f"are {', '.join(classes)}. "
            "Map each with --map-label THEIRS=OURS, or leave it out with --map-label THEIRS=."
        )
    return {label: ours[key] for label, key in keys.items()}


def trained_on(run: RunFolder, data: PreparedSet) -> np.ndarray:
    """Which images are copies, exact or near, of the run's training or validation images."""
    examples, pictures = run.examples()
    learnt = [row for row, e in enumerate(examples) if e.part != "test"]
    pairs = duplicates_among(
        [pictures[row] for row in learnt] + [facts.picture for facts in data.facts],
        np.concatenate([run.thumbnails()[learnt], data.thumbnails]),
    )
    groups = connected_groups(len(learnt) + len(data.examples), [pair[:2] for pair in pairs])
    return groups[len(learnt) :] < len(learnt)


def with_masks(data: PreparedSet, manifest: PathLike | None) -> PreparedSet:
    if manifest is None:
        return data
    masks = {
        e.path: {column: e.metadata[column] for column in MASK_COLUMNS if e.metadata.get(column)}
        for e in read_manifest(absolute(manifest), labelled=False)
    }
    if not any(masks.get(e.path) for e in data.examples):
        raise UserError(
            f"{manifest} gives no lung_mask or lesion_mask for any of these images. Its paths "
            "must name the same files."
        )
    return dataclasses.replace(
        data,
        examples=[
            dataclasses.replace(e, metadata={**e.metadata, **masks.get(e.path, {})})
            for e in data.examples
        ],
    )
