from scripts.results.page import PAGE, rendered
from scripts.results.records import FILES
from scripts.results.rows import ROWS


def test_the_results_page_shows_the_stored_figures():
    assert rendered() == PAGE.read_text("utf-8")
    assert {path.stem for path in FILES.iterdir()} <= set(ROWS)
