"""What a run tells a monitoring server on loopback, and the Weights & Biases client offline."""

import base64
import email
import io
import json
import signal
import socket
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
import yaml
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

import torch_models
from harness import as_arguments, examples, identical, read_until

USER, PASSWORD, TOKEN = "ada-the-user", "p@ss: #wörd", "tok.en-123"
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
NAMES = ["loss", "accuracy", "top_k_categorical_accuracy"]
NAMES += [f"val_{name}" for name in NAMES]
HANG = None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        server.calls.append(
            SimpleNamespace(line=f"{self.command} {self.path}", headers=self.headers, body=body)
        )
        status, reply = server.first if self.path == "/api/training" else server.later
        if status is HANG:
            server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(gradus):
    gradus.env["no_proxy"] = "127.0.0.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.closing = [], threading.Event()
        server.first, server.later = (200, b"17"), (200, b"")
        server.url = f"http://127.0.0.1:{server.server_port}/api/"
        server.login = {"server__url": server.url, "server__user": USER, "server__password": PASSWORD}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def lines_of(server):
    return [call.line.replace(" /api/training", " ") for call in server.calls]


def assert_no_secrets(run):
    files = [path.read_bytes() for path in run.folder.rglob("*") if path.is_file()]
    for secret in (USER, PASSWORD[:8], TOKEN, BASIC[6:]):
        assert not any(secret.encode() in content for content in [*files, (run.stdout + run.stderr).encode()])


def files_in(upload):
    form = email.message_from_bytes(
        f"Content-Type: {upload.headers['Content-Type']}\n\n".encode() + upload.body
    )
    (part,) = form.get_payload()
    assert form.get_content_type() == "multipart/form-data"
    assert part["Content-Disposition"] == 'form-data; name="file_to_upload"; filename="model.tar.gz"'
    with tarfile.open(fileobj=io.BytesIO(part.get_payload(decode=True)), mode="r:gz") as archive:
        return {name: archive.extractfile(name).read() for name in archive.getnames()}


def go_offline(gradus):
    gradus.env = {name: value for name, value in gradus.env.items() if not name.startswith("WANDB_")}
    gradus.env |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(gradus.folder)}


def test_the_four_calls(gradus, data, server):
    settings = {"title": 'a "first" try', "description": "two\nlines", "model__freeze": "[conv1]"}
    settings |= {"num_epochs": 2, "schedule": "{name: exponential, interval: epoch}", "server__upload": True}
    run = gradus.train(data(), **server.login, **settings)
    assert lines_of(server) == [
        "POST ",
        "PUT /model_info/17",
        *["PUT /metric/17"] * 2,
        "POST /upload_saved_model/17",
    ]
    assert {call.headers["Authorization"] for call in server.calls} == {BASIC}
    assert {call.headers["Content-Type"] for call in server.calls[:4]} == {"application/json"}
    assert run.stderr == ""
    assert_no_secrets(run)

    registration, size, *epochs = (json.loads(call.body) for call in server.calls[:4])
    args = {key: value for key, value in run.config.items() if key not in ("server", "title", "description")}
    assert registration == {
        "args": args,
        "description": "two\nlines",
        "title": 'a "first" try',
        "git_tag": "",
    }

    model = torch_models.MnistCnn(side=8)
    model.load_state_dict(load_file(run.export))
    images, labels = map(torch.tensor, examples(10, seed=1))
    with FlopCounterMode(display=False) as products:
        logits = model(images[:, None] / 255)
    assert list(size) == ["n_flops", "n_params"]
    assert size["n_params"] == sum(w.numel() for name, w in model.named_parameters() if "conv1" not in name)
    assert isinstance(size["n_flops"], int)
    assert 1 < size["n_flops"] / (products.get_total_flops() / 10) < 1.05  # PyTorch counts only the products.

    for epoch, body in enumerate(epochs):
        figures = {entry["name"]: entry["value"] for entry in body["values"]}
        assert (body["epoch"], list(figures)) == (epoch, [*NAMES, "lr"])
        assert figures["lr"] == run.logged("train", "learning_rate")[epoch]
        for name in ("loss", "accuracy"):
            assert figures[name] == run.logged("train", name)[epoch]
            assert figures[f"val_{name}"] == run.logged("eval", name)[epoch]
    assert (
        figures["val_top_k_categorical_accuracy"]
        == (logits.topk(5).indices == labels[:, None]).sum().item() / 10
    )

    packed = files_in(server.calls[-1])
    assert packed == {f"export/{path.name}": path.read_bytes() for path in run.export.parent.iterdir()}
    assert not list(run.folder.glob("*.gz"))


FLAT = """
model_name: ResNet20CIFAR
factor: 4
num_classes: 10
input_size: [8, 8, 1]
num_epochs: 2
checkpoint_dir: saved
export_dir: saved
experiment_name: X
log_dir: logs
title: Hello
dataloader: {batch_size: 16, train_list: [Normalize], val_list: [Normalize]}
export: {strategy_cloud: upstride, tensorrt: {export: true}}
wandb_params: {use_wandb: true, project: birds, run_name: first}
"""


def test_upstrides_config_is_reported_in_its_own_words(gradus, data, server):
    go_offline(gradus)
    (gradus.folder / "a.yml").write_text(FLAT)
    login = ["--server.url", server.url, "--server.user", USER, "--server.password", PASSWORD]
    process = gradus("train", data(), "--yaml_config", "a.yml", *login, "--wandb.python", sys.executable)
    assert process.stderr == ""
    config = yaml.safe_load((gradus.folder / "logs/X/conf.yml").read_text())
    assert (config["model_name"], config["dataloader"]["batch_size"]) == ("ResNet20CIFAR", 16)
    config.pop("server", None)
    body = json.loads(server.calls[0].body)
    assert body["args"] | {"title": body["title"], "description": ""} == config
    assert files_in(server.calls[-1]).keys() == {
        "X/model.safetensors",
        "X/model.onnx",
        "X/TensorRT_FP16/model.onnx",
    }

    (path,) = gradus.folder.glob("saved/X/wandb/offline-run-*/*.wandb")
    opening, *_ = (record.run for record in records_in(path) if record.HasField("run"))
    assert (opening.project, opening.display_name) == ("birds", "first")
    assert config.items() <= values_of(opening.config.update).items()


def test_a_token_serves_all_calls_and_a_resumed_run_keeps_its_id(gradus, data, server):
    server.first, folder = (201, b'"a/b c"'), data()
    for epochs in (1, 2):
        run = gradus.train(
            folder, server__url=server.url, server__token=TOKEN, num_epochs=epochs, run_dir="run"
        )
        assert_no_secrets(run)
    assert lines_of(server) == ["POST ", *["PUT /model_info/a%2Fb%20c", "PUT /metric/a%2Fb%20c"] * 2]
    assert {call.headers["Authorization"] for call in server.calls} == {f"Bearer {TOKEN}"}
    last = json.loads(server.calls[-1].body)
    assert (last["epoch"], [entry["name"] for entry in last["values"]]) == (1, NAMES)


def test_a_given_id_needs_no_registration(gradus, data, server):
    gradus.train(data(), **server.login, server__id="007", num_epochs=1, steps_per_eval=0)
    assert lines_of(server) == ["PUT /model_info/007", "PUT /metric/007"]
    assert [entry["name"] for entry in json.loads(server.calls[1].body)["values"]] == NAMES[:3]


@pytest.mark.parametrize(("missing", "calls"), [("url", []), ("user", []), ("password", ["POST "])])
def test_half_a_login_is_warned_of(gradus, data, server, missing, calls):
    run = gradus.train(data(), **server.login | {f"server__{missing}": '""'}, num_epochs=1)
    assert f"server.{missing}" in run.stderr
    assert lines_of(server) == calls


def test_401_at_the_registration_ends_the_run_and_loses_no_work(gradus, data, server):
    server.first = (401, b"")
    stderr = gradus(
        "train", data(), *as_arguments(server.login), "--num_epochs=1000000", "--run_dir=run", status=2
    ).stderr
    assert "does not accept the credentials" in stderr
    assert PASSWORD not in stderr
    assert lines_of(server) == ["POST "]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((500, b"17"), "the server answered 500"),
        ((307, b"17"), "the server answered 307"),
        ((200, b"<html>"), "the answer is no id"),
        ((200, b'{"id": 1}'), "the answer is no id"),
        ((HANG, b""), "Timeout"),
    ],
)
def test_after_any_other_failed_registration_the_run_goes_on_unreported(gradus, data, server, answer, cause):
    server.first = answer
    timeout = 0.5 if answer[0] is HANG else 10
    run = gradus.train(
        data(), **server.login, server__upload=True, server__timeout_seconds=timeout, num_epochs=2
    )
    assert f"the registration failed ({cause}" in run.stderr
    assert lines_of(server) == ["POST "]


def test_a_refused_connection_changes_nothing_but_for_a_warning(gradus, data, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = gradus.train(
            data(), **server.login | {"server__url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        )
    assert run.stderr.count("warning: ") == 1
    assert "the registration failed" in run.stderr
    assert identical(run.weights, gradus.train(data()).weights)


@pytest.mark.parametrize("status", [401, 500])
def test_later_calls_that_fail_are_each_tried_and_warned_of_once(gradus, data, server, status):
    server.later = (status, b"")
    run = gradus.train(data(), **server.login, server__upload=True, num_epochs=3)
    assert len(server.calls) == 6
    assert run.stderr.count(f"the server answered {status}") == 3


def test_a_server_that_hangs_is_given_up_at_the_end(gradus, data, server):
    server.later = (HANG, b"")
    settings = {"server__id": 1, "server__upload": True, "server__timeout_seconds": 0.5, "num_epochs": 2}
    assert "could not send the export (Timeout" in gradus.train(data(), **server.login, **settings).stderr


def test_training_and_a_signal_do_not_wait_for_a_call(gradus, data, server):
    server.first = (HANG, b"")
    with gradus.started(data(), **server.login, server__timeout_seconds=86400, num_epochs=10**6) as process:
        read_until(process, "eval epoch: 3")
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 143


@pytest.mark.parametrize(
    "given", ["url=http://ada:hush@127.0.0.1", "url=127.0.0.1?key=hush", "token=hush\thush"]
)
def test_a_refused_value_is_not_repeated(gradus, given):
    assert "hush" not in gradus.refuses(f"--server.{given}")


def records_in(path):
    """A .wandb file is a LevelDB log: after 7 bytes, pieces of records in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, record = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        record += content[at + 7 : at + 7 + size]
        at += 7 + size
        at += -at % 32768 if -at % 32768 < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(record)
            record = b""


def values_of(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_the_wandb_client_records_the_config_and_every_epoch(gradus, misleading_data, server):
    go_offline(gradus)
    (gradus.folder / "json.py").write_text("raise SystemExit('a file of the user')")
    wandb = f"{{enabled: true, project: birds, run_name: first, python: {sys.executable}}}"
    run = gradus.train(misleading_data, **server.login, wandb=wandb, num_epochs=3)
    assert run.stderr == "", (run.folder / "wandb/follower.log").read_text()
    assert_no_secrets(run)

    (path,) = run.folder.glob("wandb/offline-run-*/*.wandb")
    records = list(records_in(path))
    opening, *_ = (record.run for record in records if record.HasField("run"))
    assert (opening.project, opening.display_name) == ("birds", "first")
    assert opening.run_id == (run.folder / "wandb/run-id").read_text()
    config = {key: value for key, value in values_of(opening.config.update).items() if key != "_wandb"}
    assert config == {key: value for key, value in run.config.items() if key != "server"}

    history = [values_of(record.history.item) for record in records if record.HasField("history")]
    losses = run.logged("eval", "loss")
    assert [(row["epoch"], row["val_loss"]) for row in history] == list(enumerate(losses))
    assert all(set(NAMES) < set(row) for row in history)
    summary = values_of(item for record in records for item in record.summary.update)
    assert (summary["best_val_loss"], summary["best_epoch"]) == (min(losses), losses.index(min(losses)))
    assert [record.exit.exit_code for record in records if record.HasField("exit")] == [0]


@pytest.mark.parametrize(
    ("python", "warning"), [("false", "follower.log says why"), ("./none", "check wandb.python")]
)
def test_without_a_working_wandb_client_the_run_goes_on(gradus, data, python, warning):
    run = gradus.train(data(), wandb__enabled=True, wandb__python=python, num_epochs=2)
    assert run.stderr.count(warning) == 1
