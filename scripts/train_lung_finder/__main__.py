"""Trains the lung finder: python -m scripts.train_lung_finder

It reads regions_covid.csv under $CXR_JAX_DATA, whose lung masks are by V7 Labs (CC BY 4.0), and
the films of kermany.csv and nih.csv there. docs/lungs.md lists the folders of other pictures.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from flax.traverse_util import flatten_dict
from safetensors.numpy import save_file

from cxr_jax import tune_process
from cxr_jax.preprocess.frontal import Kind
from cxr_jax.preprocess.lung_net import WEIGHTS
from scripts.train_lung_finder import pictures
from scripts.train_lung_finder.batches import Collection
from scripts.train_lung_finder.drawings import make_drawings
from scripts.train_lung_finder.fitting import Tree, fit

CREDIT = (
    "Trained on lung masks by V7 Labs (CC BY 4.0) of the images of Cohen, Morrison and Dao 2020."
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("--laterals", "--other-scans", "--photographs"):
        parser.add_argument(name, type=Path, nargs="+", default=[], metavar="FOLDER")
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    if not os.environ.get("CXR_JAX_DATA"):
        parser.error(f"set CXR_JAX_DATA to the folder that holds {pictures.MASKED_MANIFEST}")
    for folder in arguments.laterals + arguments.other_scans + arguments.photographs:
        if not pictures.list_files(folder):
            parser.error(f"{folder} is not a folder of pictures")
    return arguments


def collect(data: Path, arguments: argparse.Namespace) -> Collection:
    """Loads or makes everything to learn from."""
    rng = np.random.default_rng(arguments.seed)
    films = pictures.load_films(data / pictures.MASKED_MANIFEST)
    photographs = pictures.load_folders(arguments.photographs)
    return Collection(
        masked=[film for film in films if film.lungs is not None],
        phantoms=pictures.make_phantoms(300, rng),
        unmasked=[pictures.load_films(data / name) for name in pictures.UNMASKED_MANIFESTS],
        others={
            Kind.LATERAL: pictures.load_folders(arguments.laterals),
            Kind.OTHER_SCAN: pictures.load_folders(arguments.other_scans),
            Kind.PHOTOGRAPH: [*photographs, make_drawings(1000, rng)],
        },
    )


def save(variables: Tree, path: Path) -> None:
    """Stores the variables as float16, with the masks' credit."""
    flat = flatten_dict(variables, sep="/")
    halved = {name: np.asarray(array, np.float16) for name, array in flat.items()}
    save_file(halved, path, metadata={"credit": CREDIT})


def main() -> None:
    arguments = parse_arguments()
    tune_process()
    collection = collect(Path(os.environ["CXR_JAX_DATA"]), arguments)
    for variables in fit(collection, arguments.steps, arguments.seed):
        save(variables, arguments.out)
    print(arguments.out)


if __name__ == "__main__":
    main()
