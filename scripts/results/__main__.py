"""Trains the splits that docs/results/ lacks, stores their figures, and rewrites docs/results.md."""

import argparse
import fnmatch
import itertools
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from cxr_jax.files import write_json, write_text
from cxr_jax.runs.folder import RunFolder
from scripts.results.page import FILES, PAGE, rendered, stored
from scripts.results.rows import ROWS


def figures(run: RunFolder, seconds: float | None) -> dict[str, Any]:
    metrics, record = run.results(), run.record()
    return {
        "n": metrics["n"],
        "accuracy": metrics["accuracy"],
        "interval": metrics["intervals"]["accuracy"],
        "unseen_n": metrics["unseen_patients"]["n"],
        "unseen_accuracy": metrics["unseen_patients"]["accuracy"],
        "border_accuracy": metrics["probes"]["border"]["accuracy"],
        "seconds": seconds,
        "fastest_epoch_seconds": min(row["seconds"] for row in run.history()),
        "data_fingerprint": record["data"]["fingerprint"],
        "devices": record["devices"],
        "jax": record["versions"]["jax"],
    }


def measure(name: str, index: int, workdir: Path) -> None:
    run, arguments = RunFolder(workdir / name / f"split{index}"), ROWS[name].arguments()
    place = [f"--config.split.index={index}", f"--workdir={run.path}"]
    fresh, start = not run.path.exists(), time.perf_counter()
    if subprocess.run([sys.executable, "-m", "cxr_jax", *arguments, *place]).returncode:
        return  # it has said why, and its row stays as it was
    seconds = round(time.perf_counter() - start, 1) if fresh else None
    splits = dict(sorted({**stored(name)["splits"], str(index): figures(run, seconds)}.items()))
    write_json(
        FILES / f"{name}.json", {"command": shlex.join(["cxr-jax", *arguments]), "splits": splits}
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.results", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"or patterns: {', '.join(ROWS)}")
    parser.add_argument("--splits", type=int, default=5, help="at most this many of each row")
    parser.add_argument("--workdir", type=Path, default=Path("runs/results"))
    arguments = parser.parse_args()
    if unknown := [pattern for pattern in arguments.rows if not fnmatch.filter(ROWS, pattern)]:
        parser.error(f"no row matches {', '.join(unknown)}")
    for name in itertools.chain(*(fnmatch.filter(ROWS, pattern) for pattern in arguments.rows)):
        for index in range(min(ROWS[name].splits, arguments.splits)):
            if str(index) not in stored(name)["splits"]:
                measure(name, index, arguments.workdir)
    write_text(PAGE, rendered())


if __name__ == "__main__":
    main()
