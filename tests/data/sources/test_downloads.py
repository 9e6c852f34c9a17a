import dataclasses
import errno
import http.server
import io
import shutil
import threading
import zipfile
from pathlib import Path

import pytest

from cxr_jax import UserError
from cxr_jax.data.examples import class_counts
from cxr_jax.data.sources import download, named
from tests.data.sources.trees import fields, listed, write_images, write_table

METADATA = b"""patientid,finding,view,modality,filename
1,COVID-19,PA,X-ray,a.png
1,Pneumonia/Viral/COVID-19,AP,X-ray,b.png
2,COVID-19,L,X-ray,lateral.png
3,SARS,PA,X-ray,sars.png
"""
D1_FILES = ("Covid-19/a.png", "No_findings/00000007_001.png", "Pneumonia/00000007_002.png")
ARCHIVES = {
    "ozturk": [f"x/X-Ray Image DataSet/{path}" for path in D1_FILES],
    "cohen": [f"x/images/{name}.png" for name in ("a", "b", "lateral", "sars")],
    "kermany": [
        *(f"chest_xray/train/NORMAL/{n}-0001.jpeg" for n in ("IM-1", "NORMAL2-IM-1", "IM-2")),
        *(f"chest_xray/train/PNEUMONIA/person9_{kind}_1.jpeg" for kind in ("bacteria", "virus")),
        "chest_xray/test/NORMAL/IM-3-0001.jpeg",
        "__MACOSX/train/NORMAL/x.jpeg",
    ],
}
KERMANY_COUNTS = {"Normal": 3, "Pneumonia_bacterial": 1, "Pneumonia_viral": 1}
PAGE = b"<!doctype html><title>Checking your browser</title>"


def zipped(names):
    """An archive that is large enough to arrive in several pieces."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in names:
            archive.writestr(name, bytes(100_000))
    return stream.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `server.files`. Each request first takes a fault, a status or "cut", if one is left."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        asked = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        server.starts.append(asked)
        if isinstance(fault, int):
            self.send_error(fault)
            return
        content = server.files[self.path[1:]]
        start = asked if server.resumes else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        end = len(content) * 2 // 3 if fault == "cut" else len(content)
        self.wfile.write(content[start:end])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Stands in for every host of the named sets."""
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files = {name: zipped(members) for name, members in ARCHIVES.items()}
    server.files["cohen_metadata"] = METADATA
    server.faults, server.starts, server.resumes = [], [], True
    server.handle_error = lambda *_: None  # a client that resumes hangs up on its first reply
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name, remote in named.REMOTES.items():
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        monkeypatch.setitem(named.REMOTES, name, dataclasses.replace(remote, url=url))
    counts = {name: dict.fromkeys(classes, 1) for name, classes in named.COUNTS.items()}
    monkeypatch.setattr(named, "COUNTS", counts | {"kermany": KERMANY_COUNTS})
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setenv("CXR_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CXR_JAX_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


def assert_kermany_is_whole(**options):
    listing = listed("kermany", **options)
    assert class_counts(listing.examples) == KERMANY_COUNTS
    assert {Path(path).stat().st_size for path in fields(listing, "path")} == {100_000}


def test_named_sets_download_once_and_know_their_patients(server):
    d1 = listed("d1")
    assert fields(d1, "patient") == ["cohen-1", "nih-7", "nih-7"]
    assert "paper's own" in d1.origin
    assert len(set(fields(listed("kermany"), "patient"))) == 4
    assert class_counts(listed("covid_healthy").examples) == {"Covid": 2, "Healthy": 2}
    d3 = listed("d3")
    assert len(class_counts(d3.examples)) == 5
    assert "rebuilt" in d3.origin
    assert listed("d3") == d3
    assert len(server.starts) == 4


def test_a_busy_host_is_asked_again(server):
    server.faults = [503, 429]
    assert_kermany_is_whole()
    assert server.starts == [0, 0, 0]


def test_a_cut_download_is_resumed(server):
    server.faults = ["cut"]
    assert_kermany_is_whole()
    assert server.starts[-1] > 0


def test_a_cut_download_is_resumed_by_the_next_command(server):
    server.faults = ["cut", *[503] * (download.ATTEMPTS - 1)]
    with pytest.raises(UserError, match="503"):
        listed("kermany")
    assert_kermany_is_whole()
    assert server.starts[-1] > 0


def test_a_host_that_cannot_resume_is_read_from_the_start(server):
    server.faults, server.resumes = ["cut"], False
    assert_kermany_is_whole()


def test_a_refusal_says_what_to_fetch_by_hand(server):
    server.faults = [403]
    with pytest.raises(UserError, match=r"403.*by hand.*ChestXRay2017\.zip.*CXR_JAX_DATA"):
        listed("kermany")
    assert len(server.starts) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("ozturk", PAGE, "not a sound zip"),
        ("ozturk", zipped(ARCHIVES["ozturk"])[:-100], "not a sound zip"),
        ("ozturk", zipped(ARCHIVES["ozturk"]).replace(bytes(999), b"\1" * 999, 1), "CRC"),
        ("ozturk", zipped(ARCHIVES["ozturk"][:2]), "instead of"),
        ("ozturk", zipped(["x/README.md"]), "no folder"),
        ("ozturk", zipped(["x/../../escaped"]), "escapes"),
        ("cohen_metadata", PAGE, "not a whole table"),
        ("cohen_metadata", METADATA[:-20], "not a whole table"),
        ("cohen_metadata", b"\x8b\x1f\xff", "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_reply_is_refused_and_not_cached(server, tmp_path, name, content, message):
    right, server.files[name] = server.files[name], content
    with pytest.raises(UserError, match=message):
        listed("d1")
    assert not list(tmp_path.rglob("escaped"))
    server.files[name] = right
    assert len(listed("d1").examples) == 3


def test_a_download_past_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="past the limit"):
        listed("kermany")


def test_an_archive_that_swells_is_refused_before_unpacking(server, tmp_path):
    with zipfile.ZipFile(tmp_path / "large.zip", "w") as archive:
        archive.writestr("a/x.png", "")
        archive.infolist()[0].file_size = download.MAX_BYTES + 1
    with pytest.raises(UserError, match="swells"):
        listed(tmp_path / "large.zip")
    assert not list(tmp_path.rglob("x.png"))


def test_a_full_disk_keeps_the_download(server, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", fail)
        with pytest.raises(UserError, match="No space left"):
            listed("kermany")
    assert_kermany_is_whole()
    assert len(server.starts) == 1


def test_a_thinned_cache_is_built_again(server):
    Path(listed("kermany").examples[0].path).unlink()
    assert_kermany_is_whole()


def test_an_archive_fetched_by_hand_stands_in(server, tmp_path):
    archive = tmp_path / "ChestXRay2017.zip"
    archive.write_bytes(PAGE)
    with pytest.raises(UserError, match=f"Cannot use {archive}"):
        listed("kermany", root=str(tmp_path))
    assert archive.read_bytes() == PAGE
    archive.write_bytes(server.files["kermany"])
    assert_kermany_is_whole(root=str(tmp_path))
    assert archive.exists()
    assert not server.starts


@pytest.mark.parametrize("form", ["zip", "folder"])
def test_a_local_kermany_serves_the_sets_that_draw_on_it(server, tmp_path, monkeypatch, form):
    content = server.files.pop("kermany")
    if form == "zip":
        (tmp_path / "ChestXRay2017.zip").write_bytes(content)
    else:
        write_images(tmp_path / "kermany", *ARCHIVES["kermany"])
    monkeypatch.setenv("CXR_JAX_DATA", str(tmp_path))
    listing = listed("d2")
    assert class_counts(listing.examples) == named.COUNTS["d2"]
    assert set(fields(listing, "part")) == {""}


def test_a_local_copy_comes_first_and_says_so(server, tmp_path, monkeypatch):
    write_table(tmp_path / "d2.csv", "path,label", "x.png,a")
    monkeypatch.setenv("CXR_JAX_DATA", str(tmp_path))
    assert "local copy" in listed("d2").origin
    assert not server.starts
