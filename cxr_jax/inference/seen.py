"""The pictures that a model has seen, which never count as unseen when it is evaluated."""

from pathlib import Path
from typing import NamedTuple, Self

from cxr_jax.files import Json, PathLike, absolute, read_json
from cxr_jax.inference.fingerprints import Fingerprints
from cxr_jax.inference.restoring import export_record, is_export
from cxr_jax.runs.folder import RunFolder

INHERITED = "inherited_pictures.json"


class Seen(NamedTuple):
    trained: Fingerprints  # or validated on, by the model or one that it started from
    calibrated: Fingerprints  # at a new site

    def to_json(self) -> Json:
        return {name: pictures.to_json() for name, pictures in self._asdict().items()}

    @classmethod
    def from_json(cls, stored: Json | None) -> Self:
        if stored is None:  # an export that was made without fingerprints
            return cls(Fingerprints.none(complete=False), Fingerprints.none())
        return cls(**{name: Fingerprints.from_json(own) for name, own in stored.items()})


def inherited_pictures(run: Path) -> Fingerprints:
    """Those of the run or export that this run started from."""
    if not (run / INHERITED).is_file():
        return Fingerprints.none()
    return Fingerprints.from_json(read_json(run / INHERITED))


def seen_by(path: PathLike) -> Seen:
    if is_export(path):
        return Seen.from_json(export_record(absolute(path)).get("fingerprints"))
    run = RunFolder(path)
    images = run.split().images
    rows = [row for row, image in enumerate(images) if image.part != "test"]
    own = Fingerprints.of([images[row].picture for row in rows], run.thumbnails()[rows])
    return Seen(own | inherited_pictures(run.path), Fingerprints.none())


def seen_pictures(path: PathLike) -> Fingerprints:
    """All that a run or an export trained, validated or calibrated on, with its ancestors'."""
    seen = seen_by(path)
    return seen.trained | seen.calibrated
