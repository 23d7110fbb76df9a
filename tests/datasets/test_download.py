"""Tests of dataset downloads, from a mock server on loopback."""

import gzip
import hashlib
import io
import socket
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from test_course_readers import RCV1_TOKENS
from test_reuters import SGML

import workbench
from workbench.core.errors import Cancelled, WorkbenchError
from workbench.core.progress import Progress
from workbench.reporting.dataset_summary import fetch_dataset

TOPICS_FILE = "rcv1v2.topics.qrels.gz"


class DownloadHandler(BaseHTTPRequestHandler):
    """A handler that serves `server.responses`, a queue for each file whose last response repeats.

    A response is the file's bytes, an HTTP status code, or "truncated".
    """

    def do_GET(self):
        file_name = self.path[1:]
        self.server.requested_files.append(file_name)
        responses = self.server.responses.get(file_name, [404])
        response = responses.pop(0) if len(responses) > 1 else responses[0]
        if isinstance(response, int):
            self.send_error(response)
            return
        should_compress = self.server.gzip_mode == "on request" and "gzip" in self.headers["Accept-Encoding"]
        body = gzip.compress(responses[-1]) if should_compress else responses[-1]
        self.send_response(200)
        if should_compress or (self.server.gzip_mode == "by suffix" and file_name.endswith(".gz")):
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:10] if response == "truncated" else body)


@pytest.fixture
def server(monkeypatch):
    http_server = ThreadingHTTPServer(("127.0.0.1", 0), DownloadHandler)
    http_server.responses = {}
    http_server.requested_files = []
    http_server.gzip_mode = None
    threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    yield http_server
    http_server.shutdown()
    http_server.server_close()


@pytest.fixture
def rcv1_entry(server, monkeypatch):
    """Redirect the catalog's RCV1 entry to a small copy on `server`, which has no topic hierarchy."""
    entry = workbench.catalog()["rcv1"]
    texts = {f"lyrl2004_tokens_test_pt{index}.dat.gz": f".I 2{index}\n.W\noil\n" for index in range(4)}
    texts |= {"lyrl2004_tokens_train.dat.gz": RCV1_TOKENS, TOPICS_FILE: "GCAT 7 20 21\nCCAT 1 9 22 23\n"}
    server.responses |= {name: [gzip.compress(text.encode())] for name, text in texts.items()}
    checksums = {TOPICS_FILE: hashlib.sha256(server.responses[TOPICS_FILE][0]).hexdigest()}
    base_url = f"http://127.0.0.1:{server.server_port}"
    downloads = tuple(
        replace(download, urls=[f"{base_url}/{download.file_name}"], sha256=checksums.get(download.file_name))
        for download in entry.downloads
    )
    monkeypatch.setitem(workbench.catalog(), "rcv1", replace(entry, downloads=downloads, row_count=7))
    return workbench.catalog()["rcv1"]


@pytest.fixture
def serve_reuters(server, monkeypatch):
    """Return a function that serves an archive on `server`, and redirects the catalog's Reuters entry to it."""

    def serve_archive(members, url_paths=("a.tar.gz",), sha256=None, port=server.server_port):
        members = {f"reut2-{number:03}.sgm": b"" for number in range(22)} | members
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        server.responses["a.tar.gz"] = [buffer.getvalue()]
        entry = workbench.catalog()["reuters"]
        urls = [f"http://127.0.0.1:{port}/{path}" for path in url_paths]
        checksum = sha256 or hashlib.sha256(buffer.getvalue()).hexdigest()
        download = replace(entry.downloads[0], urls=urls, sha256=checksum)
        monkeypatch.setitem(workbench.catalog(), "reuters", replace(entry, downloads=(download,)))

    return serve_archive


@pytest.mark.parametrize("gzip_mode", [None, "by suffix", "on request"])
def test_download_handles_content_encoding_and_missing_optional_file(server, rcv1_entry, gzip_mode):
    server.gzip_mode = gzip_mode
    fetch_dataset("rcv1", Progress())
    assert len(workbench.survey("rcv1").dataset) == 7


def test_download_retries_transient_errors(server, rcv1_entry):
    server.responses[TOPICS_FILE][:0] = [503, "truncated"]
    fetch_dataset("rcv1", Progress())
    assert rcv1_entry.state == "here"
    assert server.requested_files.count(TOPICS_FILE) == 3


def test_second_download_skips_completed_files(server, rcv1_entry, run_cli, home):
    server.responses[TOPICS_FILE][:0] = [403] * 3
    assert "HTTP 403 Forbidden" in " ".join(run_cli("data", "get", "rcv1").stderr.split())
    assert rcv1_entry.state == "not here"
    server.requested_files.clear()
    assert run_cli("data", "get", "rcv1").exit_code == 0
    assert set(server.requested_files) == {TOPICS_FILE, "rcv1.topics.hier.orig"}
    assert [path.name for path in (home / "downloads").iterdir()] == ["rcv1"]


@pytest.mark.parametrize(
    "invalid_content", [b"<html>Moved</html>", gzip.compress(b".I 7\n.W\noil\n")], ids=["html", "too few rows"]
)
def test_download_discards_invalid_file_without_checksum(server, rcv1_entry, invalid_content):
    file_name = "lyrl2004_tokens_train.dat.gz"
    valid_responses = server.responses[file_name]
    server.responses[file_name] = [invalid_content]
    with pytest.raises(WorkbenchError):
        fetch_dataset("rcv1", Progress())
    assert not rcv1_entry.is_available
    server.responses[file_name] = valid_responses
    fetch_dataset("rcv1", Progress())
    assert rcv1_entry.is_available


def test_download_falls_back_to_second_url(serve_reuters, run_cli):
    serve_reuters({"reut2-000.sgm": SGML}, url_paths=["missing", "a.tar.gz"])
    assert run_cli("data", "get", "reuters").exit_code == 0
    assert len(workbench.survey("reuters", set={"data.positive": "oil"}).dataset) == 3


def test_archive_extraction_prevents_path_traversal(serve_reuters, tmp_path, home):
    serve_reuters({"reut2-000.sgm": SGML, "../../../escaped": b"x", str(tmp_path / "absolute"): b"x"})
    directory = fetch_dataset("reuters", Progress())
    assert {path.parent for name in ("escaped", "absolute") for path in tmp_path.rglob(name)} == {directory}


def test_checksum_mismatch_leaves_no_files(serve_reuters, run_cli, home):
    serve_reuters({"reut2-000.sgm": SGML}, sha256="0" * 64)
    result = run_cli("data", "get", "reuters")
    assert result.exit_code == 1
    assert list((home / "downloads").iterdir()) == []
    assert "wrong checksum" in result.stderr


def test_cancelled_download_leaves_no_files(serve_reuters, home):
    serve_reuters({"reut2-000.sgm": SGML})
    progress = Progress()
    progress.cancel_event.set()
    with pytest.raises(Cancelled):
        fetch_dataset("reuters", progress)
    assert list((home / "downloads").iterdir()) == []


def test_connection_error_names_files_and_directory(serve_reuters, run_cli, home):
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        serve_reuters({}, port=non_listening_socket.getsockname()[1])
        assert f"reuters21578.tar.gz in {home / 'downloads' / 'reuters'}" in run_cli("data", "get", "reuters").stderr
