"""The folder that users share: weights, class names and a model card, with nothing about patients."""

import dataclasses
import json
import re
from collections.abc import Callable
from pathlib import Path

import jax
from flax.traverse_util import flatten_dict

from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute, file_hash, sealed, write_json, write_text
from cxr_jax.inference.description import describe_run
from cxr_jax.inference.predictor import Predictor
from cxr_jax.inference.restoring import (
    EXPORT_WEIGHTS,
    export_record,
    is_export,
    restore,
    restore_run,
)
from cxr_jax.inference.seen import Seen, seen_by
from cxr_jax.models.pretrained.porter import write_tensors
from cxr_jax.outputs import EXPORT_RECORD, holds_record, is_unused, staging
from cxr_jax.preprocess.preprocessing import LUNGS_ONLY
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import AugmentSettings
from cxr_jax.upgrades import FORMAT_VERSION

type Extras = Callable[[Path, Predictor], object]  # writes further files into a folder

_CARD_FILE = "README.md"
_CARD = """\
# Chest X-ray classifier

For research only. This is not a medical device, and must not guide anyone's care.
It may have learnt how its training images were acquired rather than what they show,
so test it on your own data before you rely on any figure here.

{limits}Load it with `cxr_jax.restore(FOLDER)`, or run `cxr-jax predict FOLDER IMAGE`.
Weights that began from pretrained ones keep their licence.

The model, the data, the training settings and the results on the test part:

{fence}json
{details}
{fence}
"""


@dataclasses.dataclass(frozen=True)
class Shared:
    """All that an export holds."""

    predictor: Predictor
    description: Json
    seen: Seen


def shared_model(path: PathLike) -> Shared:
    """What may be shared of a run, or all of an export."""
    if is_export(path):
        return Shared(restore(path), export_record(absolute(path)), seen_by(path))
    run = RunFolder(path)
    trained = restore_run(run)
    return Shared(trained.predictor, describe_run(run, trained), seen_by(path))


def _card(description: Json) -> str:
    details = json.dumps(description, indent=2, ensure_ascii=False)
    longest_ticks = max(len(ticks) for ticks in re.findall("`*", details))
    fence = "`" * max(3, longest_ticks + 1)  # labels stay text
    is_blinkered = description["model"]["preprocessing"]["focus"] == "lungs"
    limits = f"{LUNGS_ONLY}\n\n" if is_blinkered else ""
    return _CARD.format(limits=limits, fence=fence, details=details)


def _lineage(description: Json) -> object:
    """What all exports of one run share, however long it has trained."""
    shared = [description["data"][name] for name in ("source", "images", "counts", "patients")]
    shared += [description["split"], description["seed"]]
    shared.append(AugmentSettings(**description["augment"]))
    learning = [description["train"][name] for name in ("optimizer", "learning_rate", "batch_size")]
    return description["model"]["name"], description["model"]["classes"], shared, learning


def _earlier_extras(folder: Path, description: Json) -> list[str]:
    """The folder must be new, empty, or an export of the same run as we left it."""
    if is_unused(folder):
        return []
    earlier = export_record(folder) if holds_record(folder, EXPORT_RECORD) else None
    if not earlier or _lineage(earlier) != _lineage(description):
        raise UserError(
            f"{folder} is not an empty folder, nor an earlier export of this run. Choose another."
        )
    # An export may come from anyone, so a name in it counts only if the folder lists it.
    present = {path.name for path in folder.iterdir()}
    extras = {name: own for name, own in earlier.get("extras", {}).items() if name in present}
    for name, own in {**extras, _CARD_FILE: earlier["card_sha256"]}.items():
        if name in present and own not in (None, file_hash(folder / name)):
            raise UserError(
                f"{folder / name} has changed since we wrote it. Move it, or choose another folder."
            )
    return list(extras)


def write_export(shared: Shared, out: PathLike, extras: Extras | None = None) -> Path:
    folder = absolute(out)
    earlier_extras = _earlier_extras(folder, shared.description)
    variables = flatten_dict(jax.device_get(shared.predictor.variables), sep="/")
    with staging(folder, last=EXPORT_RECORD) as scratch:
        if extras:
            extras(scratch, shared.predictor)
        added = {path.name: file_hash(path) for path in sorted(scratch.iterdir())}
        for name in added.keys() - earlier_extras:
            if (folder / name).exists():
                raise UserError(
                    f"We did not write {folder / name}. Move it, or choose another folder."
                )
        write_tensors(variables, scratch / EXPORT_WEIGHTS)
        write_text(scratch / _CARD_FILE, _card(shared.description))
        record = {
            **shared.description,
            "format_version": FORMAT_VERSION,
            "calibration": dataclasses.asdict(shared.predictor.calibration),
            "weights_sha256": file_hash(scratch / EXPORT_WEIGHTS),
            "card_sha256": file_hash(scratch / _CARD_FILE),
            "extras": added,
            "fingerprints": shared.seen.to_json(),
        }
        write_json(scratch / EXPORT_RECORD, sealed(record))
    for name in earlier_extras - added.keys():  # they would hold the earlier model
        (folder / name).unlink()
    return folder


def export(path: PathLike, out: PathLike, extras: Extras | None = None) -> Path:
    """Writes the run's model to the folder `out`, and returns that folder.

    `extras(folder, predictor)` writes further files, with no subfolders. With it, `path` may be an
    export too.
    """
    if is_export(path) and not extras:
        raise UserError(f"{absolute(path)} is already an export. Copy it as it is.")
    return write_export(shared_model(path), out, extras)
