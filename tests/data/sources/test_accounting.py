"""Whatever a source holds, it is refused with a message or all of it is accounted for."""

from pathlib import Path

from hypothesis import assume, given, seed
from hypothesis import strategies as st

from cxr_jax import UserError
from tests.data.sources.trees import assert_accounts_for, listed, write_images, write_table

PART_OF_FOLDER = {"train": "train", "val": "validation", "test_set": "test"}
LAYOUTS = ("{label}", "export/{label}", "{part}/{label}", "{label}/{part}")
FILE_NAMES = (
    *("1.png", "2.jpg", "IM3", "1_mask.png", "4_lateral.png", "1.heatmap.png", ".hidden.png"),
    *("images/1.png", "masks/1.png", "masks/9.png", "lungs/2.png", "patient1/5.png", "notes.md"),
)
FILES = st.tuples(
    st.sampled_from(list(PART_OF_FOLDER)),
    st.sampled_from(["normal", "Normal ", "sick", "unknown"]),
    st.sampled_from(FILE_NAMES),
)
STRAYS = st.lists(st.sampled_from(["spare/6.png", "__MACOSX/7.png", "sick/8.png"]), max_size=1)
ROWS = st.tuples(
    st.integers(0, 12),
    st.sampled_from(["a", "A", "", "NA", "-1"]),
    st.sampled_from(["PA", "LL", ""]),
    st.sampled_from(list(PART_OF_FOLDER)),
)


def listed_unless_refused(source):
    try:
        return listed(source)
    except UserError:
        return None


@seed(0)
@given(layout=st.sampled_from(LAYOUTS), files=st.lists(FILES, min_size=4), strays=STRAYS)
def test_every_file_is_accounted_for(tmp_path_factory, layout, files, strays):
    root = tmp_path_factory.mktemp("tree")
    parts = {}
    for part, label, name in files:
        path = root / layout.format(part=part, label=label) / name
        write_images(root, path)
        if path.suffix == ".md":
            path.write_text("Read on Monday.")
        parts[path] = PART_OF_FOLDER[part] if "{part}" in layout else ""
    write_images(root, *strays)

    listing = listed_unless_refused(root)
    assume(listing)
    assert_accounts_for(listing, root)
    for example in listing.examples:
        assert example.part == parts.get(Path(example.path), "")


@seed(0)
@given(rows=st.lists(ROWS, min_size=1))
def test_every_row_is_accounted_for(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    write_table(path, "path,label,view,split", *(",".join(map(str, row)) for row in rows))

    listing = listed_unless_refused(path)
    assume(listing)
    places = [e.where for e in listing.examples] + [entry.detail for entry in listing.left_out]
    expected = [f"{path} row {row + 2}, column 'path'" for row in range(len(rows))]
    assert sorted(places) == sorted(expected)
