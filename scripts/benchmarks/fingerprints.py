"""Which copies an export's fingerprints know, and whether they take any other film for a copy."""

import argparse
import io
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from cxr_jax.data.decode import grey_pixels
from cxr_jax.data.loading import open_source
from cxr_jax.data.store import THUMBNAIL_SHAPE
from cxr_jax.inference.fingerprints import Fingerprints
from cxr_jax.preprocess.resizing import resize

_COPIES = 200

type Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def _saved(image: Image.Image, scale: float, quality: int) -> Image.Image:
    stream = io.BytesIO()
    size = round(image.width * scale), round(image.height * scale)
    image.resize(size).save(stream, "JPEG", quality=quality)
    return Image.open(stream)


def _cropped(image: Image.Image, share: float) -> Image.Image:
    left, top = round(share * image.width), round(share * image.height)
    return image.crop((left, top, image.width - left, image.height - top))


_CHANGES: dict[str, Change] = {
    "JPEG of quality 90": lambda image, _: _saved(image, 1, 90),
    "Resized by 0.6 to 1.4, JPEG of quality 40 to 90": lambda image, rng: _saved(
        image, rng.uniform(0.6, 1.4), int(rng.integers(40, 91))
    ),
    "Cropped by 3% a side": lambda image, _: _cropped(image, 0.03),
}


def _known(seen: Fingerprints, films: Sequence[Image.Image]) -> int:
    thumbnails = np.array([resize(np.asarray(film), THUMBNAIL_SHAPE) for film in films])
    return int(seen.match(["changed"] * len(films), thumbnails).sum())


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m scripts.benchmarks.fingerprints", description=__doc__
    )
    parser.add_argument("source")
    data = open_source(parser.parse_args().source, None)
    rng = np.random.default_rng(0)
    order = rng.permutation(len(data)).tolist()
    learnt, others = data.select(order[::2]), data.select(order[1::2])
    seen = Fingerprints.of(learnt.pictures, learnt.thumbnails)
    films = [Image.fromarray(grey_pixels(example.path)) for example in learnt.examples[:_COPIES]]
    for title, change in _CHANGES.items():
        print(f"{title}: {_known(seen, [change(film, rng) for film in films])} of {len(films)}")
    mistaken = seen.match(others.pictures, others.thumbnails).sum()
    print(f"Other films that match one of {len(learnt)}: {mistaken} of {len(others)}")


if __name__ == "__main__":
    main()
