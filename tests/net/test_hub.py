"""Weights by name, from a stand-in for the hub on loopback. As there, large files redirect to another server."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import try_to_load_from_cache

COMMIT = "1" * 40
CONFIG = {"input_size": [1, 8, 8], "crop_pct": 1, "mean": [0.5], "std": [0.5]}
SETTINGS = {"model__weights": "lab/tiny", "num_train_steps": 1}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.path, self.headers["Authorization"], self.headers["Range"]))
        name, body = self.path.split("/")[-1], hub.weights
        if self.path == "/stored":
            first = int(self.headers["Range"][6:-1]) if self.headers["Range"] and hub.has_ranges else 0
            headers = {"Content-Length": len(body) - first}
            headers["Content-Range"] = f"bytes {first}-{len(body) - 1}/{len(body)}"
            sent = hub.spoil(body)[first:] if self.command == "GET" else b""
            self.answer(206 if first else 200, headers if first else {"Content-Length": len(body)}, sent)
        elif not self.path.startswith("/lab/tiny/"):
            self.answer(404, {})
        elif name == "config.json":
            text = json.dumps({"architecture": "mnist_cnn", "pretrained_cfg": CONFIG}).encode()
            etag = hashlib.sha1(b"blob %d\0%s" % (len(text), text)).hexdigest()
            self.answer(200, {"X-Repo-Commit": hub.commit, "ETag": f'"{etag}"'}, text)
        else:
            headers = {
                "X-Repo-Commit": hub.commit,
                "X-Linked-Size": len(body),
                "Location": hub.urls[1] + "/stored",
            }
            self.answer(302, headers | {"X-Linked-Etag": f'"{hashlib.sha256(body).hexdigest()}"'})

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Hub:
    def __init__(self, weights):
        self.weights, self.commit, self.requests = weights, COMMIT, []
        self.spoil, self.has_ranges = lambda body: body, True
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        self.urls = [f"http://127.0.0.1:{server.server_port}" for server in self.servers]
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()


@pytest.fixture
def hub(gradus, data):
    hub = Hub(gradus.train(data(), num_train_steps=1).export.read_bytes())
    gradus.env |= {"HF_ENDPOINT": hub.urls[0], "HF_TOKEN": "hf_secret"}
    yield hub
    for server in hub.servers:
        server.shutdown()
        server.server_close()


def failure(gradus, data, name="lab/tiny"):
    return gradus("train", data(), f"--model.weights={name}", status=2).stderr


def test_a_download_lands_in_the_usual_cache_and_is_made_once(gradus, data, hub):
    gradus.train(data(), **SETTINGS)
    cached = try_to_load_from_cache("lab/tiny", "model.safetensors", gradus.folder / "cache/huggingface/hub")
    assert (gradus.folder / cached).read_bytes() == hub.weights
    hub.requests.clear()
    gradus.train(data(), **SETTINGS)
    gradus.train(data(), **SETTINGS | {"model__weights": f"lab/tiny@{COMMIT}"})
    assert hub.requests == []


def test_the_token_goes_to_the_hub_alone(gradus, data, hub):
    run = gradus.train(data(), **SETTINGS)
    assert {(path == "/stored", token) for path, token, _ in hub.requests} == {
        (False, "Bearer hf_secret"),
        (True, None),
    }
    assert "hf_secret" not in run.stdout + run.stderr
    assert not [path for path in gradus.files() if b"hf_secret" in path.read_bytes()]


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_that_broke_off_goes_on(gradus, data, hub, has_ranges):
    hub.spoil = lambda body: body[:1000]
    assert "the download failed" in failure(gradus, data)
    hub.spoil, hub.has_ranges = lambda body: body, has_ranges
    hub.requests.clear()
    gradus.train(data(), **SETTINGS)
    assert ("/stored", None, "bytes=1000-") in hub.requests


def test_a_spoilt_download_is_not_kept(gradus, data, hub):
    hub.spoil = lambda body: body[:-1] + bytes([body[-1] ^ 1])
    assert "does not match its checksum" in failure(gradus, data)
    hub.spoil = lambda body: body
    gradus.train(data(), **SETTINGS)


def test_a_commit_that_is_a_path_is_refused(gradus, data, hub):
    hub.commit = "../../elsewhere"
    assert "lacks the commit" in failure(gradus, data)


def test_a_wrong_name_and_working_offline_are_explained(gradus, data, hub):
    assert "the hub answered 404" in failure(gradus, data, "lab/tinny")
    hub.requests.clear()
    assert "cannot be read" in failure(gradus, data, "lab/model.safetensors")
    gradus.env["HF_HUB_OFFLINE"] = "1"
    assert "HF_HUB_OFFLINE is set" in failure(gradus, data)
    assert hub.requests == []
