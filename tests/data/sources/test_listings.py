import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_jax import UserError
from cxr_jax.data.sources.folders import read_class_folders
from cxr_jax.data.sources.listing import expand_paths
from cxr_jax.data.sources.manifest import read_manifest

ROWS = [
    ["a/1.png", "0", "007", "Oslo, east"],
    ["a/2.png", "0", "7", "Tromsø"],
    ["b/3.png", "1", "", ""],
]


@given(
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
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
    assert [[e.path, e.label, e.patient, e.metadata["site"]] for e in read_manifest(path)] == [
        [str(path.parent / row[0]), *row[1:]] for row in ROWS
    ]


def test_spellings_of_one_label_are_one_class(tmp_path):
    (tmp_path / "m.csv").write_text(
        "path,label\n1,No finding\n2,no  finding \n3,No finding\n4,1\n5,1.0\n"
    )
    assert [e.label for e in read_manifest(tmp_path / "m.csv")] == ["No finding"] * 3 + ["1"] * 2


def test_other_column_names(tmp_path):
    (tmp_path / "m.csv").write_text("File Name,Finding,MRN,Set\nx.png,a,01,Val\n")
    (example,) = read_manifest(
        tmp_path / "m.csv",
        {"path": "File Name", "label": "finding", "patient": "MRN", "split": "set"},
    )
    assert (example.label, example.patient, example.part, example.metadata) == (
        "a",
        "01",
        "validation",
        {},
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,label\nx,a\n", "data.columns.path"),
        (b"path,class\nx,a\n", "data.columns.label"),
        (b"path,label\nx,a\n\ny,\n", "row 4, column 'label'"),
        (b"path,label,split\nx,a,holdout\n", "row 2, column 'split': 'holdout'"),
        (b"path,label\nx,a,b\n", "row 2 has more cells"),
        (b'path,label,note\nx,a,"open\ny,b,\nz,b,\n', "quote"),
        (b"path,label,Label\nx,a,b\n", "two columns"),
        (b"path,label\n\xe9,a\n", "UTF-8"),
        (b"path,label\n", "no images"),
    ],
)
def test_manifest_errors_say_where(tmp_path, content, message):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_manifest(tmp_path / "m.csv")


def listed(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(bytes(128) + b"DICM" if "IM0" in path else b"")
    return [(e.path.removeprefix(f"{root}/"), e.label, e.part) for e in read_class_folders(root)]


def test_nested_folders_and_clutter(tmp_path):
    found = listed(
        tmp_path,
        "a/p1/s/IM01",
        "a/._x.png",
        "a/Thumbs.db",
        "b/x.JPG",
        "b/notes.txt",
        "__MACOSX/a/x.png",
        ".cache/x.png",
    )
    assert found == [("a/p1/s/IM01", "a", ""), ("b/x.JPG", "b", "")]


@pytest.mark.parametrize(
    "layout", ["{part}/{label}", "chest_xray/{part}/{label}", "{label}/{part}"]
)
def test_ready_made_parts(tmp_path, layout):
    found = listed(
        tmp_path,
        *(
            layout.format(part=p, label=c) + "/x.png"
            for p in ("Train", "val", "test")
            for c in "ab"
        ),
    )
    assert sorted(row[1:] for row in found) == [
        (c, p) for c in "ab" for p in ("test", "train", "validation")
    ]


def test_an_image_outside_every_class_is_an_error(tmp_path):
    with pytest.raises(UserError, match="outside any class"):
        listed(tmp_path, "a/x.png", "loose.png")


def test_paths_to_predict(tmp_path):
    listed(tmp_path, "a/b/x.png", "a/y.png")
    (tmp_path / "m.csv").write_text("path\na/y.png\n")
    paths = expand_paths([tmp_path / "a", tmp_path / "m.csv", tmp_path / "a/b/../z.png"])
    assert paths == [str(tmp_path / p) for p in ("a/y.png", "a/b/x.png", "a/y.png", "a/z.png")]
