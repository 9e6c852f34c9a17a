import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_jax import UserError
from cxr_jax.data.sources import read_masks, tables
from tests.data.sources.trees import (
    fields,
    listed,
    reasons,
    relative_paths,
    write_images,
    write_table,
)

ROWS = [
    ["a/1.png", "0", "007", "Oslo, east"],
    ["a/2.png", "0", "7", "Tromsø"],
    ["b/3.png", "1", "", ""],
]


@pytest.fixture
def table(tmp_path):
    """Writes a manifest of numbered images, given the header and rows without their paths."""

    def write(header, *rows):
        lines = [f"{number}.png,{row}" for number, row in enumerate(rows)]
        return write_table(tmp_path / "m.csv", f"path,{header}", *lines)

    return write


@given(
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.sampled_from(
        [["path", "label", "patient", "site"], [" Path", "LABEL ", "Patient ID", "Site"]]
    ),
    above=st.sampled_from([[], [["Study 12, exported"], []]]),
    separator=st.sampled_from("/\\"),
    spare=st.sampled_from([[], ["", ""]]),
)
def test_spreadsheet_habits_change_nothing(
    tmp_path_factory, delimiter, ending, encoding, header, above, separator, spare
):
    path = tmp_path_factory.mktemp("sheet") / "m.csv"
    body = [[row[0].replace("/", separator), *row[1:]] for row in ROWS]
    with path.open("w", newline="", encoding=encoding) as stream:
        writer = csv.writer(stream, delimiter=delimiter, lineterminator=ending)
        writer.writerows(row + spare for row in [*above, header, body[0], [], *body[1:], [""] * 4])
    found = fields(listed(path), "path", "label", "patient", "site")
    assert found == [(str(path.parent / row[0]), *row[1:]) for row in ROWS]


def test_a_long_cell_is_read(table):
    (example,) = listed(table("label,report", "a," + "x" * 200_000)).examples
    assert len(example.metadata["report"]) == 200_000


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(table, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 20)
    with pytest.raises(UserError, match="past the limit"):
        listed(table("label", *"a" * 21))


def test_columns_can_be_named(tmp_path):
    path = write_table(tmp_path / "m.csv", "Bild,Befund,Nr,Teil", "x.png,a,01,Val")
    listing = listed(path, {"path": "Bild", "label": "befund", "patient": "Nr", "split": "teil"})
    assert fields(listing, "label", "patient", "part", "metadata") == [
        ("a", "01", "validation", {})
    ]


def test_usual_column_names_are_found_and_stated(tmp_path):
    listing = listed(write_table(tmp_path / "m.csv", "File Name,Diagnosis,MRN", "x.png,a,01"))
    assert fields(listing, "path", "label", "patient") == [(str(tmp_path / "x.png"), "a", "01")]
    assert "'file_name' as the path, 'diagnosis' as the label, 'mrn' as" in listing.reading[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"bild,label\nx,a\n", r"data\.columns\.path"),
        (b"path,befund\nx,a\n", r"data\.columns\.label"),
        (b"path,class,finding\nx,a,b\n", "label=class or .*label=finding"),
        (b"path,label\nx,a\n\n,b\n", "row 4, column 'path'"),
        (b"path,label,split\nx,a,spare\n", "row 2, column 'split': 'spare'"),
        (b"path,label,set\nx,a,test\ny,a,\n", "row 3, column 'set': the cell is empty"),
        (b"path,label,fold\nx,a,0\ny,a,1\n", "column 'fold'.* if it is not a split"),
        (b"path,label,a,b\nx,a,train,test\ny,a,test,train\n", "split=a or .*split=b"),
        (b"path,label,test\nx,a,1\ny,b,0\n", "could mark a part"),
        (b"path,label\nx,a,b\n", "row 2 has more cells"),
        (b'path,label,note\nx,a,"open\ny,b,\nz,b,\n', "quote"),
        (b"path,label,Label\nx,a,b\n", "two columns"),
        (b"path,label\n\xe9,a\n", "UTF-8"),
        (b"path,label\n", "no images"),
        (b"path,label\nx,NA\n", r"All of .* is left out: 1 \(no label\)"),
        (b"path,label\nx,a\ny,None\n", "relabel=None=None .*relabel=None= "),
        (b"path,label,patient\nx,a,1\nx,a,2\n", "row 3.* two patients"),
    ],
)
def test_errors_say_where_and_what_to_do(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        listed(tmp_path / "m.csv")


def test_spellings_of_one_label_are_one_class(table):
    path = table("label", "No finding", "no  finding ", "No finding", "1", "1.0")
    assert fields(listed(path), "label") == ["No finding"] * 3 + ["1"] * 2


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "NaN", "NULL", "?", "-", "#N/A", "#REF!", "TBD"])
def test_a_missing_label_is_no_class(table, mark):
    listing = listed(table("label", "a", mark, "b"))
    assert fields(listing, "label") == ["a", "b"]
    assert reasons(listing) == {"no label": 1}
    assert "row 3" in listing.left_out[0].detail


@pytest.mark.parametrize(
    "labels",
    [["-1", "1"], ["-", "+", "++"], ["✓", "✗"], ["正常", "肺炎"], ["TB", "TB, healed"]],
)
def test_odd_classes_stay(table, labels):
    assert fields(listed(table("label", *(f'"{label}"' for label in labels))), "label") == labels


def test_labels_can_be_renamed_and_left_out(table):
    listing = listed(
        table("label", "viral", "None", "odd", "NA"), relabel="viral=a,none=b,odd=,NA=c"
    )
    assert fields(listing, "label") == ["a", "b", "c"]
    assert reasons(listing) == {"label left out on request": 1}


def test_a_row_for_each_box_gives_one_example(tmp_path):
    path = write_table(tmp_path / "m.csv", "path,label,x,sex", "p,a,1,F", "q,b,,M", "p,a,2,F")
    listing = listed(path)
    assert fields(listing, "metadata") == [{"x": "", "sex": "F"}, {"x": "", "sex": "M"}]
    assert reasons(listing) == {"further row of a listed image": 1}


def test_an_image_listed_in_two_parts_is_only_tested_on(tmp_path):
    path = write_table(tmp_path / "m.csv", "path,label,split", "x,a,train", "x,a,test")
    assert fields(listed(path), "part") == ["test"]


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("set", "train", "test"),
        ("usage", "Training", "Held out"),
        ("cohort", "train_val", "external test"),
        ("cohort", "development", "evaluation"),
        ("is_test", "0", "1"),
        ("is_train", "TRUE", "FALSE"),
        ("train,test", "x,", ",x"),
    ],
)
def test_any_column_that_holds_a_split_is_used(table, header, first, second):
    path = table(f"label,{header}", f"a,{first}", f"b,{second}")
    assert fields(listed(path), "part") == ["train", "test"]
    assert fields(listed(path, {"split": ""}), "part") == ["", ""]


def test_other_columns_are_no_split(table):
    path = table("label,quality,note", "a,valid,PCR test done", "b,blurred,seen twice", "b,valid,")
    assert fields(listed(path), "part") == [""] * 3


def test_a_split_in_the_paths_is_used(tmp_path):
    path = write_table(tmp_path / "m.csv", "path,label", "train/1.png,a", "test/2.png,a")
    assert fields(listed(path), "part") == ["train", "test"]


@pytest.mark.parametrize(
    "cell",
    ["{}", "{}.png", "deep/{}", "copy/films/deep/{}.png", "D:\\films\\deep\\{}.png"],
)
def test_images_are_found_under_the_root(tmp_path, cell):
    root = write_images(tmp_path / "disk", "films/deep/1.png", "films/deep/2.png", "masks/1.png")
    path = write_table(tmp_path / "m.csv", "path,label", *(cell.format(n) + ",a" for n in (1, 2)))
    listing = listed(path, root=str(root))
    assert relative_paths(listing, root) == ["films/deep/1.png", "films/deep/2.png"]


def test_a_missing_file_is_not_replaced_by_its_namesake(tmp_path):
    write_images(tmp_path, "a/1.png", "a/2.png", "3.png")
    path = write_table(tmp_path / "m.csv", "path,label", "a/1.png,a", "a/2.png,a", "a/3.png,a")
    assert relative_paths(listed(path), tmp_path) == ["a/1.png", "a/2.png", "a/3.png"]


def test_an_id_of_two_files_names_both(tmp_path):
    write_images(tmp_path, "large/1.png", "small/1.png")
    with pytest.raises(UserError, match=r"large/1\.png or .*small/1\.png.*data\.root"):
        listed(write_table(tmp_path / "m.csv", "id,label", "1,a"))


def test_a_root_must_be_a_folder(table, tmp_path):
    with pytest.raises(UserError, match=r"data\.root"):
        listed(table("label", "a"), root=str(tmp_path / "nowhere"))


@pytest.mark.parametrize("column", ["view", "View Position", "orientation"])
def test_lateral_views_are_left_out_unless_they_are_wanted(table, column):
    views = ["PA", "AP Supine", "", "AP lateral decubitus", "LATERAL", "LL", "L", "left lat."]
    path = table(f"label,{column}", *(f"a,{view}" for view in views))
    assert relative_paths(listed(path), path.parent) == ["0.png", "1.png", "2.png", "3.png"]
    assert reasons(listed(path)) == {"lateral view": 4}
    assert len(listed(path, views="all").examples) == 8


def test_masks_are_read_without_labels(tmp_path):
    path = write_table(
        tmp_path / "m.csv", "path,lung_mask,lesion_mask", "1.png,m/1.png,NA", "2.png"
    )
    assert read_masks(path) == {
        str(tmp_path / "1.png"): {"lung_mask": str(tmp_path / "m/1.png")},
        str(tmp_path / "2.png"): {},
    }
