import functools
import http.server
import threading
import zipfile

import pytest

from cxr_jax import UserError
from cxr_jax.data.examples import class_counts
from cxr_jax.data.sources import download, named
from cxr_jax.data.sources.listing import list_source

METADATA = """patientid,finding,view,modality,filename
1,COVID-19,PA,X-ray,a.png
1,Pneumonia/Viral/COVID-19,AP,X-ray,b.png
2,COVID-19,L,X-ray,lateral.png
3,SARS,PA,X-ray,sars.png
"""
ARCHIVES = {
    "ozturk": [
        f"x/X-Ray Image DataSet/{p}"
        for p in ("Covid-19/a.png", "No_findings/00000007_001.png", "Pneumonia/00000007_002.png")
    ],
    "cohen": [f"x/images/{name}.png" for name in ("a", "b", "lateral", "sars")],
    "kermany": [
        *(
            f"chest_xray/train/NORMAL/{name}-0001.jpeg"
            for name in ("IM-0115", "NORMAL2-IM-0115", "IM-0116")
        ),
        *(f"chest_xray/train/PNEUMONIA/person9_{kind}_1.jpeg" for kind in ("bacteria", "virus")),
        "__MACOSX/train/NORMAL/x.jpeg",
    ],
}


class Handler(http.server.SimpleHTTPRequestHandler):
    cut_short = False

    def copyfile(self, source, output):
        output.write(source.read(20 if self.cut_short else -1))

    def log_message(self, *_):
        pass


def write_zip(path, names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, name)


@pytest.fixture
def served(tmp_path, monkeypatch):
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "cohen_metadata").write_text(METADATA)
    for name, members in ARCHIVES.items():
        write_zip(folder / name, members)
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("CXR_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(
        named,
        "URLS",
        {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in named.URLS},
    )
    counts = {name: dict.fromkeys(classes, 1) for name, classes in named.COUNTS.items()}
    counts["kermany"]["Normal"] = 3
    monkeypatch.setattr(named, "COUNTS", counts)
    yield folder
    server.shutdown()
    server.server_close()


def test_named_sets_download_once_and_know_their_patients(served):
    d1 = list_source("d1")
    assert [e.patient for e in d1.examples] == ["cohen-1", "nih-7", "nih-7"]
    assert "paper's own" in d1.origin
    assert len({e.patient for e in list_source("kermany").examples}) == 4
    assert class_counts(list_source("covid_healthy").examples) == {"Covid": 2, "Healthy": 2}
    d3 = list_source("d3")
    assert len(class_counts(d3.examples)) == 5
    assert "rebuilt" in d3.origin
    for path in served.iterdir():
        path.unlink()
    assert list_source("d3") == d3


def test_an_interrupted_download_leaves_nothing_behind(served, monkeypatch):
    monkeypatch.setattr(Handler, "cut_short", True)
    with pytest.raises(UserError, match=r"set CXR_JAX_DATA.*d1\.csv"):
        list_source("d1")
    monkeypatch.setattr(Handler, "cut_short", False)
    assert len(list_source("d1").examples) == 3


@pytest.mark.parametrize(
    ("members", "message"),
    [(ARCHIVES["ozturk"][:2], "instead of"), (["x/../../escaped"], "escapes")],
)
def test_wrong_archives_are_refused(served, members, message):
    write_zip(served / "ozturk", members)
    with pytest.raises(UserError, match=message):
        list_source("d1")
    assert not list(served.parent.rglob("escaped"))


def test_an_archive_that_swells_is_refused_before_unpacking(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("x/y", "")
        archive.infolist()[0].file_size = download.MAX_BYTES + 1
    with pytest.raises(UserError, match="swells"):
        download.unpack(tmp_path / "bomb.zip", tmp_path / "out", lambda _: True)
    assert not (tmp_path / "out").exists()


def test_a_local_copy_comes_first_and_says_so(tmp_path, monkeypatch):
    (tmp_path / "d2.csv").write_text("path,label\nx.png,a\n")
    monkeypatch.setenv("CXR_JAX_DATA", str(tmp_path))
    assert "local copy" in list_source("d2").origin
