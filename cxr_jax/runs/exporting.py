"""The folder that users share: weights, class names and a model card, with nothing about patients."""

import json
import re
from pathlib import Path
from typing import Any

import jax
from flax.traverse_util import flatten_dict

from cxr_jax.data.sources.listing import NAMES
from cxr_jax.errors import UserError
from cxr_jax.evaluation.metrics import HEADLINE
from cxr_jax.files import PathLike, absolute, replacing, require_empty, write_json, write_text
from cxr_jax.pretrained.porter import write_tensors
from cxr_jax.runs.folder import FORMAT_VERSION, RunFolder
from cxr_jax.runs.restoring import EXPORT_RECORD, EXPORT_WEIGHTS, is_export, restore

_CARD = """\
# Chest X-ray classifier

For research only. This is not a medical device, and must not guide anyone's care.
It may have learnt how its training images were acquired rather than what they show,
so test it on your own data before you rely on any figure here.

Load it with `cxr_jax.restore(FOLDER)`, or run `cxr-jax predict FOLDER IMAGE`.
Weights that began from ImageNet's keep that licence.

The model, the data, the training settings and the results on the test part:

{fence}json
{details}
{fence}
"""


def _shareable(run: RunFolder) -> dict[str, Any]:
    """Only what is named here leaves the run, so no path, id or metadata can slip through."""
    record, config = run.record(), run.config().to_dict()
    data, weights = record["data"], config["model"]["weights"]
    results = run.results() if run.metrics.exists() else {}
    return {
        "model": record["model"],
        "data": {
            "source": data["source"] if data["source"] in NAMES else "the author's own",
            **{key: data[key] for key in ("origin", "images", "counts", "patients")},
        },
        "split": {key: record["split"][key] for key in ("by", "train", "validation", "test")},
        "initial_weights": weights if weights in ("imagenet", "none") else "the author's own",
        **{key: config[key] for key in ("seed", "augment", "train")},
        "versions": record["versions"],
        "test": {
            key: results.get(key)
            for key in ("n", *HEADLINE, "intervals", "unseen_patients", "probes")
        },
    }


def export(path: PathLike, out: PathLike) -> Path:
    run, folder = RunFolder(path), absolute(out)
    if is_export(run):
        raise UserError(f"{run.path} is already an export. Copy it as it is.")
    require_empty(folder)
    classifier, record = restore(path), _shareable(run)
    details = json.dumps(record, indent=2, ensure_ascii=False)
    fence = "`" * max(
        3, *(len(ticks) + 1 for ticks in re.findall("`*", details))
    )  # labels stay text
    with replacing(folder) as scratch:
        scratch.mkdir()
        write_tensors(
            flatten_dict(jax.device_get(classifier.variables), sep="/"), scratch / EXPORT_WEIGHTS
        )
        calibration = {"temperature": classifier.temperature, "thresholds": classifier.thresholds}
        write_json(
            scratch / EXPORT_RECORD, {"format_version": FORMAT_VERSION, **record, **calibration}
        )
        write_text(scratch / "README.md", _CARD.format(fence=fence, details=details))
    return folder
