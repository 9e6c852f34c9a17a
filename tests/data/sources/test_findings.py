"""Labels that list findings, in one cell or in a column for each."""

import numpy as np
import pytest
from PIL import Image

from cxr_jax import UserError
from cxr_jax.data.loading import label_kind, open_source, options_for
from cxr_jax.data.prepared_file import write_prepared_file
from cxr_jax.data.sources import Columns, SourceOptions, list_source
from cxr_jax.tasks import task_for
from tests.data.sources.trees import fields, listed, reasons, write_images, write_table

NONE = "No Finding"


@pytest.fixture
def table(tmp_path):
    def write(header, *rows):
        lines = [f"{number}.png,{row}" for number, row in enumerate(rows)]
        return write_table(tmp_path / "m.csv", f"path,{header}", *lines)

    return write


def labels(path, columns=None, **options):
    return fields(listed(path, columns, **options), "label")


@pytest.mark.parametrize("cell", ["b|a", "a; B", "a, b", "a+b", "['a', 'b']", "a|b|No Finding|a?"])
def test_a_cell_may_list_findings(table, cell):
    path = table("label", "a", "b", f'"{cell}"', "normal")
    assert labels(path) == ["a", "b", "a|b", NONE]
    assert labels(path, {"label": "A"}) == ["1", "0", "1", "0"]
    assert labels(path, labels="classes") == ["a", "b", cell, "normal"]


def test_one_finding_in_each_cell_is_a_class_unless_the_user_says_otherwise(table):
    path = table("label", "a", "no_findings")
    assert not listed(path).lists_findings
    assert labels(path, labels="findings") == ["a", NONE]


def test_an_empty_cell_is_no_finding_only_where_the_table_has_no_word_for_that(table):
    assert labels(table("label", "a|b", "", "NA")) == ["a|b", NONE]
    assert labels(table("label", "a|b", ""), blank="uncertain") == ["a|b"]
    assert reasons(listed(table("label", "a|b", "", NONE))) == {"no label": 1}


def test_a_row_for_each_finding_needs_saying_so(tmp_path):
    path = write_table(tmp_path / "m.csv", "path,label", "x,Mass", "x,Edema", "y,Edema")
    with pytest.raises(UserError, match=r"row 3.*labels=findings.*columns\.label=Mass"):
        listed(path)
    assert labels(path, labels="findings") == ["Edema|Mass", "Edema"]
    assert labels(path, {"label": "Mass"}) == ["1", "0"]


@pytest.mark.parametrize(
    ("options", "expected", "picked"),
    [
        ({}, ["Edema?|Mass", "Mass", NONE], ["0", "0"]),
        ({"uncertain": "absent"}, ["Mass", "Mass", NONE], ["0", "0", "0"]),
        ({"uncertain": "present"}, ["Edema|Mass", "Mass", NONE], ["1", "0", "0"]),
        ({"blank": "uncertain"}, ["Edema?|Mass", "Edema?|Mass", NONE], ["0"]),
    ],
)
def test_blank_and_uncertain_marks(table, options, expected, picked):
    path = table("No Finding,Mass,Edema", ",1.0,-1.0", ",1,", "1,,")
    assert labels(path, **options) == expected
    assert labels(path, {"label": "Edema"}, **options) == picked


def test_other_columns_of_ones_and_zeros_are_no_findings(table):
    path = table("Cavity,Scar,sex,is_test,night", "1,0,1,0,1", "0,1,0,1,0")
    assert labels(path) == ["Cavity|night", "Scar"]
    listing = listed(path, {"label": "Cavity,Scar"})
    assert fields(listing, "label", "part") == [("Cavity", "train"), ("Scar", "test")]
    assert listing.examples[0].metadata == {"sex": "1", "night": "1"}


def test_a_slip_in_a_findings_column_is_named(table):
    with pytest.raises(UserError, match="row 32, column 'mass': '11' is not 1, 0"):
        listed(table("Mass,Edema", *["1,0"] * 30, "11,0"))


def test_findings_are_renamed_merged_and_dropped_one_by_one(table):
    path = table("label", "Mass|Nodule", "Nodule?|Hernia", "Hernia")
    assert labels(path, relabel="mass=Lesion,nodule=Lesion,Hernia=") == ["Lesion", "Lesion?", NONE]


def test_folders_are_classes_unless_the_user_says_otherwise(tmp_path):
    write_images(tmp_path, "b|a/1.png", "normal/2.png")
    assert labels(tmp_path) == ["b|a", "normal"]
    assert labels(tmp_path, labels="findings") == ["a|b", NONE]


def test_a_source_is_read_as_the_model_has_its_labels(table):
    path = str(table("label", "b|a", "c"))
    classes = options_for(task_for(["b|a", "c"]), SourceOptions())
    assert fields(list_source(path, classes), "label") == ["b|a", "c"]
    path = str(table("label", "a", NONE))
    assert list_source(path, options_for(task_for([], ["a", "b"]), SourceOptions())).lists_findings


def test_a_named_column_is_one_finding_only_among_others(table):
    options = SourceOptions(columns=Columns(label="tb"))
    assert label_kind(str(table("tb,hiv", "1,0", "0,1")), options) == "classes"
    assert label_kind(str(table("tb,Effusion", "1,0", "0,1")), options) == "one finding"


def test_both_forms_and_their_prepared_file_give_one_dataset(tmp_path, table):
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (3, 32, 32), "u1")):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    header = "patient,age,No Finding,Pleural Effusion,Mass,Hernia"
    columns = open_source(str(table(header, "p,30,,1.0,1.0,0", "p,31,,,1,", "q,9,1,0,,")), None)
    path = table("patient,age,label", "p,30,Pleural Effusion|Mass", "p,31,Mass", f"q,9,{NONE}")
    cells = open_source(str(path), None)
    prepared = str(tmp_path / "p.cxr")
    write_prepared_file(tmp_path / "p.cxr", cells)

    assert cells.findings == ("Mass", "Pleural Effusion")
    assert cells.summary().counts == {"Mass": 2, "Pleural Effusion": 1}
    assert cells.summary().without_findings == 1
    for other in (columns, open_source(prepared, None)):
        assert (other.findings, other.examples) == (cells.findings, cells.examples)
        assert other.summary() == cells.summary()

    one = SourceOptions(columns=Columns(label="Pleural Effusion"))
    assert open_source(prepared, None, one).summary() == open_source(str(path), None, one).summary()
    for source in (str(path), prepared):
        assert (label_kind(source), label_kind(source, one)) == ("findings", "one finding")
