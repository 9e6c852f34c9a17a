import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from cxr_jax.files import build_once, read_csv, replacing, write_csv


@given(st.lists(st.text("=+-@'\t\r\n\",; a1é"), min_size=1, max_size=4))
@example(["=HYPERLINK(1)", "'=x", "-1", "-1+1"])
def test_cells_read_back_exactly_and_are_never_formulas(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(path, ["a", "b"], [[cell, "x"] for cell in cells])
    assert [row["a"] for row in read_csv(path)] == cells
    with path.open(newline="", encoding="utf-8") as stream:
        for cell, _ in csv.reader(stream):
            assert not cell.startswith(tuple("=+-@\t\r")) or float(cell) <= 0


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_a_cache_entry_is_built_once_and_a_killed_attempt_is_cleared(tmp_path):
    (tmp_path / ".entry.1234.partial").mkdir()
    builds = []

    def build(path):
        builds.append(path)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = list(
            pool.map(lambda _: build_once(tmp_path / "entry", build).read_text(), range(8))
        )
    assert texts == ["whole"] * 8
    assert len(builds) == 1
    assert not list(tmp_path.glob("*.partial"))
