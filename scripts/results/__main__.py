"""Trains the splits that docs/results/ lacks, stores their figures, and rewrites docs/results.md."""

import argparse
import fnmatch
import itertools
import subprocess
import sys
import time
from pathlib import Path

from cxr_jax.files import write_text
from cxr_jax.runs.folder import RunFolder
from scripts.results.page import PAGE, rendered
from scripts.results.records import current_splits, store
from scripts.results.rows import ROWS


def measure(name: str, index: int, workdir: Path) -> None:
    run = RunFolder(workdir / name / f"split{index}")
    place = [f"--config.split.index={index}", f"--workdir={run.path}"]
    fresh, start = not run.path.exists(), time.perf_counter()
    command = [sys.executable, "-m", "cxr_jax", *ROWS[name].arguments(), *place]
    if subprocess.run(command).returncode:
        return  # it has said why, and its row stays as it was
    store(name, index, run, round(time.perf_counter() - start, 1) if fresh else None)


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
            if str(index) not in current_splits(name):
                measure(name, index, arguments.workdir)
    write_text(PAGE, rendered())


if __name__ == "__main__":
    main()
