"""Data in memory, read as a manifest would be."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cxr_jax
from cxr_jax import UserError


@pytest.fixture
def images():
    return np.random.default_rng(0).integers(0, 256, (4, 20, 24), np.uint8)


@pytest.fixture
def frame(images, tmp_path):
    for number, pixels in enumerate(images):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    columns = {"File": [tmp_path / f"{number}.png" for number in range(4)], "Dx": [0, 1, None, 1]}
    return pd.DataFrame(columns, pd.Index([7, 7, 8, 9], name="Patient ID"))


def test_a_frame_keeps_its_index_and_columns(frame):
    data = cxr_jax.load_data(frame, columns={"label": "Dx"})
    pd.testing.assert_frame_equal(data.table, frame.drop(8))
    assert (data.classes, data.targets.tolist()) == (["0", "1"], [0, 1, 1])
    assert data.left_out["reason"].to_dict() == {8: "no label"}
    assert "2 patients" in repr(data)


def test_paths_pillow_images_and_arrays_are_the_same_data(frame, images, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [path.name for path in frame["File"]]
    forms = [names, list(map(Image.open, names)), images, images / 255, pd.Series(list(images))]
    assert len({repr(cxr_jax.load_data(form, list("abab"))) for form in forms}) == 1


def test_ids_are_found_below_the_root(frame, tmp_path):
    ids = pd.DataFrame({"image_id": [2, 0], "label": ["a", "b"]})
    data = cxr_jax.load_data(ids, keys={"data.root": tmp_path})
    assert data.image_table.images == [str(tmp_path / "2.png"), str(tmp_path / "0.png")]


def test_findings_as_lists_or_as_columns(images):
    lists = cxr_jax.load_data(images, [["Mass"], [], ["Edema"], ["Edema?"]])
    columns = pd.DataFrame({"Mass": [1, 0, 0, None], "Edema": [0, 0, 1, -1]}, list("wxyz"))
    columns = cxr_jax.load_data(images, columns)
    assert lists.targets.tolist() == [[0, 1], [0, 0], [1, 0], [-1, 0]]
    assert repr(lists) == repr(columns)
    assert list(columns.table.index) == list("wxyz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda f: (f.assign(label=["a", "None", "a", "a"]),),
            "The DataFrame, the row with index 7,",
        ),
        (lambda f: (f,), "The DataFrame has no column 'label'"),
        (lambda f: (f[["Dx"]].reset_index(drop=True),), "The DataFrame has no column 'path'"),
        (lambda f: (f.assign(dx=1),), "two columns named 'dx'"),
        (lambda f: (f.assign(File=None),), "no image in the row with index 7"),
        (lambda f: (f.iloc[:0],), "no images"),
        (lambda f: (list(f["File"]),), "no labels"),
        (lambda f: (f, ["a"]), "one label for each of the 4 images"),
        (lambda f: (f, pd.Series(list("abab"))), "different indexes"),
        (lambda f: (f, np.eye(4)), "named after the findings"),
        (lambda f: (3, ["a"]), "Give a DataFrame"),
    ],
)
def test_errors_speak_of_the_users_own_table(frame, change, message):
    with pytest.raises(UserError, match=message):
        cxr_jax.load_data(*change(frame))


def test_a_bad_array_is_named_or_left_out(images):
    images[2] = 0
    with pytest.raises(UserError, match=r"index 2: .*blank"):
        cxr_jax.load_data(images, list("abab"))
    data = cxr_jax.load_data(images, list("abab"), skip_bad=True)
    assert (list(data.table.index), list(data.left_out.index)) == ([0, 1, 3], [2])


def test_a_loop_of_ones_own_gets_what_the_model_would_see(images, own_cache):
    data = cxr_jax.load_data(images, list("abab"))
    shutil.rmtree(own_cache)
    inputs, targets = data.arrays("resnet18", image_size=16, rows=[3, 0])
    assert (inputs.shape, inputs.dtype, targets.tolist()) == ((2, 16, 16, 3), np.float32, [1, 0])

    dataset = data.tf_dataset("resnet18", image_size=16, shuffle=True).batch(4)
    passes = [next(dataset.as_numpy_iterator()) for _ in range(4)]
    assert len({tuple(batch["row"]) for batch in passes}) > 1
    order = np.argsort(passes[0]["row"])[[3, 0]]
    np.testing.assert_array_equal(passes[0]["image"][order], inputs)
    np.testing.assert_array_equal(passes[0]["label"][order], targets)


def test_an_array_that_changed_after_loading_is_noticed(images, own_cache):
    data = cxr_jax.load_data(images, list("abab"))
    images[0] = images[1]
    shutil.rmtree(own_cache)
    with pytest.raises(UserError, match="changed since"):
        data.arrays("resnet18", image_size=16)
