import re
import tomllib

from cxr_jax.models.registry import CATALOG
from scripts import document_keys, document_reference
from scripts.results.claims import lead
from scripts.results.page import PAGE, rendered
from scripts.results.records import FILES
from scripts.results.rows import ROWS
from tests.helpers import ROOT


def test_the_results_page_shows_the_stored_figures():
    assert rendered() == PAGE.read_text("utf-8")
    assert {path.stem for path in FILES.iterdir()} <= set(ROWS)


def test_a_claim_is_judged_only_at_equal_steps_on_the_same_images():
    def run(hits, **changes):
        patients = " ".join(map(str, range(40)))
        same = {"steps": 340, "data_fingerprint": "a", "patients": patients}
        return {**same, "hits": " ".join(hits), **changes}

    perfect, nearly, poor = run("1" * 40), run("0" * 2 + "1" * 38), run("0" * 10 + "1" * 30)
    assert lead(perfect, poor)[::2] == ["+25.0", "ahead"]
    assert lead(poor, perfect)[::2] == ["-25.0", "behind"]
    assert lead(perfect, nearly)[::2] == ["+5.0", "undecided"]
    assert lead(perfect, {**poor, "steps": 68}) is None
    assert lead(perfect, {**poor, "data_fingerprint": "b"}) is None
    assert lead({}, {}) is None


def test_the_configs_page_shows_every_key_as_it_is_defined():
    assert document_keys.rendered() == document_keys.PAGE.read_text("utf-8")


def test_the_reference_shows_every_command_and_name_as_it_is_defined():
    assert document_reference.rendered() == document_reference.PAGE.read_text("utf-8")


def test_the_credits_give_the_origin_and_the_licence_of_all_weights():
    lines = (ROOT / "docs" / "credits.md").read_text("utf-8").splitlines()
    for weights in CATALOG.values():
        (line,) = (line for line in lines if f"`{weights.origin}`" in line)
        assert weights.licence in line


def test_the_architecture_page_shows_the_import_contract():
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    layers = "\n".join(["```", *contract["layers"], "```"])
    assert layers in (ROOT / "docs" / "architecture.md").read_text("utf-8")


def test_every_link_leads_to_a_page_and_its_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "weights" / "README.md"]:
        for file, anchor in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ], page
