from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from cxr_jax.data.sources.phantom import CLASSES, make_phantom, write_phantoms
from cxr_jax.preprocess.frontal import BLANK, CAUSES, NO_LUNGS, Kind, name_problem
from cxr_jax.preprocess.lung_input import SIDE
from cxr_jax.preprocess.lung_net import WEIGHTS
from cxr_jax.preprocess.lungs import Lungs, find_lungs, keep_two_lungs, shrink
from scripts.score_lung_finder import held_out_rows, overlap, score_lung_finder
from scripts.train_lung_finder.batches import OUTLINED, Collection, draw_batch
from scripts.train_lung_finder.heart import remove_heart
from scripts.train_lung_finder.pictures import (
    STORED_SIDE,
    Picture,
    make_phantoms,
    read_pixels,
)

PHANTOM = make_phantom("clear", seed=0, patient=0, shape=(160, 128))
SPOILERS = [
    (np.invert, Kind.NEGATIVE),
    (lambda pixels: np.rot90(pixels, 1), Kind.SIDEWAYS),
    (lambda pixels: np.rot90(pixels, 3), Kind.SIDEWAYS),
    (lambda pixels: np.rot90(pixels, 2), Kind.UPSIDE_DOWN),
]


def two_blocks():
    mask = np.zeros((SIDE, SIDE), np.float32)
    mask[20:100, 14:60] = mask[20:100, 68:114] = 1
    return mask


@pytest.mark.parametrize("shape", [(48, 48), (64, 64), (64, 200), (300, 90), (512, 512)])
@pytest.mark.parametrize("label", CLASSES)
def test_finds_the_lungs_of_phantoms(label, shape):
    phantom = make_phantom(label, seed=1, patient=shape[0], shape=shape)
    lungs = find_lungs(phantom.image)
    dice, coverage = overlap(lungs.mask(shape), phantom.lungs)
    assert lungs.problem == ""
    assert lungs.confidence > 0.9
    assert dice > 0.88
    assert coverage > 0.95


def test_lesions_stay_inside_the_mask():
    covered = []
    for patient in range(20):
        phantom = make_phantom("focal", seed=2, patient=patient)
        found = find_lungs(phantom.image).mask(phantom.image.shape)
        covered.append(found[phantom.lesion].mean())
    assert min(covered) > 0.8
    assert np.mean(covered) > 0.97


@pytest.mark.parametrize("level", [0, 255])
def test_wide_margins_are_left_out(level):
    margins = ((20, 90), (70, 30))
    padded = np.pad(PHANTOM.image, margins, constant_values=level)
    lungs = find_lungs(padded)
    dice, coverage = overlap(lungs.mask(padded.shape), np.pad(PHANTOM.lungs, margins))
    assert lungs.problem == ""
    assert dice > 0.85
    assert coverage > 0.95


def test_a_large_film_has_the_same_lungs():
    large = np.asarray(Image.fromarray(PHANTOM.image).resize((2400, 3000)))
    shape = PHANTOM.image.shape
    dice, _ = overlap(find_lungs(large).mask(shape), find_lungs(PHANTOM.image).mask(shape))
    assert dice > 0.98


def test_a_mirror_image_has_the_mirrored_lungs():
    mirrored = find_lungs(PHANTOM.image[:, ::-1])
    assert mirrored.problem == ""
    expected = find_lungs(PHANTOM.image).soft_mask[:, ::-1]
    np.testing.assert_allclose(mirrored.soft_mask, expected, atol=0.02)


def test_threads_get_the_same_answers():
    images = [make_phantom("diffuse", 3, patient).image for patient in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(find_lungs, images))
    for image, lungs in zip(images, together, strict=True):
        alone = find_lungs(image)
        np.testing.assert_array_equal(lungs.soft_mask, alone.soft_mask)
        assert lungs.confidence == alone.confidence


@pytest.mark.parametrize(("spoil", "kind"), SPOILERS)
def test_negatives_and_turns_are_refused_with_their_cause(spoil, kind):
    lungs = find_lungs(spoil(PHANTOM.image))
    assert lungs.problem == CAUSES[kind]
    assert lungs.confidence < 0.5


def test_photographs_and_noise_are_refused():
    photographs = [np.asarray(Image.fromarray(p).convert("L")) for p in load_sample_images().images]
    noise = np.random.default_rng(0).integers(256, size=(200, 200), dtype=np.uint8)
    for pixels in [*photographs, noise]:
        assert find_lungs(pixels).problem == CAUSES[Kind.PHOTOGRAPH]


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (64, 64)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_picture_has_no_lungs(shape, level):
    lungs = find_lungs(np.full(shape, level, np.uint8))
    assert (lungs.problem, lungs.confidence) == (BLANK, 0)
    assert not lungs.mask(shape).any()


@pytest.mark.parametrize("shape", [(1, 2), (3, 3), (2, 5000)])
def test_a_sliver_is_refused(shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert find_lungs(pixels).problem


@pytest.mark.parametrize(
    "pixels", [np.zeros((8, 8)), np.zeros((8, 8, 3), np.uint8), np.zeros((0, 8), np.uint8)]
)
def test_other_arrays_are_an_error(pixels):
    with pytest.raises(ValueError, match="uint8 pixels"):
        find_lungs(pixels)


def test_the_mask_is_stretched_to_any_shape():
    soft_mask = np.zeros((SIDE, SIDE), np.float32)
    soft_mask[: SIDE // 2, : SIDE // 4] = 1
    mask = Lungs(soft_mask, 1.0, "").mask((40, 400))
    assert (mask.shape, mask.dtype) == ((40, 400), bool)
    assert mask[:19, :99].all()
    assert mask.sum() == pytest.approx(20 * 100, abs=2)


def test_specks_are_dropped_and_holes_filled():
    flawed = two_blocks()
    flawed[110:115, 5:10] = 1
    flawed[40:50, 30:40] = 0
    np.testing.assert_array_equal(keep_two_lungs(flawed), two_blocks())


def test_training_masks_are_cut_along_the_heart():
    rows, columns = np.mgrid[:SIDE, :SIDE]
    heart = (columns >= 60) & (columns < 68 + (rows - 50) * 0.45)
    pixels = np.where(heart, 200, 50).astype(np.uint8)
    drawn = two_blocks() > 0
    mask = remove_heart(pixels, drawn)
    assert not mask[85:100, 68:80].any()
    assert overlap(mask, drawn & ~heart) == pytest.approx((1, 1), abs=0.01)


def test_nothing_is_taken_from_lungs_that_are_both_white():
    white = np.full((SIDE, SIDE), 200, np.uint8)
    drawn = two_blocks() > 0
    np.testing.assert_array_equal(remove_heart(white, drawn), drawn)


def test_a_frontal_film_needs_some_lung():
    certain = np.eye(len(Kind))[Kind.FRONTAL]
    assert name_problem(certain, lung_share=0.03) == ""
    assert name_problem(certain, lung_share=0.0) == NO_LUNGS


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 2_000_000


def test_training_batches_are_seeded_and_their_masks_follow_the_pictures():
    phantoms = make_phantoms(3, np.random.default_rng(0))
    unmasked = [[Picture(phantom.pixels) for phantom in phantoms]]
    others = {Kind.LATERAL: [], Kind.OTHER_SCAN: [], Kind.PHOTOGRAPH: unmasked}
    collection = Collection(phantoms, phantoms, unmasked, others)
    batch, again = (draw_batch(collection, np.random.default_rng(5)) for _ in range(2))
    np.testing.assert_array_equal(batch.inputs, again.inputs)
    assert (batch.kinds[:OUTLINED] == Kind.FRONTAL).all()
    local_brightness = batch.inputs[:OUTLINED, ..., 1]
    assert local_brightness[batch.lungs > 127].mean() < -0.2


def test_overlap_gives_dice_and_coverage():
    found, true = np.array([[1, 1, 1, 1, 0, 0], [0, 1, 0, 0, 1, 0]], bool)
    assert overlap(found, true) == pytest.approx((1 / 3, 1 / 2))


def test_scores_count_refusals_by_class(tmp_path):
    manifest = write_phantoms(tmp_path, 6)
    manifest.write_text(manifest.read_text().replace("lung_mask", "true_lungs"))
    spoiled = next((tmp_path / "images" / "focal").iterdir())
    Image.fromarray(255 - read_pixels(spoiled)).save(spoiled)
    scores = score_lung_finder([manifest], [spoiled.parent], spoiled=1)
    means = {score.measure: score.mean for score in scores}
    assert means["refused"] == pytest.approx(1 / 6)
    assert (means["refused, focal"], means["refused, clear"]) == (0.5, 0)
    assert (means["accepted, negatives"], means["accepted"]) == (0, 0.5)
    assert means["coverage"] > 0.8


def test_covers_the_lungs_of_held_out_patients(real_data):
    overlaps = []
    for row in held_out_rows(real_data / "regions_covid.csv", 30):
        if row["lung_mask"]:
            film = read_pixels(real_data / row["path"])
            drawn = shrink(read_pixels(real_data / row["lung_mask"]), STORED_SIDE) > 127
            true = remove_heart(shrink(film, STORED_SIDE), drawn)
            overlaps.append(overlap(find_lungs(film).mask(true.shape), true))
    dice, coverage = np.mean(overlaps, axis=0)
    assert dice > 0.87
    assert coverage > 0.95


@pytest.mark.parametrize("name", ["kermany.csv", "nih.csv"])
def test_real_films_are_accepted_only_upright(real_data, name):
    films = [read_pixels(real_data / row["path"]) for row in held_out_rows(real_data / name, 100)]
    assert sum(bool(find_lungs(film).problem) for film in films) <= 1
    for spoil, kind in SPOILERS:
        problems = [find_lungs(spoil(film)).problem for film in films[::5]]
        assert all(problems)
        assert problems.count(CAUSES[kind]) >= 0.85 * len(problems)
