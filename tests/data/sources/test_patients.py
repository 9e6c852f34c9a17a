import pytest

from cxr_jax.data.examples import Example, Header
from cxr_jax.data.sources import Columns, Listing, SourceOptions, screen
from tests.data.sources.trees import fields, listed, reasons, write_table


def screened(headers, **options):
    examples = [Example(f"{number}.dcm", "a") for number in range(len(headers))]
    return screen(Listing(examples), headers, SourceOptions(**options))


@pytest.mark.parametrize(
    "value", ["ANONYMOUS", "Anonymized^Patient", "N/A", "XXXXXX", "0", "123456", "ANON1", "Doe"]
)
def test_a_placeholder_is_no_patient_and_its_studies_stay_whole(value):
    withheld = [Header(value, study=f"1.2.3.{number // 2}") for number in range(44)]
    listing = screened([*withheld, Header("P1"), Header("P2")])
    assert fields(listing, "patient") == [""] * 44 + ["P1", "P2"]
    assert fields(listing, "study")[:44] == [header.study for header in withheld]
    assert "44 images have a placeholder" in listing.reading[-1]


def test_a_word_among_numbered_ids_is_a_placeholder_without_being_the_majority():
    headers = [Header("ohne Angabe")] * 12 + [Header(f"P{number}") for number in range(30)]
    assert fields(screened(headers), "patient")[:13] == [""] * 12 + ["P0"]


def test_a_patient_with_many_images_stays_a_patient():
    ids = ["ANON017"] * 15 + ["0", "123456", "x" * 60 + "1"]
    headers = [Header(patient, study=f"1.2.3.{number}") for number, patient in enumerate(ids)]
    assert fields(screened(headers), "patient") == ids


def test_an_id_belongs_to_its_issuer():
    headers = [Header("1", "Oslo"), Header("1", "Rome"), Header("2", "OSLO"), Header("2")]
    listing = screened(headers)
    assert fields(listing, "person") == [("Oslo", "1"), ("Rome", "1"), ("Oslo", "2"), ("Oslo", "2")]
    assert "1 patient ids occur at several sites" in listing.reading[-1]
    assert fields(screened(headers, columns=Columns(site="")), "person")[:2] == [("", "1")] * 2


@pytest.mark.parametrize("column", ["source", "Hospital", "site_id"])
def test_an_id_belongs_to_its_site(tmp_path, column):
    path = write_table(tmp_path / "m.csv", f"path,label,patient,{column}", "x,a,1,A", "y,a,1,B")
    assert fields(listed(path), "person") == [("A", "1"), ("B", "1")]
    assert fields(listed(path, {"site": ""}), "person") == [("", "1")] * 2


def test_what_the_source_says_stands():
    example = Example("x.dcm", "a", "ours", metadata={"view": "PA"})
    listing = screen(Listing([example]), [Header("theirs", "Oslo", "1.2.3.4", "LL")])
    assert fields(listing, "person", "study") == [(("", "ours"), "1.2.3.4")]


@pytest.mark.parametrize(
    ("own", "added"),
    [
        ({"stage": "2", "age": ""}, {"age": "58", "sex": "F"}),
        ({"patient_gender": "woman"}, {"age": "58"}),
        ({"age_months": "700", "sex": "1"}, {}),
    ],
)
def test_headers_give_age_and_sex_where_the_table_does_not(own, added):
    listing = screen(Listing([Example("x.dcm", "a", metadata=own)]), [Header(age="58", sex="F")])
    assert fields(listing, "metadata") == [own | added]


def test_a_study_number_belongs_to_its_patient_but_a_uid_to_nobody():
    studies = ["1", "1", "1.2.3.4", "1.2.3.4"]
    listing = screened([Header(f"P{n}", study=study) for n, study in enumerate(studies)])
    assert fields(listing, "study") == ["P0/1", "P1/1", "1.2.3.4", "1.2.3.4"]


def test_a_research_study_is_no_examination(tmp_path):
    rows = [f"{number}.png,a,trial{number % 2}" for number in range(30)]
    listing = listed(write_table(tmp_path / "m.csv", "path,label,study_id", *rows))
    assert set(fields(listing, "study")) == {""}


def test_headers_tell_lateral_views():
    headers = [Header(view="PA"), Header(view="LL"), Header()]
    listing = screened(headers)
    assert fields(listing, "path", "metadata") == [("0.dcm", {"view": "PA"}), ("2.dcm", {})]
    assert reasons(listing) == {"lateral view": 1}
    assert len(screened(headers, views="all").examples) == 3
