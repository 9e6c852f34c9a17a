import base64
import re
import shutil
import warnings
from xml.etree import ElementTree

import pytest

import cxr_jax
from cxr_jax.files import read_csv, read_json, write_csv
from cxr_jax.reports.fonts import drawn_names
from tests.helpers import tiny_config

# For each patient, columns whose names say nothing of what they hold.
PRIVATE = {
    "c1": lambda patient: f"Zyxwv{'abcdefghijklmnopqr'[patient]}",
    "c2": lambda patient: str(7731000 + 17 * patient),
    "c3": lambda patient: f"1931-04-{10 + patient}",
    "c4": lambda patient: ("Lives alone, fell at home.", "Known to the ward; smokes.")[patient % 2],
    "c5": lambda patient: ("Qwert Asdfg", "Poiuy Lkjhg")[patient % 2],
}
LABELS = {"clear": "正常", "diffuse": "肺炎", "focal": "結節"}


@pytest.fixture(scope="module", params=["patient", "unknown"])
def study(manifest, tmp_path_factory, request):
    """A run, an audit and an export of patients with four films each, and one duplicate."""
    folder, rows = tmp_path_factory.mktemp("Secretward"), []
    listed = read_csv(manifest)
    for n, row in enumerate([*listed, listed[0]]):
        patient = n % 72 // 4
        shutil.copy(manifest.parent / row["path"], folder / f"Hiddenname_{n}.png")
        private = [value(patient) for value in PRIVATE.values()]
        known = f"Wardid{patient}" if request.param == "patient" else ""
        public = ["MF"[patient % 2], 20 + 3 * patient]
        rows.append([f"Hiddenname_{n}.png", LABELS[row["label"]], known, *public, *private])
    write_csv(folder / "m.csv", ["path", "label", "patient", "sex", "age", *PRIVATE], rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")  # Matplotlib's word for drawing a box
        cxr_jax.train(tiny_config(folder / "m.csv", train__epochs=1, name="demo"), folder / "run")
    cxr_jax.audit_source(folder / "m.csv", folder / "audit")
    cxr_jax.export(folder / "run", folder / "export")
    return folder


def test_shared_pages_name_no_person_and_no_file(study):
    pages = [
        *study.glob("*/*.html"),
        study / "export" / "README.md",
        study / "export" / "model.json",
    ]
    assert len(pages) == 6
    secrets = {value(patient) for value in PRIVATE.values() for patient in range(18)}
    for page in pages:
        content = page.read_text("utf-8")
        text = re.sub(r'"data:image[^"]+"', "", content)
        for drawing in re.findall(r'"data:image/svg\+xml;base64,([^"]+)"', content):
            text += "".join(ElementTree.fromstring(base64.b64decode(drawing)).itertext())
        for secret in (*secrets, "7.731", "Secretward", "Hiddenname", "Wardid", "m.csv"):
            assert secret not in text, page


def test_categories_and_measurements_are_still_shown(study):
    page = (study / "audit" / "audit.html").read_text("utf-8")
    assert all(f"<th>{group}</th>" in page for group in ("M", "F", "20 to 32", "(group 2)"))
    assert list(read_json(study / "audit" / "audit.json")["metadata"]["c5"]["counts"]) == [
        "Poiuy Lkjhg",
        "Qwert Asdfg",
    ]


@pytest.mark.parametrize("page", ["run/report", "audit/audit"])
def test_each_page_also_comes_without_films(study, page):
    with_films, without = (
        (study / f"{page}{end}.html").read_text("utf-8") for end in ("", "_shareable")
    )
    assert "image/jpeg" in with_films
    assert "image/jpeg" not in without
    assert "Row 1 " in without
    assert "Row 73 " in without


def test_a_class_that_no_font_can_draw_goes_by_its_number():
    assert drawn_names(["Норма", "\U000f0123"]) == {"Норма": "Норма", "\U000f0123": "class 2"}
