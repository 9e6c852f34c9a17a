"""The folder that users share: weights, class names and a model card, with nothing about patients."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

import jax
from flax.traverse_util import flatten_dict

from cxr_jax.errors import UserError
from cxr_jax.files import Json, PathLike, absolute, file_hash, sealed, write_json
from cxr_jax.inference.description import describe_run
from cxr_jax.inference.ledger import evaluations_of
from cxr_jax.inference.model_card import CARD_FILE, is_untouched, write_card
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
from cxr_jax.runs.folder import RunFolder
from cxr_jax.settings import AugmentSettings
from cxr_jax.upgrades import FORMAT_VERSION

log = logging.getLogger(__name__)

type Extras = Callable[[Path, Predictor], object]  # writes further files into a folder


@dataclasses.dataclass(frozen=True)
class Shared:
    """All that an export holds."""

    predictor: Predictor
    description: Json
    seen: Seen


def _shared_model(path: PathLike) -> Shared:
    """What may be shared of a run, or all of an export."""
    folder = RunFolder(path)
    if is_export(path):
        predictor, description = restore(path), export_record(folder.path)
    else:
        trained = restore_run(folder)
        predictor, description = trained.predictor, describe_run(folder, trained)
    evaluations = evaluations_of(folder.path, description)
    return Shared(predictor, {**description, "evaluations": evaluations}, seen_by(path))


def _lineage(description: Json) -> object:
    """What all exports of one run share, however long it has trained. A site's sample parts them."""
    shared = [description["data"][name] for name in ("source", "images", "counts", "patients")]
    shared += [description["split"], description["seed"]]
    shared.append(description.get("calibrated", {}).get("data", {}).get("fingerprint"))
    shared.append(AugmentSettings(**description["augment"]))
    learning = [description["train"][name] for name in ("optimizer", "learning_rate", "batch_size")]
    return description["model"]["name"], description["model"]["classes"], shared, learning


def check_export_folder(folder: Path, description: Json) -> list[str]:
    """The folder must be new, empty, or an export of the same run as we left it.

    Returns the names of that export's extra files.
    """
    if is_unused(folder):
        return []
    earlier = export_record(folder) if holds_record(folder, EXPORT_RECORD) else None
    if not earlier or _lineage(earlier) != _lineage(description):
        raise UserError(
            f"{folder} is not an empty folder, nor an earlier export of this run under the same "
            "calibration sample, if any. Choose another."
        )
    # An export may come from anyone, so a name in it counts only if the folder lists it.
    present = {path.name for path in folder.iterdir()}
    extras = {name: own for name, own in earlier.get("extras", {}).items() if name in present}
    changed = [name for name, own in extras.items() if own != file_hash(folder / name)]
    if earlier.get("card_sealed") and CARD_FILE in present and not is_untouched(folder / CARD_FILE):
        changed.append(CARD_FILE)
    if changed:
        raise UserError(
            f"{folder / changed[0]} has changed since we wrote it. Move it, or choose another folder."
        )
    return list(extras)


def write_export(shared: Shared, out: PathLike, extras: Extras | None = None) -> Path:
    folder = absolute(out)
    earlier_extras = check_export_folder(folder, shared.description)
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
        record = {
            **shared.description,
            "format_version": FORMAT_VERSION,
            "calibration": dataclasses.asdict(shared.predictor.calibration),
            "weights_sha256": file_hash(scratch / EXPORT_WEIGHTS),
            "card_sealed": True,
            "extras": added,
            "fingerprints": shared.seen.to_json(),
        }
        # An earlier version in this folder may have been evaluated too.
        write_card(scratch, record, evaluations_of(folder, record))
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
    return write_export(_shared_model(path), out, extras)


def refresh_card(folder: Path) -> None:
    """Lists an export's newest evaluations in its card, unless that was edited or is read-only."""
    if not is_untouched(folder / CARD_FILE):
        return
    record = export_record(folder)
    try:
        write_card(folder, record, evaluations_of(folder, record))
    except (OSError, UserError) as error:  # the evaluation itself stands
        log.warning("The model card does not list this evaluation: %s", error)
