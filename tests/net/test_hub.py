"""Weights by name, from a stand-in for the hub on loopback. Large files redirect to another server."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import hf_hub_download, try_to_load_from_cache

COMMIT = "1" * 40
CONFIG = {"input_size": [1, 8, 8], "crop_pct": 1, "mean": [0.5], "std": [0.5]}
SETTINGS = {"model__weights": "lab/tiny", "num_train_steps": 1}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if self.server.hub.tells_sizes or name not in ("Content-Length", "X-Linked-Size"):
                self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub = self.server.hub
        hub.requests.append((self.path, self.headers["Authorization"], self.headers["Range"]))
        name, body = self.path.split("/")[-1], hub.weights
        if refusal := hub.refuse(self):
            self.answer(*refusal)
        elif self.path == "/stored":
            first = int(self.headers["Range"][6:-1]) if self.headers["Range"] and hub.has_ranges else 0
            headers = {"Content-Length": len(body) - first}
            headers["Content-Range"] = f"bytes {first}-{len(body) - 1}/{len(body)}"
            sent = hub.spoil(body)[first:] if self.command == "GET" else b""
            self.answer(206 if first else 200, headers if first else {"Content-Length": len(body)}, sent)
        elif not self.path.startswith("/lab/tiny/"):
            self.answer(404, {})
        elif name == "config.json":
            text = json.dumps({"architecture": "mnist_cnn", "pretrained_cfg": hub.config}).encode()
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
        self.weights, self.config, self.commit, self.requests = weights, CONFIG, COMMIT, []
        self.spoil, self.has_ranges, self.tells_sizes = lambda body: body, True, True
        self.refuse = lambda request: None  # Or a status and headers.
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


def cache_of(gradus):
    return gradus.folder / "cache/huggingface/hub"


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_busy_server_is_asked_again_when_it_says(gradus, data, hub, status):
    times = {"HEAD": [], "GET": []}

    def refuse_each_once(request):
        if request.path.endswith("config.json"):
            times[request.command].append(time.monotonic())
            return (status, {"Retry-After": 1}) if len(times[request.command]) == 1 else None

    hub.refuse = refuse_each_once
    assert f"the server answered {status}; trying again in 1 s" in gradus.train(data(), **SETTINGS).stderr
    assert all(second - first >= 1 for first, second, *_ in times.values())


def test_a_server_that_asks_for_hours_is_not_waited_for(gradus, data, hub):
    hub.refuse = lambda request: (429, {"Retry-After": 7200})
    assert "asks to wait 7200 s" in failure(gradus, data)


def test_a_connection_that_keeps_breaking_gets_there_while_it_makes_progress(gradus, data, hub):
    ends = iter(range(1, 100))
    hub.spoil = lambda body: body[: next(ends) * len(body) // 7]
    gradus.train(data(), **SETTINGS)
    assert not list(cache_of(gradus).rglob("*.incomplete"))


def test_a_connection_without_a_length_may_break(gradus, data, hub):
    ends = iter([1000])
    hub.tells_sizes, hub.spoil = False, lambda body: body[: next(ends, None)]
    gradus.train(data(), **SETTINGS)


def test_a_token_may_expire_between_two_requests(gradus, data, hub):
    hub.refuse = lambda request: request.command == "GET" and (401, {})
    assert "the token has expired" in failure(gradus, data)


@pytest.mark.parametrize(("refuses_head", "status"), [("/stored", 405), ("/", 405), ("/", 403)])
def test_servers_may_refuse_head_and_tell_no_sizes(gradus, data, hub, refuses_head, status):
    hub.tells_sizes = False
    hub.refuse = lambda request: (
        request.command == "HEAD" and request.path.startswith(refuses_head) and (status, {})
    )
    gradus.train(data(), **SETTINGS)


def test_a_partial_file_of_another_host_is_used_but_never_written_to(gradus, data, hub):
    blob = cache_of(gradus) / "models--lab--tiny/blobs" / hashlib.sha256(hub.weights).hexdigest()
    blob.parent.mkdir(parents=True)
    with open(f"{blob}.incomplete", "wb", buffering=0) as theirs:
        theirs.write(hub.weights[:1000])

        def write_meanwhile(body):
            theirs.write(hub.weights[1000:2000])
            return body

        hub.spoil = write_meanwhile
        gradus.train(data(), **SETTINGS)
        theirs.write(b"still going")
    assert ("/stored", None, "bytes=1000-") in hub.requests
    assert blob.read_bytes() == hub.weights


def test_a_damaged_partial_file_is_fetched_again(gradus, data, hub):
    blob = cache_of(gradus) / "models--lab--tiny/blobs" / hashlib.sha256(hub.weights).hexdigest()
    blob.parent.mkdir(parents=True)
    blob.with_suffix(".incomplete").write_bytes(bytes(1000))
    gradus.train(data(), **SETTINGS)
    assert blob.read_bytes() == hub.weights


def test_a_branch_that_lacks_a_file_in_the_cache_is_resolved_again_for_both_files(gradus, data, hub):
    hf_hub_download("lab/tiny", "config.json", cache_dir=cache_of(gradus), endpoint=hub.urls[0], token=False)
    hub.commit, hub.config = "2" * 40, CONFIG | {"mean": [0.25]}
    hub.refuse = lambda request: COMMIT in request.path and (404, {})
    assert gradus.train(data(), **SETTINGS).config["data"]["val_transforms"][-1]["normalize"]["mean"] == 0.25
    assert hub.commit in try_to_load_from_cache("lab/tiny", "model.safetensors", cache_of(gradus))


def test_a_pull_request_after_timms_prefix_is_asked_for_and_cached_as_the_hubs_client_does(gradus, data, hub):
    gradus.train(data(), **SETTINGS | {"model__weights": "hf-hub:lab/tiny@refs/pr/1"})
    ours = hub.requests[0][0]
    assert try_to_load_from_cache("lab/tiny", "model.safetensors", cache_of(gradus), revision="refs/pr/1")
    hub.requests.clear()
    options = {"cache_dir": gradus.folder / "theirs", "endpoint": hub.urls[0], "token": False}
    hf_hub_download("lab/tiny", "config.json", revision="refs/pr/1", **options)
    assert ours in [path for path, *_ in hub.requests]


def test_an_expired_token_is_named_and_can_be_left_out(gradus, data, hub):
    expired = 401, {"X-Error-Message": "Invalid credentials in Authorization header"}
    hub.refuse = lambda request: request.headers["Authorization"] and expired
    assert "the token has expired" in failure(gradus, data)
    gradus.env["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    gradus.train(data(), **SETTINGS)


def test_a_slow_hub_is_given_the_time_that_the_variable_says(gradus, data, hub):
    hub.refuse = lambda request: time.sleep(2)
    gradus.env["HF_HUB_ETAG_TIMEOUT"] = "0.2"
    assert "has not answered within 0.2 s" in failure(gradus, data)


def test_a_long_download_shows_its_progress_in_a_log(gradus, data, hub):
    hub.refuse = lambda request: time.sleep(2.1 if request.path == "/stored" else 0)
    assert "MiB/s" in gradus.train(data(), **SETTINGS).stderr
