"""Races cxr-jax against its peers. Run it from the checkout, on an otherwise idle machine."""

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import jax

from cxr_jax.data.sources.phantom import write_phantoms
from cxr_jax.files import read_csv, write_csv
from cxr_jax.parallel import usable_cores
from scripts.benchmarks.contenders import installed, version
from scripts.benchmarks.tables import PAPER_SIZES, Tables
from scripts.benchmarks.worker import PYRAMID_SIZES

TABLES = ("recipes", "finetuning", "commands", "papers", "dicom", "large_sets", "cache", "models")
MODELS = (
    *PAPER_SIZES,
    "attn_vgg19",
    "vgg16",
    "ncovnet",
    "resnet18",
    "resnet50",
    "densenet121",
    "densenet201",
    "inception_v3",
    "inception_resnet_v2",
    "googlenet",
    "squeezenet",
    "mobilenet",
    "efficientnet_b0",
    "luz",
    "xception",
    *PYRAMID_SIZES,
)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        help="the interpreter with the peers; absent ones are left out",
    )
    parser.add_argument(
        "--source", type=Path, help="a manifest of `normal` and one disease; default: phantoms"
    )
    parser.add_argument("--scale", type=int, default=1, help="times the images; 32 suits a GPU")
    return parser.parse_args()


def _phantoms(folder: Path) -> Path:
    manifest = write_phantoms(folder, 600, shape=(512, 512))
    rows = [(row["path"], row["label"]) for row in read_csv(manifest) if row["label"] != "diffuse"]
    write_csv(manifest, ["path", "label"], rows)
    return manifest


def _machine() -> str:
    if jax.default_backend() != "cpu":
        return jax.local_devices()[0].device_kind
    facts = Path("/proc/cpuinfo")
    name = facts.exists() and re.search(r"model name\s*: (.+)", facts.read_text())
    return f"{usable_cores()} cores of {name[1] if name else platform.processor()}"


def main() -> None:
    arguments = _arguments()
    # Contenders wait on the GPU together, and each uses only one.
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_CPP_MIN_LOG_LEVEL="2")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    python = arguments.peer_python
    versions = [f"{library} {version(python, library)}" for library in installed(python)]
    print(f"{_machine()}; {', '.join([f'JAX {jax.__version__}', *versions])}.")
    print(f"Medians of {arguments.rounds} rounds ± half their range.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = arguments.source or _phantoms(folder / "phantoms")
        tables = Tables(folder, source, python, arguments.rounds, arguments.scale, arguments.models)
        for name in arguments.tables:
            getattr(tables, name)()


if __name__ == "__main__":
    main()
