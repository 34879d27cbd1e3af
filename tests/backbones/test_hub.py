"""Downloads, against a local stand-in for the hub."""

import hashlib
import json
import os
import resource
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.backbones import stripes, write_images, write_resnet

NAME, COMMIT, WEIGHTS = "maker/tiny", "c0" * 20, "model.safetensors"


def checksum(name, content):
    if name == WEIGHTS:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Like the hub, it sends the weights on to another server: its `storage`."""

    def log_message(self, *_):
        pass

    def answer(self, status, headers=(), body=b"", length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def send_content(self, name, headers):
        server, content = self.server, self.server.files[name]
        fault = server.faults.pop(0) if server.faults and self.command == "GET" else None
        if fault == "busy":
            return self.answer(503, body=b"try later")
        if fault == "slow":
            time.sleep(0.3)
        start = 0 if fault == "no-range" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        body = bytes(len(content) - start) if fault == "damage" else content[start:]
        sent = body[:1000] if fault == "cut" else body
        return self.answer(206 if start else 200, headers, sent, len(body))

    def do_GET(self):
        server = self.server
        model, _, rest = self.path[1:].partition("/resolve/")
        name = rest.partition("/")[2]
        server.seen.append((self.command, name, dict(self.headers)))
        if model != NAME:
            return self.answer(401)
        headers = {"X-Repo-Commit": server.commit}
        if name not in server.files:
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
        tag = f'"{checksum(name, server.files[name])}"'
        if name == WEIGHTS and server.storage:
            headers |= {"X-Linked-Etag": tag, "X-Linked-Size": len(server.files[name])}
            return self.answer(302, headers | {"Location": server.storage.url + self.path})
        return self.send_content(name, headers | {"ETag": f"W/{tag}"})

    do_HEAD = do_GET


def serve(files, storage=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.storage, server.commit = files, storage, COMMIT
    server.faults, server.seen = [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server


def stop(server):
    server.shutdown()
    server.server_close()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    files = {path.name: path.read_bytes() for path in write_resnet(tmp_path / "own").iterdir()}
    server = serve(files, serve(files))
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server.cache = tmp_path / "home/hub/models--maker--tiny"
    yield server
    stop(server.storage)
    stop(server)


@pytest.fixture
def command(tmp_path):
    data = write_images(tmp_path / "data", *stripes(4))
    return ["train", data, "--folds", 0, "--no-report", "--threads", 1, "--overwrite"]


@pytest.fixture
def train(fewfit, command, tmp_path):
    def run(name=NAME, **options):
        return fewfit(*command, "-o", tmp_path / "run", "--backbone", name, **options)

    return run


def cached(hub):
    """The snapshot's files, after checking that every blob is whole."""
    assert {path.read_bytes() for path in hub.cache.glob("blobs/*")} <= set(hub.files.values())
    return {path.name for path in hub.cache.glob(f"snapshots/{COMMIT}/*")}


def test_a_download_fills_the_cache_once(hub, train, tmp_path):
    del hub.files["README.md"]
    assert f"downloading {NAME}" in train().stderr
    assert cached(hub) == {"config.json", WEIGHTS}
    assert (hub.cache / "refs/main").read_text() == COMMIT
    first = (tmp_path / "run/model.safetensors").read_bytes()
    hub.seen.clear()
    train()
    assert not hub.seen and (tmp_path / "run/model.safetensors").read_bytes() == first


def test_nothing_is_asked_without_a_backbone(hub, fewfit, command, tmp_path):
    fewfit(*command, "-o", tmp_path / "run", "--recipe", "plain-image", "--steps", 1)
    assert not hub.seen


def test_the_token_stays_with_the_hub(hub, train, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert "made-up" not in train().stderr
    assert {headers.get("Authorization") for *_, headers in hub.seen} == {"Bearer made-up"}
    assert [headers.get("Authorization") for *_, headers in hub.storage.seen] == [None]


@pytest.mark.parametrize(
    "faults, ranges",
    [
        (["cut", "busy"], [None, "bytes=1000-", "bytes=1000-"]),
        (["cut", "no-range"], [None, "bytes=1000-", None]),
        (["damage"], [None, None]),
    ],
)
def test_passing_faults_are_overcome(hub, train, faults, ranges):
    hub.storage.faults += faults
    train()
    assert WEIGHTS in cached(hub)
    assert [headers.get("Range") for *_, headers in hub.storage.seen] == ranges


def test_damaged_weights_are_not_kept(hub, train):
    hub.storage.faults += ["damage"] * 2
    assert "checksum does not match" in train(status=1).stderr
    assert WEIGHTS not in cached(hub)


def test_a_full_disk_leaves_no_piece(hub, train):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert "cannot store" in train(status=1, preexec_fn=limit).stderr
    assert WEIGHTS not in cached(hub)


def test_two_processes_share_one_download(hub, build, command, tmp_path):
    hub.storage.faults.append("slow")
    words = [str(word) for word in (build / "fewfit", *command, "--backbone", NAME, "-o")]
    jobs = [subprocess.Popen([*words, tmp_path / name]) for name in "ab"]
    assert [job.wait() for job in jobs] == [0, 0]
    assert len(hub.storage.seen) == 1 and WEIGHTS in cached(hub)


def test_refusals_come_before_the_weights(hub, train):
    assert "no such model" in train("maker/other", status=1).stderr
    assert "neither a folder" in train("../maker/tiny", status=2).stderr
    hub.commit = "../../elsewhere"
    assert "no checksum and commit" in train(status=1).stderr
    hub.commit = COMMIT
    hub.files["config.json"] = json.dumps({"architecture": "convnext_tiny"}).encode()
    assert "'convnext_tiny' is not supported" in train(status=1).stderr
    assert not hub.storage.seen


def test_a_cached_model_needs_no_network(hub, train, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "offline" in train(status=1).stderr and not hub.seen
    monkeypatch.delenv("HF_HUB_OFFLINE")
    train()
    (hub.cache / "snapshots" / COMMIT / "README.md").unlink()
    hub.RequestHandlerClass = lambda *_: None  # It hangs up without a word.
    train()


@pytest.mark.slow
def test_the_cache_is_shared_with_the_standard_client(hub, train, tmp_path, monkeypatch):
    download = pytest.importorskip("huggingface_hub").hf_hub_download
    train()
    path = download(NAME, WEIGHTS, cache_dir=hub.cache.parent, local_files_only=True)
    assert os.path.samefile(path, hub.cache / "blobs" / checksum(WEIGHTS, hub.files[WEIGHTS]))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "theirs"))
    for name in hub.files:
        download(NAME, name, cache_dir=tmp_path / "theirs", endpoint=hub.url)
    hub.seen.clear()
    train()
    assert not hub.seen
