"""Recall, false pairs and time of the near-duplicate matcher.

A SOURCE is a folder of images, or a manifest with the columns path and patient.
"""

import argparse
import csv
import io
import resource
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage

from cxr_jax.data.duplicates.matching import Pairs, near_duplicates
from cxr_jax.data.groups import connected_groups
from cxr_jax.data.sources.phantom import CLASSES, make_phantom

type Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def thumbnail(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize((48, 48), Image.Resampling.BILINEAR, reducing_gap=2))


def opened(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("L")


def listed(sources: Sequence[Path]) -> dict[Path, str]:
    """The patient of each image. In a folder, images of one name have one patient."""
    patients: dict[Path, str] = {}
    for source in sources:
        if source.is_dir():
            patients |= {path: path.stem for path in sorted(source.iterdir())}
            continue
        with source.open(newline="") as file:
            patients |= {
                source.parent / row["path"]: row["patient"] for row in csv.DictReader(file)
            }
    return patients


def recompressed(image: Image.Image, quality: int) -> Image.Image:
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=quality)
    return Image.open(saved)


def cropped(most: float) -> Change:
    def change(image: Image.Image, random: np.random.Generator) -> Image.Image:
        left, top, right, bottom = random.uniform(0, most, 4)
        width, height = image.size
        box = (left * width, top * height, (1 - right) * width, (1 - bottom) * height)
        return image.resize(image.size, box=box)

    return change


def reoriented(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.transpose(Image.Transpose(int(random.integers(len(Image.Transpose)))))


def turned(least: float, most: float, fill: str) -> Change:
    def change(image: Image.Image, random: np.random.Generator) -> Image.Image:
        degrees = random.choice([-1, 1]) * random.uniform(least, most)
        pixels = ndimage.rotate(np.asarray(image), degrees, reshape=False, order=1, mode=fill)
        return Image.fromarray(pixels)

    return change


def shifted(most: float) -> Change:
    def change(image: Image.Image, random: np.random.Generator) -> Image.Image:
        right, down = random.uniform(-most, most, 2) * image.size
        return image.rotate(0, translate=(round(right), round(down)))

    return change


def zoomed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Cuts up to a tenth from all four sides alike, or adds as much in black."""
    left, top = np.rint(random.uniform(-0.1, 0.1) * np.array(image.size))
    return image.crop((left, top, image.width - left, image.height - top))


def retoned(image: Image.Image, random: np.random.Generator) -> Image.Image:
    gamma = random.uniform(0.7, 1.4)
    image = image.point(lambda level: round(255 * (level / 255) ** gamma))
    image = ImageEnhance.Contrast(image).enhance(random.uniform(0.7, 1.3))
    return ImageEnhance.Brightness(image).enhance(random.uniform(0.8, 1.2))


def oblong(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return image.resize((round(1.4 * image.height), image.height))


KINDS: dict[str, list[Change]] = {
    "resized and recompressed only": [],
    "cropped by up to 3% a side": [cropped(0.03)],
    "cropped by up to 6% a side": [cropped(0.06)],
    "cropped by up to 10% a side": [cropped(0.1)],
    "mirrored, flipped or quarter-turned": [reoriented],
    "turned by up to 15°, black corners": [turned(0, 15, "constant")],
    "turned by 15 to 20°, filled corners": [turned(15, 20, "nearest")],
    "made 1.4 times as wide, turned by up to 15°": [oblong, turned(0, 15, "constant")],
    "shifted by up to 10%": [shifted(0.1)],
    "zoomed in or out by up to 10% a side": [zoomed],
    "gamma, contrast and brightness changed": [retoned],
    "combined": [retoned, turned(0, 15, "constant"), shifted(0.05), cropped(0.06), reoriented],
}


def copy_of(image: Image.Image, changes: list[Change], random: np.random.Generator) -> np.ndarray:
    """The thumbnail of a changed picture. Every copy is also resized and recompressed."""
    for change in changes:
        image = change(image, random)
    scale = random.uniform(0.6, 1.4)
    image = image.resize((round(scale * image.width), round(scale * image.height)))
    return thumbnail(recompressed(image, int(random.integers(40, 90))))


def matched(thumbnails: Sequence[np.ndarray]) -> tuple[Pairs, np.ndarray]:
    """The pairs and the groups. Prints what they cost."""
    stack = np.array(thumbnails)
    start = time.process_time()
    pairs = near_duplicates(stack)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    print(f"{len(stack)} images: {len(pairs)} pairs, {seconds:.1f} s of CPU, peak {peak:.2f} GB")
    return pairs, connected_groups(len(stack), pairs)


def print_recall(found: np.ndarray) -> None:
    for kind, hits in zip(KINDS, found.reshape(len(KINDS), -1), strict=True):
        print(f"  {kind}: {hits.sum()} of {len(hits)}")


def planted(images: dict[Path, str], random: np.random.Generator) -> None:
    """Plants 100 single copies of each kind, and lists the pairs that join two patients."""
    paths = list(images)
    originals = random.choice(len(paths), (len(KINDS), 100), replace=False)
    thumbnails = [thumbnail(opened(path)) for path in paths]
    for changes, rows in zip(KINDS.values(), originals, strict=True):
        thumbnails += [copy_of(opened(paths[row]), changes, random) for row in rows]
    pairs, groups = matched(thumbnails)
    print_recall(groups[originals.ravel()] == groups[len(paths) :])

    paths += [paths[row] for row in originals.ravel()]
    for (first, second), similarity in pairs.items():
        if images[paths[first]] != images[paths[second]]:
            print(f"  Two patients at {similarity:.3f}: {paths[first]} {paths[second]}")


def crowded(images: dict[Path, str], random: np.random.Generator) -> None:
    """Sets of nothing but copies, of all kinds. Each film is another patient's."""
    paths = list({patient: path for path, patient in images.items()}.values())
    kinds = list(KINDS.values())
    for films, copies in ((100, 6), (12, 50), (2, 500)):
        thumbnails = []
        for row in random.choice(len(paths), films, replace=False):
            image = opened(paths[row])
            thumbnails += [copy_of(image, kinds[n % len(kinds)], random) for n in range(copies)]
        _, groups = matched(thumbnails)
        by_film = [set(members) for members in groups.reshape(films, copies)]
        whole = sum(len(found) == 1 for found in by_film)
        joins = sum(map(len, by_film)) - len(set(groups))
        print(
            f"  {copies} copies each: {whole} of {films} films in one group, {joins} joins of films"
        )


def namesakes(images: dict[Path, str], random: np.random.Generator) -> None:
    """Files of one name in two folders are near duplicates that other people made."""
    _, groups = matched([thumbnail(opened(path)) for path in images])
    by_name: dict[str, list[int]] = {}
    for path, group in zip(images, groups, strict=True):
        by_name.setdefault(path.stem, []).append(group)
    found = [len(set(members)) == 1 for members in by_name.values() if len(members) > 1]
    print(f"  {sum(found)} of {len(found)} namesakes joined")


def scaling(images: dict[Path, str], random: np.random.Generator) -> None:
    """Blends of three films stand in for large sets. 200 of them have a cropped, turned copy."""
    films = np.array([thumbnail(opened(path)) for path in images])
    for count in (5_000, 50_000):
        triples = random.integers(len(films), size=(count - 200, 3))
        blends = [films[triple].mean(0).astype(np.uint8) for triple in triples]
        changes = [cropped(0.06), turned(0, 15, "constant")]
        enlarged = [Image.fromarray(blend).resize((240, 240)) for blend in blends[:200]]
        copies = [copy_of(image, changes, random) for image in enlarged]
        _, groups = matched(blends + copies)
        print(f"  {np.sum(groups[:200] == groups[-200:])} of 200 copies found")


def phantoms(images: dict[Path, str], random: np.random.Generator) -> None:
    """Plants 20 single copies of each kind among 1,000 phantoms. Takes no source."""
    drawn = [make_phantom(CLASSES[n // 2 % 3], 1, n // 2, n % 2).image for n in range(1000)]
    thumbnails = [thumbnail(Image.fromarray(pixels)) for pixels in drawn]
    kinds = [changes for changes in KINDS.values() for _ in range(20)]
    for row, changes in enumerate(kinds):
        thumbnails.append(copy_of(Image.fromarray(drawn[row]), changes, random))
    pairs, groups = matched(thumbnails)
    print_recall(groups[: len(kinds)] == groups[len(drawn) :])
    print(f"  {sum(second - first != len(drawn) for first, second in pairs)} false pairs")


def main() -> None:
    trials = {trial.__name__: trial for trial in (planted, crowded, namesakes, scaling, phantoms)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("sources", metavar="SOURCE", nargs="*", type=Path)
    arguments = parser.parse_args()
    if not arguments.sources and arguments.trial != "phantoms":
        parser.error(f"{arguments.trial} needs a SOURCE")
    trials[arguments.trial](listed(arguments.sources), np.random.default_rng(1))


if __name__ == "__main__":
    main()
