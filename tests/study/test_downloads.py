import hashlib
import io
import tarfile
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from zipfile import ZipFile

import numpy as np
import pytest

from lgei.study.downloads import LISTING, download_datasets

PCD = (
    b"VERSION 0.7\nFIELDS x y z\nSIZE 8 8 8\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\n"
    b"POINTS 2\nDATA ascii\n0.1 2 3\n4 5 6\n"
)
FILES = {"a1.bin": b"one", "a2.bin": b"two", "b.pcd": PCD, "7.json": b"label", "m/w.txt": b"walk"}
SETS = [
    'target = "raw"\nnumbers = [1, 2]\nfiles = { "{n}.bin" = "a{n}.bin" }',
    'target = "raw"\nchecksum = "points"\nfiles = { "b.pcd" = "b.pcd" }',
    'target = "labels"\nextract = "*"',
    'target = "m.zip"\nsource = "m"\npack = \'.*txt\'',
]
CHECKSUM_INPUTS = {
    "raw/1.bin": b"one",
    "raw/2.bin": b"two",
    "raw/b.pcd": np.array([0.1, 2, 3, 4, 5, 6], "<f4").tobytes(),
    "labels/2.json": b"label",
    "m.zip": hashlib.sha256(b"walk").digest(),
}


@pytest.fixture
def listing(tmp_path):
    header = '[[set]]\ncredit = "test"\nrepository = "owner/name"\ncommit = "abc"\n'
    (path := tmp_path / "public.toml").write_text("\n".join(header + entry for entry in SETS))
    lines = (f"{name} {hashlib.sha256(data).hexdigest()}" for name, data in CHECKSUM_INPUTS.items())
    path.with_suffix(".sha256").write_text("\n".join(lines))
    return path


@pytest.fixture
def server(monkeypatch):
    """Mock GitHub on loopback. `server.faults` maps a file to its next (status, body) responses."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    repository = io.BytesIO()
    with tarfile.open(fileobj=repository, mode="w:gz") as archive:
        for name, content in FILES.items():
            member = tarfile.TarInfo(f"name-abc/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    bodies = {f"/owner/name/raw/abc/{name}": content for name, content in FILES.items()}
    bodies["/owner/name/archive/abc.tar.gz"] = repository.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(name := self.path.rpartition("/")[2])
            faults = server.faults.get(name)
            status, body = faults.pop() if faults else (200, bodies.get(self.path))
            self.send_response(404 if body is None else status)
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_every_kind_of_set_survives_a_rate_limit(tmp_path, listing, server):
    server.faults = {name: [(429, b"")] * 2 for name in ("a1.bin", "abc.tar.gz")}
    assert download_datasets(listing, tmp_path, server.url) == []
    assert (tmp_path / "raw/1.bin").read_bytes() == b"one"
    assert (tmp_path / "raw/b.pcd").read_bytes() == PCD
    assert (tmp_path / "labels/2.json").read_bytes() == b"label"
    with ZipFile(tmp_path / "m.zip") as archive:
        assert archive.read("m/w.txt") == b"walk"


@pytest.mark.parametrize("body", [b"", b"<!doctype html><p>Sign in"])
def test_invalid_body_is_not_kept_and_only_it_is_requested_again(tmp_path, listing, server, body):
    server.faults = {name: [(200, body)] * 20 for name in ("a1.bin", "b.pcd", "abc.tar.gz")}
    assert len(download_datasets(listing, tmp_path / "data", server.url)) == 4
    assert [path.name for path in (tmp_path / "data").rglob("*.*")] == ["2.bin"]
    server.requests, server.faults = [], {}
    assert download_datasets(listing, tmp_path / "data", server.url) == []
    assert server.requests == ["a1.bin", "b.pcd", "abc.tar.gz", "abc.tar.gz"]


def test_corrupt_local_file_is_replaced(tmp_path, listing, server):
    (tmp_path / "raw").mkdir()
    for name in ("raw/1.bin", "m.zip"):
        (tmp_path / name).write_text("<html>")
    assert download_datasets(listing, tmp_path, server.url) == []
    assert (tmp_path / "raw/1.bin").read_bytes() == b"one"


def test_project_listing_reports_each_set_and_the_manual_downloads(tmp_path, server, capsys):
    failures = "\n".join(download_datasets(LISTING, tmp_path, server.url))
    assert all(
        entry["repository"] in failures for entry in tomllib.loads(LISTING.read_text())["set"]
    )
    output = capsys.readouterr().out
    assert "github.com/GWxuan/ReID3D" in output
    assert str(tmp_path / "motion/utd_mhad_depth.zip") in output
