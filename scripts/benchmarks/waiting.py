"""Times each command of a study with `quick`, as whole processes and in a user's order.

The cache starts empty. Commands that cache their work run twice.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cxr_jax.data.sources import list_source
from cxr_jax.files import write_csv
from cxr_jax.papers.formats import Table

# OUT is a new folder each time, and RUN is that of the first training.
_COMMANDS = {
    "train": "train SET --config quick --config.train.precision=PRECISION --workdir OUT",
    "audit": "audit SET --out OUT",
    "evaluate": "evaluate RUN --data SET --out OUT",
    "calibrate": "calibrate RUN --data SET --out OUT",
    "predict": "predict RUN SET --anyway",
    "segment": "segment SET --anyway --out OUT",
    "prepare": "prepare SET --config quick --out OUT.cxr",
    "export": "export RUN --out OUT",
    "crossvalidate": "crossvalidate SET --config quick --config.train.precision=PRECISION --workdir OUT",
}
_UNCACHED = ("predict", "segment", "export")


def _write_sample(source: str, count: int, manifest: Path) -> None:
    examples = random.Random(0).sample(list_source(source).examples, count)
    rows = [(example.path, example.label, example.patient) for example in examples]
    write_csv(manifest, ["path", "label", "patient"], rows)


def _seconds(name: str, attempt: int, folder: Path, precision: str) -> str:
    out = f"{name}{attempt}"
    words = _COMMANDS[name].replace("SET", "set.csv").replace("RUN", "train0")
    words = words.replace("OUT", out).replace("PRECISION", precision)
    environment = {**os.environ, "CXR_JAX_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    command = [sys.executable, "-m", "cxr_jax", *words.split()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return f"{time.perf_counter() - start:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m scripts.benchmarks.waiting", description=__doc__
    )
    parser.add_argument("source")
    parser.add_argument("count", type=int, help="how many of its images to draw")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--without", nargs="*", choices=_COMMANDS, default=[])
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_sample(arguments.source, arguments.count, folder / "set.csv")
        for name in _COMMANDS:
            if name in arguments.without:
                continue
            first = _seconds(name, 0, folder, arguments.precision)
            again = "–" if name in _UNCACHED else _seconds(name, 1, folder, arguments.precision)
            rows.append([name, first, again])
            print(*rows[-1], file=sys.stderr, flush=True)
    print(Table(["Command", "First, s", "Again, s"], rows).markdown())


if __name__ == "__main__":
    main()
