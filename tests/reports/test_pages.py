import contextlib
import csv
import shutil

import pytest
from sklearn.metrics import confusion_matrix

import cxr_jax
from cxr_jax.files import read_csv, write_csv
from cxr_jax.reports.report_page import write_report
from tests.helpers import tiny_config
from tests.reports.made_up import finding_labels, outside_report

CELLS = ("tn", "fp", "fn", "tp")
LABELS = {"clear": "<img src=x onerror=alert(1)>", "diffuse": "=1+1", "focal": "_$\\bad{$"}


@pytest.fixture(scope="module")
def odd_run(manifest, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("odd"), []
    for n, row in enumerate(read_csv(manifest)):
        shutil.copy(manifest.parent / row["path"], folder / f"<script>{n}.png")
        rows.append(
            [f"<script>{n}.png", LABELS[row["label"]], f"@{row['patient']}", f"<b>{n // 2 % 2}"]
        )
    write_csv(folder / "m.csv", ["path", "label", "patient", "<i>kind"], rows)
    return cxr_jax.train(tiny_config(folder / "m.csv", train__epochs=1), folder / "run").workdir


def test_csv_files_hold_no_formula_and_read_back(odd_run):
    for path in odd_run.glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as stream:
            assert not [
                cell for row in csv.reader(stream) for cell in row if cell.startswith(("=", "@"))
            ]
    assert {row["label"] for row in read_csv(odd_run / "predictions.csv")} == set(LABELS.values())
    assert cxr_jax.evaluate(odd_run)["classes"] == sorted(LABELS.values())


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )


@contextlib.contextmanager
def on_a_phone(browser, folder):
    """The report, which must fit the screen, show its pictures, fetch nothing and log no error."""
    address, requests, errors = (folder / "report.html").as_uri(), [], []
    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", errors.append)
    page.on("pageerror", errors.append)
    page.goto(address)
    yield page
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert not errors


def test_in_a_browser_text_stays_text_and_nothing_is_fetched(odd_run, browser):
    with on_a_phone(browser, odd_run) as page:
        text = page.inner_text("body")
        assert all(piece in text for piece in (*LABELS.values(), "<i>kind", "<b>1"))
        assert page.locator("script, i, [onerror]").count() == 0


def test_the_slider_gives_each_findings_table_at_any_threshold(browser, tmp_path):
    findings = {"'><i>Edema</script>": 0.3, 'Mass"&amp;': 0.2}
    report = outside_report(finding_labels(findings), findings)
    write_report(tmp_path, report)

    def shown(page):
        return {cell: int(page.inner_text(f"[data-shows={cell}]")) for cell in CELLS}

    with on_a_phone(browser, tmp_path) as page:
        assert page.locator("option").all_inner_texts() == list(findings)
        assert page.locator("i").count() == 0
        for index, name in enumerate(findings):
            reported = report.metrics["per_finding"][name]["counts"]
            page.select_option("select", index=index)
            assert shown(page) == reported
            page.fill("input[type=range]", "0.57")
            cases = report.predictions.cases(name)
            expected = confusion_matrix(cases.present, cases.risks >= 0.57).ravel()
            assert shown(page) == dict(zip(CELLS, expected, strict=True)) != reported
            assert "not the reported result" in page.inner_text("#threshold")
            page.click("button")
            assert shown(page) == reported
            assert "not the reported result" not in page.inner_text("#threshold")
