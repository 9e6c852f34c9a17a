"""Scores the lung finder: python -m scripts.score_lung_finder MANIFEST... [--not-films FOLDER...]

For each manifest of frontal films it prints the share refused, overall and by class, the share
accepted once they are made negative or turned, and how well the masks of any `true_lungs` or
`lesion_mask` column are matched. For each folder of other pictures it prints the share accepted.
Refused films are named on stderr.
"""

import argparse
import collections
import dataclasses
import functools
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from cxr_jax.preprocess.lungs import find_lungs
from scripts.train_lung_finder.pictures import is_for_training, list_files, read_pixels, read_rows

MASK_COLUMN = "true_lungs"
LESION_COLUMN = "lesion_mask"

_SPOILERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "negatives": np.invert,
    "quarter turns left": functools.partial(np.rot90, k=1),
    "quarter turns right": functools.partial(np.rot90, k=3),
    "half turns": functools.partial(np.rot90, k=2),
}


@dataclasses.dataclass(frozen=True)
class Score:
    """One measure of one set, with its value for each picture: a fraction, or yes or no."""

    source: str
    measure: str
    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))


def overlap(found: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """The Dice of two bool masks, and the share of the true one that is covered."""
    shared = np.count_nonzero(found & true)
    true_area = np.count_nonzero(true)
    return 2 * shared / (np.count_nonzero(found) + true_area), shared / true_area


def held_out_rows(manifest: Path, count: int) -> list[dict[str, str]]:
    """At most `count` rows that were not trained on, from all over a manifest."""
    rows = [row for row in read_rows(manifest) if not is_for_training(manifest, row)]
    if not rows or count < 1:
        return []
    return rows[:: math.ceil(len(rows) / count)]


@functools.cache  # manifests share many films
def _is_refused(film: Path) -> bool:
    problem = find_lungs(read_pixels(film)).problem
    if problem:
        print(film, problem, file=sys.stderr)
    return bool(problem)


def _overlap_with(film: Path, mask: Path) -> tuple[float, float]:
    true = read_pixels(mask) > 127
    found = find_lungs(read_pixels(film)).mask(true.shape)
    return overlap(found, true)


def score_films(manifest: Path, spoiled: int = 100) -> list[Score]:
    """Scores a manifest of frontal films. Up to `spoiled` of them are also inverted and turned."""
    rows = read_rows(manifest)
    was_trained_on = any(is_for_training(manifest, row) for row in rows)
    values: dict[str, list[float]] = collections.defaultdict(list)
    for row in rows:
        film = manifest.parent / row["path"]
        is_refused = _is_refused(film)
        values["refused"].append(is_refused)
        if was_trained_on and not is_for_training(manifest, row):
            values["refused, patients not trained on"].append(is_refused)
        for label in filter(None, row.get("label", "").split("|")):
            values[f"refused, {label}"].append(is_refused)
        if row.get(MASK_COLUMN):
            dice, coverage = _overlap_with(film, manifest.parent / row[MASK_COLUMN])
            values["Dice"].append(dice)
            values["coverage"].append(coverage)
        if row.get(LESION_COLUMN):
            _, coverage = _overlap_with(film, manifest.parent / row[LESION_COLUMN])
            values["coverage of lesions"].append(coverage)

    for row in held_out_rows(manifest, spoiled):
        pixels = read_pixels(manifest.parent / row["path"])
        for name, spoil in _SPOILERS.items():
            values[f"accepted, {name}"].append(not find_lungs(spoil(pixels)).problem)
    return [Score(manifest.stem, measure, tuple(values[measure])) for measure in sorted(values)]


def score_not_films(folder: Path) -> Score:
    """Which are accepted in a folder of photographs, laterals or other body parts."""
    accepted = [not find_lungs(read_pixels(path)).problem for path in list_files(folder)]
    return Score(folder.name, "accepted", tuple(accepted))


def score_lung_finder(
    manifests: Sequence[Path], not_films: Sequence[Path] = (), spoiled: int = 100
) -> list[Score]:
    """Every score of every manifest and folder."""
    scores = [score for manifest in manifests for score in score_films(manifest, spoiled)]
    return scores + [score_not_films(folder) for folder in not_films]


def print_scores(scores: Sequence[Score]) -> None:
    print("| Set | Measure | Pictures | Mean |\n|---|---|---|---|")
    for score in scores:
        print(f"| {score.source} | {score.measure} | {len(score.values)} | {score.mean:.4f} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("manifests", type=Path, nargs="*", metavar="MANIFEST")
    parser.add_argument("--not-films", type=Path, nargs="+", default=[], metavar="FOLDER")
    parser.add_argument(
        "--spoiled", type=int, default=100, help="how many films of a manifest to invert and turn"
    )
    arguments = parser.parse_args()
    for manifest in arguments.manifests:
        if not manifest.is_file():
            parser.error(f"{manifest} is not a file")
    for folder in arguments.not_films:
        if not list_files(folder):
            parser.error(f"{folder} is not a folder of pictures")

    print_scores(score_lung_finder(arguments.manifests, arguments.not_films, arguments.spoiled))


if __name__ == "__main__":
    main()
