"""Reading stored files of any released format as the current one. No other module knows format 1.

Each function takes what a file holds and returns what a current file would hold. Format 1 assumed
what format 2 stores, so its values are written out here and never taken from today's defaults.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cxr_jax.errors import UserError
from cxr_jax.files import Json, read_csv, read_json, unsealed
from cxr_jax.outputs import RUN_RECORD, holds_record
from cxr_jax.settings import ReportSettings
from cxr_jax.tasks.calibration import Calibration
from cxr_jax.tasks.decision import threshold_for
from cxr_jax.tasks.single_label import SingleLabel

FORMAT_VERSION = 2

_FORMAT_1_VIEW = {"focus": "whole", "aspect": "square", "bits": 8}
# Keys that a config.json of format 1 may lack, with the values that its run had.
_FORMAT_1_CONFIG: dict[str, Json] = {
    "data": {"root": "", "focus": "whole"},
    "report": {"decision": "largest"},
    "augment": {"copies": 0, "opacities": "never"},
    "train": {"label_smoothing": 0.0, "refit": "none"},
}
_WEIGHTS_TAIL_BYTES = 256


def _is_format_1(stored: Any, origin: Path) -> bool:
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise UserError(f"{origin} was not written by cxr-jax, or is damaged.")
    if not 1 <= version <= FORMAT_VERSION:
        raise UserError(
            f"{origin} has format version {version}, and this cxr-jax reads up to version "
            f"{FORMAT_VERSION}. Upgrade cxr-jax."
        )
    return version == 1


def _model(model: Json) -> Json:
    preprocessing = {
        "size": model["image_size"],
        **_FORMAT_1_VIEW,
        "mean": model["mean"],
        "std": model["std"],
    }
    return {
        "name": model["name"],
        "head": model["head"],
        "task": "single_label",
        "classes": model["classes"],
        "preprocessing": preprocessing,
        "weights": [],  # not recorded
        "fields": {},
        "precision": "float32",
    }


def _data_summary(data: Json) -> Json:
    skipped = data["skipped_files"]
    return {**data, "left_out": {"unreadable files": skipped} if skipped else {}}


def upgrade_config(config: Json, folder: Path) -> Json:
    """A config.json in `folder`, which may or may not be a run."""
    if not holds_record(folder, RUN_RECORD) or "data" not in config:
        return config
    if read_json(folder / RUN_RECORD)["format_version"] != 1:
        return config
    groups = {name: {**old, **config.get(name, {})} for name, old in _FORMAT_1_CONFIG.items()}
    return {**config, **groups}


def kept_on_resuming(run: Path, report: ReportSettings) -> Json:
    """A config that a run of format 1 began with names no decision, and must not change the run's."""
    record = read_json(run / RUN_RECORD)
    began_in_format_1 = record.get("reader_version", 1) == 1
    if began_in_format_1 and report.decision == ReportSettings().decision:
        return {"report": _FORMAT_1_CONFIG["report"]}
    return {}


def upgrade_results(metrics: Json) -> Json:
    """A run's metrics.json."""
    if "left_out" in metrics["data"]:
        return metrics
    return {**metrics, "data": _data_summary(metrics["data"])}


def upgrade_run_record(record: Json, path: Path) -> Json:
    if not _is_format_1(record, path):
        return unsealed(record, path)
    return {
        "refit": False,
        **record,
        "model": _model(record["model"]),
        "data": _data_summary(record["data"]),
        "reader_version": 1,
        "result": None,  # its results are always those of its newest checkpoint
    }


def _split_rows(folder: Path) -> list[dict[str, str]]:
    """Format 1's split.csv, which its other files follow by row, provided that it is still in order."""
    rows = read_csv(folder / "split.csv")
    split = read_json(folder / RUN_RECORD)["split"]
    parts = [row.get("part", "") for row in rows]
    sound = len(rows) == split["train"] + split["validation"] + split["test"]
    if not split["left_out"]:
        fingerprint = hashlib.sha256(",".join(parts).encode()).hexdigest()[:16]
        sound = sound and fingerprint == split["fingerprint"]
    elif (folder / "predictions.csv").is_file():
        tested = [row["path"] for row in rows if row.get("part") == "test"]
        predicted = [row.get("path") for row in read_csv(folder / "predictions.csv")]
        sound = sound and tested == predicted
    if not sound:
        raise UserError(
            f"{folder / 'split.csv'} was sorted or edited, and this run's other files follow its "
            "rows. Restore it from a copy."
        )
    return rows


def upgrade_images(stored: Any, path: Path) -> Json:
    """A run's images.json."""
    if not isinstance(stored, list):
        _is_format_1(stored, path)
        return unsealed(stored, path)
    folder = path.parent
    rows = _split_rows(folder)
    images = [
        {
            "example": {name: row[name] for name in ("path", "label", "patient")}
            | {"metadata": detail["metadata"]},
            "picture": detail["picture"],
            "part": row["part"],
            "number": number,
        }
        for number, (row, detail) in enumerate(zip(rows, stored, strict=True))
    ]
    left_out = read_csv(folder / "left_out.csv") if (folder / "left_out.csv").is_file() else []
    reason = "patient or picture also in a later part"
    return {
        "images": images,
        "left_out": [{**row, "reason": reason} for row in left_out],
        "thumbnails": None,  # it has no checksum
    }


def _leaf_names(tree: Json, prefix: str = "") -> Iterator[str]:
    """The path of each array in nested dicts, in the order in which JAX lists them."""
    for name in sorted(tree):
        if isinstance(tree[name], dict):
            yield from _leaf_names(tree[name], f"{prefix}{name}/")
        else:
            yield prefix + name


def _named_moments(last: Json) -> Json:
    """Format 1 kept Optax's leaves by position: Adam's count, the moments, the schedule's count."""
    leaves = [last["optimiser"][position] for position in sorted(last["optimiser"])]
    is_adam = np.issubdtype(leaves[0].dtype, np.integer)
    kinds = ("mu", "nu") if is_adam else ("trace",)
    moments = leaves[1:-1] if is_adam else leaves[:-1]
    params = list(_leaf_names(last["variables"]["params"]))
    if len(moments) < len(kinds) * len(params):  # the backbone is frozen
        params = [name for name in params if name.startswith("head/")]
    names = [f"{kind}/{name}" for kind in kinds for name in params]
    return {**dict(zip(names, moments, strict=True)), "count": leaves[-1]}


def _calibration(temperature: float, best: Json, folder: Path) -> Json:
    """Format 1 worked the thresholds out at each restore. A finished run has them in its results."""
    if (folder / "metrics.json").is_file():
        rows = read_json(folder / "metrics.json")["thresholds"]
        thresholds = {label: row["threshold"] for label, row in rows.items()}
        return {"temperature": temperature, "thresholds": thresholds}
    task = SingleLabel(tuple(read_json(folder / RUN_RECORD)["model"]["classes"]))
    sensitivity = read_json(folder / "config.json")["report"]["sensitivity"]
    risks = Calibration(temperature).risks(task, best["validation_logits"])
    images = upgrade_images(read_json(folder / "images.json"), folder / "images.json")["images"]
    labels = np.array([row["example"]["label"] for row in images if row["part"] == "validation"])
    thresholds = {
        label: threshold_for(risks[labels == label, index], sensitivity)
        for index, label in enumerate(task.classes)
        if label in labels
    }
    return {"temperature": temperature, "thresholds": thresholds}


def upgrade_checkpoint(stored: Json, trees: Json, path: Path) -> tuple[Json, Json]:
    """A checkpoint's progress, and those of its trees that were read and found sound."""
    if not _is_format_1(stored, path):
        return stored["progress"], trees
    progress = dict(stored["progress"])
    temperature = progress.pop("temperature")
    run = path.parent.parent
    progress["calibration"] = (
        _calibration(temperature, trees["best"], run) if "best" in trees else None
    )
    if "last" in trees:
        trees = {**trees, "last": {**trees["last"], "optimiser": _named_moments(trees["last"])}}
    return progress, trees


def checked_progress(stored: Json, path: Path) -> Json:
    """A checkpoint's progress item, checked as far as its format allows."""
    return stored if _is_format_1(stored, path) else unsealed(stored, path)


def upgrade_export_record(record: Json, path: Path, weights: Path) -> Json:
    if not _is_format_1(record, path):
        return unsealed(record, path)
    # Format 1 has no hash of its weights. An interrupted copy ends in zeros, and no model does.
    content = weights.read_bytes()
    if not any(content[-_WEIGHTS_TAIL_BYTES:]):
        raise UserError(f"{weights} is damaged: it ends in zeros. Copy it again.")
    return {
        **record,
        "model": _model(record["model"]),
        "calibration": {name: record[name] for name in ("temperature", "thresholds")},
        "weights_sha256": hashlib.sha256(content).hexdigest(),
        "card_sealed": False,
    }


def upgrade_prepared_index(index: Json, path: Path) -> Json:
    if not _is_format_1(index, path):
        return index
    kept = ("picture", "width", "height", "format")
    return {
        **index,
        "view": {"size": index["image_size"], **_FORMAT_1_VIEW},
        "facts": [{name: facts[name] for name in kept} for facts in index["facts"]],
        "left_out": [
            {"path": error.partition(": ")[0], "reason": "unreadable files", "detail": error}
            for error in index["skipped"]
        ],
        "views": [{"box": None, "confidence": 1.0, "problem": ""}] * len(index["facts"]),
        "reading": [],
    }
