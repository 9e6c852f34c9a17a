import csv
import shutil

import pytest

import cxr_jax
from cxr_jax.files import read_csv, write_csv
from tests.helpers import tiny_config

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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_text_stays_text_and_nothing_is_fetched(odd_run):
    from playwright.sync_api import sync_playwright

    address, requests = (odd_run / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 380, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        text = page.inner_text("body")
        assert all(piece in text for piece in (*LABELS.values(), "<i>kind", "<b>1"))
        assert page.locator("script, i, [onerror]").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert [url for url in requests if not url.startswith("data:")] == [address]
