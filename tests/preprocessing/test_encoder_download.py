"""Tests of sentence encoder downloads, from a mock hub on loopback that serves the real encoder's files."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from tables import save_csv
from test_embedding import ANIMALS, ENCODER_NAME, VEHICLES, model  # noqa: F401

from workbench.core.progress import Progress

FIRST_COMMIT = "a" * 40
SECOND_COMMIT = "b" * 40


class HubHandler(BaseHTTPRequestHandler):
    """A handler that serves `server.commits` as the Hugging Face Hub would."""

    def do_HEAD(self):
        self.send_headers()

    def do_GET(self):
        self.wfile.write(self.send_headers())

    def send_headers(self):
        """Record the request, send the response's headers, and return its body."""
        path = urlsplit(self.path).path
        self.server.requests.append((path, self.headers["User-Agent"]))
        commit = FIRST_COMMIT if FIRST_COMMIT in path else self.server.main_commit
        files = self.server.commits[commit]
        if "/tree/" in path:
            entries = [{"type": "file", "path": name, "size": len(data), "oid": commit} for name, data in files.items()]
            body = json.dumps(entries).encode()
        else:
            body = next((data for name, data in files.items() if path.endswith(name)), b"")
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(model, monkeypatch):  # noqa: F811
    from huggingface_hub import try_to_load_from_cache

    files = {
        name: Path(try_to_load_from_cache(ENCODER_NAME, name)).read_bytes()
        for name in ("tokenizer.json", model.onnx_file)
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.commits = {
            FIRST_COMMIT: files,
            SECOND_COMMIT: files | {"tokenizer.json": files["tokenizer.json"] + b" "},
        }
        server.main_commit = FIRST_COMMIT
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def run_command(hub_home, *arguments):
    """Run workbench in a new process, with `hub_home` as the hub's cache."""
    environment = os.environ | {"HF_HOME": str(Path(hub_home).resolve()), "HF_HUB_ETAG_TIMEOUT": "1500000000"}
    environment.pop("HF_HUB_CACHE", None)
    command = [sys.executable, "-m", "workbench", *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_model_file_downloads_its_pinned_revision_once_and_without_telemetry(hub):
    data = save_csv(note=ANIMALS + VEHICLES, y=[0] * 10 + [1] * 10)
    settings = ["--set", "data.text=note", "--set", "features.embedding=mock/encoder", "--set", "split.kind=holdout"]
    run_command("trainer", "run", "--data", data, *settings)
    run_command("trainer", "runs", "export", "last", "--as", "model", "--out", "m.model")
    new_rows = save_csv("new.csv", note=["donkey", "motorbike"])

    hub.main_commit = SECOND_COMMIT
    predictions = run_command("recipient", "predict", "m.model", new_rows)
    request_count = len(hub.requests)
    assert run_command("trainer", "predict", "m.model", new_rows) == predictions
    assert len(hub.requests) == request_count
    assert [path for path, agent in hub.requests if "mock/encoder" not in path or "agent/" in agent] == []


def test_sentence_model_without_a_revision_uses_the_main_branch(model):  # noqa: F811
    assert len(model.revision) == 40
    assert replace(model, revision=None).load_runtime(Progress()).fingerprint == model.fingerprint


def test_runtime_disables_telemetry_before_it_imports_onnxruntime(write_file, monkeypatch):
    write_file("onnxruntime.py", "import os; print(os.environ.get('ORT_DISABLE_TELEMETRY')); raise SystemExit")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = "from workbench.preprocessing.text.sentence_encoder import EncoderRuntime; EncoderRuntime(None, None, ())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
