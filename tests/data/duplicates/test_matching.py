import io

import numpy as np
import pytest
from PIL import Image

from cxr_jax.data.duplicates.matching import near_duplicates
from cxr_jax.data.groups import connected_groups
from cxr_jax.data.sources.phantom import CLASSES, make_phantom


def film(number, side=128):
    """Two films in a row are visits of one patient, and so look most alike."""
    patient, visit = divmod(number, 2)
    return Image.fromarray(
        make_phantom(CLASSES[patient % 3], 0, patient, visit, (side, side)).image
    )


def thumbnails(images):
    return np.array([image.resize((48, 48), Image.Resampling.BILINEAR) for image in images])


def resaved(image, side=160, quality=85):
    saved = io.BytesIO()
    image.resize((side, side)).save(saved, "JPEG", quality=quality)
    return Image.open(saved)


def turned(image, degrees):
    return image.rotate(degrees, Image.Resampling.BILINEAR)


def mirrored(image):
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def augmented(image, random):
    if random.random() < 0.5:
        image = mirrored(image)
    image = turned(image, random.uniform(-15, 15))
    return resaved(image, int(random.integers(120, 200)), int(random.integers(75, 95)))


def groups(images):
    """Each image's group, named by its first row."""
    numbers = connected_groups(len(images), near_duplicates(thumbnails(images))).tolist()
    return [numbers.index(number) for number in numbers]


CHANGES = {
    "resized": lambda image: image,
    "darker": lambda image: image.point(lambda level: 255 * (level / 255) ** 1.4),
    "paler": lambda image: image.point(lambda level: 60 + 0.7 * level),
    "cropped": lambda image: image.crop((5, 2, 126, 122)),
    "shifted": lambda image: image.rotate(0, translate=(6, -4)),
    "mirrored": mirrored,
    "upside down": lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "on its side": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "turned": lambda image: turned(image, 7),
    "mirrored and turned": lambda image: turned(mirrored(image), -15),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_is_paired_with_its_original_alone(change):
    films = [film(number) for number in range(12)]
    copies = [resaved(CHANGES[change](image)) for image in films[:6]]
    pairs = near_duplicates(thumbnails(films + copies))
    assert set(pairs) == {(row, 12 + row) for row in range(6)}
    assert all(0.94 <= similarity <= 1 for similarity in pairs.values())


@pytest.mark.parametrize(("films", "copies"), [(1, 2), (12, 6), (3, 50), (1, 300)])
def test_copies_form_one_group_however_many_there_are(films, copies):
    random = np.random.default_rng(0)
    originals = [film(number) for number in range(films)]
    images = [augmented(image, random) for image in originals for _ in range(copies)]
    assert groups(images) == [row - row % copies for row in range(len(images))]


def test_clusters_of_close_copies_are_joined_to_each_other():
    variants = [turned(film(0), degrees) for degrees in (-11, -3, 5, 13)]
    images = [resaved(image, side) for image in variants for side in range(140, 160)]
    assert groups(images) == [0] * 80


def test_many_copies_of_one_film_change_nothing_for_the_others():
    others = [film(number) for number in range(1, 21)]
    crowd = [resaved(film(0), side) for side in range(120, 220)]
    images = [*others, resaved(turned(others[0], 9)), *crowd]
    assert groups(images) == [*range(20), 0, *[21] * 100]


@pytest.mark.parametrize("side", [48, 128])
def test_distinct_phantoms_are_not_joined(side):
    assert near_duplicates(thumbnails([film(number, side) for number in range(150)])) == {}


def test_identical_pictures_have_similarity_one():
    pairs = near_duplicates(thumbnails([film(0), film(1), film(0)]))
    assert pairs == {(0, 2): pytest.approx(1, abs=1e-3)}


@pytest.mark.filterwarnings("error")
def test_blank_pictures_match_nothing():
    blanks = [Image.new("L", (64, 64), level) for level in range(0, 256, 3)]
    assert near_duplicates(thumbnails(blanks)) == {}
    assert set(near_duplicates(thumbnails([film(0), resaved(film(0)), *blanks]))) == {(0, 1)}


@pytest.mark.parametrize("count", [0, 1])
def test_too_few_pictures_give_no_pairs(count):
    assert near_duplicates(np.zeros((count, 48, 48), np.uint8)) == {}
