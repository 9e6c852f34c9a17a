"""The ledger of a model's outside evaluations, which its card lists whether good or bad.

Each evaluation is one file in the model's folder, so processes need no lock. Where that folder
cannot be written, the file goes to the cache's folder, and is found there.
"""

import datetime
import logging
from collections.abc import Sequence
from pathlib import Path

from cxr_jax import cache
from cxr_jax.data.examples import Example
from cxr_jax.errors import UserError
from cxr_jax.files import Json, cache_root, read_json, sealed, unsealed, write_json
from cxr_jax.inference.description import shareable_results
from cxr_jax.inference.population import population_of

log = logging.getLogger(__name__)

_FOLDER = "evaluations"


def _places(folder: Path, description: Json) -> tuple[Path, Path]:
    elsewhere = cache.make_key(str(folder), description["data"], description["model"])
    return folder / _FOLDER, cache_root() / _FOLDER / elsewhere


def evaluations_of(folder: Path, description: Json) -> list[Json]:
    """Those that an export was made with, and those of the run or export in `folder`, oldest first."""
    entries = {entry["key"]: entry for entry in description.get("evaluations", ())}
    for place in _places(folder, description):
        for path in place.glob("*.evaluation.json"):
            entry = unsealed(read_json(path), path)
            entries[entry["key"]] = entry
    return sorted(entries.values(), key=lambda entry: (entry["time"], entry["key"]))


def _entry(description: Json, metrics: Json, examples: Sequence[Example], name: str) -> Json:
    results = shareable_results(metrics)
    results.pop("unseen_patients", None)
    state = description.get("state", "")
    return {
        # The same model, decision and images give the same key, so a repeat is listed once.
        "key": cache.make_key(
            state, metrics["decision"]["cutoffs"], results["data"]["fingerprint"]
        ),
        "name": name,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "state": state,
        "population": population_of(examples),
        "results": results,
    }


def record_evaluation(
    folder: Path, description: Json, metrics: Json, examples: Sequence[Example], name: str = ""
) -> None:
    """Adds an evaluation of the run or export in `folder`. It never fails the evaluation."""
    entry = _entry(description, metrics, examples, name)
    own, elsewhere = _places(folder, description)
    for place in (own, elsewhere):
        path = place / f"{entry['key']}.evaluation.json"
        try:
            if path.is_file():
                earlier = unsealed(read_json(path), path)
                entry |= {"name": name or earlier["name"], "time": earlier["time"]}
        except (OSError, UserError):
            pass  # writing it again mends it
        try:
            write_json(path, sealed(entry))
        except OSError as error:
            log.warning("Cannot note this evaluation in %s (%s).", place, error.strerror)
            continue
        if place == elsewhere:
            log.warning("It is noted in %s, for a model card that is made on this machine.", place)
        return
