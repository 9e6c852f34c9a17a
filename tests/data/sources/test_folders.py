import logging
import re

import pytest

from cxr_jax import UserError
from cxr_jax.data.sources import expand_paths
from tests.data.sources.trees import (
    fields,
    listed,
    reasons,
    relative_paths,
    write_images,
    write_table,
)


def test_nested_folders_and_clutter(tmp_path):
    write_images(tmp_path, "a/p1/s/IM01", "a/._x.png", "a/Thumbs.db", "b/x.JPG", "__MACOSX/a/x.png")
    write_table(tmp_path / "b/notes.txt", "BMI was not recorded")
    (tmp_path / "b/IM02").write_bytes(bytes(128) + b"DICM")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    listing = listed(tmp_path)
    assert relative_paths(listing, tmp_path) == ["a/p1/s/IM01", "b/IM02", "b/x.JPG"]
    assert fields(listing, "label") == ["a", "b", "b"]
    assert reasons(listing) == {
        "hidden or system file": 3,
        "not an image": 1,
        "link to a folder above": 1,
    }


@pytest.mark.parametrize(
    "names",
    [
        ("Train", "val", "test"),
        ("training_set", "validation_set", "test_set"),
        ("TrainImages", "dev", "hold-out"),
        ("1_train", "2_eval", "3_external_test"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    [
        "{part}/{label}",
        "{label}/{part}",
        "study/export/{part}/{label}",
        "{part}/images/{label}/batch1",
        "{label}/images/{part}",
    ],
)
def test_parts_are_read_at_any_level(tmp_path, layout, names):
    expected = {
        layout.format(part=name, label=label) + "/x.png": (label, part)
        for name, part in zip(names, ("train", "validation", "test"), strict=True)
        for label in ("normal", "sick")
    }
    listing = listed(write_images(tmp_path, *expected))
    found = zip(relative_paths(listing, tmp_path), fields(listing, "label", "part"), strict=True)
    assert dict(found) == expected


def test_a_folder_may_name_both_part_and_class(tmp_path):
    folders = ("test_normal", "test_sick", "train_normal", "train_sick")
    listing = listed(write_images(tmp_path, *(f"{folder}/x.png" for folder in folders)))
    assert fields(listing, "part", "label") == [tuple(folder.split("_")) for folder in folders]


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["my_study/normal", "my_study/sick"], ["normal", "sick"]),
        (["my_study/0", "my_study/1", "my_study/2"], ["0", "1", "2"]),
        (["my_study/grade1", "my_study/grade2"], ["grade1", "grade2"]),
        (["my_study/train/1", "my_study/train/2", "my_study/val/1"], ["1", "2", "1"]),
        (["stage1", "stage2"], ["stage1", "stage2"]),
        (["test_negative", "test_positive"], ["test_negative", "test_positive"]),
        (["a/2019", "a/2020", "b/2019", "b/2020"], ["a", "a", "b", "b"]),
        (["a/AP", "a/PA", "b/AP", "b/PA"], ["a", "a", "b", "b"]),
        (["a/raw", "b/raw"], ["a", "b"]),
        (["normal", "sick/bacterial", "sick/viral"], ["normal", "sick", "sick"]),
        (["sick"], ["sick"]),
    ],
)
def test_the_classes_are_found(tmp_path, folders, labels):
    write_images(tmp_path, *(f"{folder}/x.png" for folder in folders))
    assert fields(listed(tmp_path), "label") == labels


@pytest.mark.parametrize("inner", [("normal", "sick"), ("0", "1"), ("grade1", "grade2")])
def test_two_levels_that_could_be_classes_are_both_named(tmp_path, inner):
    write_images(tmp_path, *(f"{a}/{b}/x.png" for a in ("oslo", "rome") for b in inner))
    with pytest.raises(UserError, match=r"oslo, rome \(.*layout=class\).*layout='\*/class'"):
        listed(tmp_path)
    assert fields(listed(tmp_path, layout="class"), "label") == ["oslo", "oslo", "rome", "rome"]
    assert fields(listed(tmp_path, layout="*/class"), "label") == [*inner, *inner]


def test_a_layout_gives_sites_and_patients_and_keeps_the_split(tmp_path):
    write_images(tmp_path, "oslo/a/ann/train/x.png", "rome/b/ann/test/x.png")
    listing = listed(tmp_path, layout="site/class/patient")
    assert fields(listing, "person", "label", "part") == [
        (("oslo", "ann"), "a", "train"),
        (("rome", "ann"), "b", "test"),
    ]
    assert listing.reading[0] == "The folders are read as SITE/CLASS/PATIENT/PART."


def test_a_wrong_layout_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"data\.layout"):
        listed(write_images(tmp_path, "a/x.png"), layout="ward/class")


@pytest.mark.parametrize("stray", ["a/unsure/x.png", "a/x.png", "x.png", "c/x.png"])
def test_an_image_in_no_part_is_named(tmp_path, stray):
    write_images(tmp_path, stray, *(f"{c}/{p}/y.png" for c in "ab" for p in ("train", "test")))
    with pytest.raises(UserError, match=re.escape(f"{tmp_path / stray} is in no train")):
        listed(tmp_path)


@pytest.mark.parametrize("held_out", ["test", "val"])
def test_a_folder_beside_a_whole_split_is_left_out(tmp_path, held_out):
    write_images(tmp_path, "train/a/x.png", "train/b/x.png", f"{held_out}/a/x.png", "spare/x.png")
    listing = listed(tmp_path)
    assert len(listing.examples) == 3
    assert reasons(listing) == {"outside the folders of the split": 1}
    assert "spare" in " ".join(listing.reading)


def test_classes_that_are_named_like_parts_can_be_stated(tmp_path):
    write_images(tmp_path, "invalid/x.png", "valid/x.png")
    with pytest.raises(UserError, match="layout=class"):
        listed(tmp_path)
    listing = listed(tmp_path, layout="class")
    assert fields(listing, "label", "part") == [("invalid", ""), ("valid", "")]


def test_a_folder_in_two_parts_is_refused(tmp_path):
    write_images(tmp_path, "train/a/test/x.png", "test/a/x.png")
    with pytest.raises(UserError, match="names two parts"):
        listed(tmp_path)


def test_an_image_outside_every_class_is_named(tmp_path):
    with pytest.raises(UserError, match=r"loose\.png lies outside any class"):
        listed(write_images(tmp_path, "a/x.png", "b/x.png", "loose.png"))


def test_a_folder_without_classes_points_to_its_table(tmp_path):
    write_table(tmp_path / "labels.csv", "path,label", "images/x.png,a")
    with pytest.raises(UserError, match=r"labels\.csv holds the labels"):
        listed(write_images(tmp_path, "images/x.png"))


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("test.txt", ["a/2.png 0", "b\\4.png 1"]),
        ("test_list.txt", ["2", "4"]),
        ("test.csv", ["label,file", "1,2.png", "3,4.png"]),
    ],
)
def test_a_split_in_lists_is_used(tmp_path, name, lines):
    write_images(tmp_path / "set", "a/1.png", "a/2.png", "b/3.png", "b/4.png")
    write_table(tmp_path / "set" / name, *lines)
    assert fields(listed(tmp_path), "part") == ["train", "test", "train", "test"]
    assert fields(listed(tmp_path, {"split": ""}), "part") == [""] * 4


def test_a_split_in_a_manifest_among_the_classes_is_named(tmp_path):
    write_images(tmp_path, "a/1.png", "b/2.png")
    write_table(tmp_path / "about.csv", "path,subset", "a/1.png,train", "b/2.png,test")
    with pytest.raises(UserError, match=r"about\.csv holds a split"):
        listed(tmp_path)


@pytest.mark.parametrize(
    ("image", "mask", "kind"),
    [
        ("{}/images/1.jpg", "{}/masks/1.png", "lung_mask"),
        ("images/{}/1.png", "masks/{}/1.png", "lung_mask"),
        ("{}/1.png", "{}/1_mask.png", "lung_mask"),
        ("{}/1.png", "{}/seg/1.png", "lung_mask"),
        ("{}/images/1.png", "{}/infection masks/1.png", "lesion_mask"),
    ],
)
def test_masks_go_with_their_radiographs(tmp_path, image, mask, kind):
    classes = ("normal", "sick")
    write_images(tmp_path, *(name.format(c) for c in classes for name in (image, mask)))
    assert fields(listed(tmp_path), "path", "label", "metadata") == [
        (str(tmp_path / image.format(c)), c, {kind: str(tmp_path / mask.format(c))})
        for c in classes
    ]


def test_a_mask_without_a_radiograph_is_left_out(tmp_path):
    listing = listed(write_images(tmp_path, "a/images/1.png", "a/masks/2.png", "b/images/3.png"))
    assert fields(listing, "label") == ["a", "b"]
    assert reasons(listing) == {"mask without one radiograph": 1}


def test_lateral_views_are_left_out_unless_they_are_wanted(tmp_path):
    write_images(tmp_path, "a/1.png", "a/1_lateral.png", "b/LAT/2.png", "b/lateral_effusion.png")
    assert relative_paths(listed(tmp_path), tmp_path) == ["a/1.png", "b/lateral_effusion.png"]
    assert len(listed(tmp_path, views="all").examples) == 4


def test_views_may_be_the_classes(tmp_path):
    write_images(tmp_path, "frontal/1_pa.png", "lateral/1_lat.png")
    assert fields(listed(tmp_path), "label") == ["frontal", "lateral"]


def test_patients_come_from_their_folders(tmp_path):
    write_images(tmp_path, "a/patient01/x.png", "a/patient02/x.png", "b/patient01/x.png")
    assert fields(listed(tmp_path), "patient") == ["patient01", "patient02", "patient01"]


def test_our_own_pictures_are_passed_over(tmp_path):
    write_images(tmp_path, "a/x.png", "b/x.png", "b/x.heatmap.png", "maps/y.heatmap.png")
    listing = listed(tmp_path)
    assert fields(listing, "label") == ["a", "b"]
    assert reasons(listing) == {"written by cxr-jax": 2}


def test_paths_to_predict(tmp_path, caplog):
    write_images(tmp_path, "a/b/x.png", "a/y.png", "a/y_mask.png", "a/y.heatmap.png")
    write_table(tmp_path / "m.csv", "path", "a/y.png", "a/y.png")
    with caplog.at_level(logging.INFO, "cxr_jax"):
        paths = expand_paths([tmp_path / "a", tmp_path / "m.csv", tmp_path / "a/b/../z.png"])
    assert paths == [str(tmp_path / p) for p in ("a/y.png", "a/b/x.png", "a/y.png", "a/z.png")]
    assert "1 (written by cxr-jax), 1 (mask)" in caplog.text


def test_a_source_that_is_missing_or_empty_is_named(tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        listed(tmp_path / "nowhere")
    with pytest.raises(UserError, match="holds no images"):
        listed(tmp_path)
