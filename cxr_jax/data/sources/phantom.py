"""Synthetic chest-like images with lesions at known places, for the demo and the tests."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cxr_jax.files import write_csv

CLASSES = ("clear", "diffuse", "focal")
SOURCE = "synthetic phantom"
VERSION = 1  # part of the cache key


class Phantom(NamedTuple):
    image: np.ndarray  # uint8
    lungs: np.ndarray  # bool
    lesion: np.ndarray  # bool


def make_phantom(
    label: str, seed: int, patient: int, visit: int = 0, shape: tuple[int, int] = (128, 128)
) -> Phantom:
    """The anatomy depends on the patient alone, so nothing but the lesion gives the class away."""
    anatomy = np.random.default_rng([seed, patient])
    exposure = np.random.default_rng([seed, patient, visit + 1])
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    scale, offset = anatomy.uniform(0.92, 1.08, 2), exposure.uniform(-0.06, 0.06, 2)
    y, x = y * scale[0] + offset[0], x * scale[1] + offset[1]

    def ellipse(cx: float, cy: float, rx: float, ry: float, softness: float = 0.08) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh((1 - np.hypot((x - cx) / rx, (y - cy) / ry)) / softness)

    body = ellipse(0, 0.15, 0.9, 1.15)
    heart = ellipse(0.1, 0.3, anatomy.uniform(0.2, 0.28), 0.3)
    lungs = (ellipse(-0.4, -0.05, 0.29, 0.65) + ellipse(0.4, -0.05, 0.29, 0.65)) * (1 - heart)
    ribs = np.sin(anatomy.uniform(22, 28) * (y - 0.35 * x**2) + anatomy.uniform(0, 6))
    image = (
        0.05
        + body * (0.55 + 0.2 * np.exp(-((x / 0.08) ** 2)))
        + lungs * (0.04 * ribs - 0.4)
        + 0.1 * heart
    )

    lesion = np.zeros(shape)
    if label == "focal":
        radius = exposure.uniform(0.13, 0.18)
        centre = (
            exposure.choice([-1, 1]) * exposure.uniform(0.36, 0.46),
            exposure.uniform(-0.4, 0.3),
        )
        lesion = ellipse(*centre, radius, radius, 0.2)
        image += exposure.uniform(0.45, 0.6) * lesion
    elif label == "diffuse":
        lesion = lungs * (0.5 + 0.5 * np.tanh((y - exposure.uniform(-0.25, 0.05)) / 0.12))
        image += exposure.uniform(0.2, 0.3) * lesion * (1 + 0.4 * np.sin(31 * x) * np.sin(29 * y))
    image = image * exposure.uniform(0.9, 1.1) + exposure.normal(0, 0.015, shape)
    return Phantom(np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8), lungs > 0.5, lesion > 0.5)


def write_phantoms(
    folder: Path, count: int = 480, seed: int = 0, shape: tuple[int, int] = (128, 128)
) -> Path:
    """Writes images/<class>/, masks/ and manifest.csv, which it returns. A patient has two images."""
    rows = []
    for number in range(count):
        patient, visit = divmod(number, 2)
        label = CLASSES[patient % len(CLASSES)]
        name = f"phantom_{number:05}.png"
        paths = [f"images/{label}/{name}", f"masks/lung/{name}", f"masks/lesion/{name}"]
        for path, pixels in zip(
            paths, make_phantom(label, seed, patient, visit, shape), strict=True
        ):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / path, compress_level=1)
        rows.append(
            [
                paths[0],
                label,
                f"phantom-{patient}",
                SOURCE,
                paths[1],
                "" if label == "clear" else paths[2],
            ]
        )
    write_csv(
        folder / "manifest.csv",
        ["path", "label", "patient", "source", "lung_mask", "lesion_mask"],
        rows,
    )
    return folder / "manifest.csv"
