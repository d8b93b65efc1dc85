"""`gradus serve`, as real clients meet it."""

import base64
import io
import json
import shutil
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from PIL import Image
from scipy.special import softmax

from harness import Gradus, assert_close
from pictures import scene, write_photos
from serving import head, reply_on, serving

CLASSES = ["<b>", "rose", "été"]
INFER = "/v2/models/model/infer"


@pytest.fixture(scope="module")
def gradus(tmp_path_factory):
    gradus = Gradus(tmp_path_factory.mktemp("serving"))
    write_photos(gradus.folder / "photos", dict.fromkeys(CLASSES, 12), side=30)
    gradus.train("photos", recipe="scratch", model="resnet20", imgsz=24, batch=8, epochs=2, run_dir="run")
    for i in range(5):
        Image.fromarray(scene(40 + i, 60, seed=i)).save(gradus.folder / f"{i}.jpg")
    return gradus


@pytest.fixture(scope="module")
def photos(gradus):
    """Each file's bytes, and what `predict` says of it."""
    lines = gradus("predict", "run", *(f"{i}.jpg" for i in range(5)), "--json").stdout.splitlines()
    return [((gradus.folder / line["path"]).read_bytes(), line) for line in map(json.loads, lines)]


@pytest.fixture(scope="module")
def server(gradus):
    with serving(gradus, "run") as started:
        yield started


def assert_same_answer(actual, expected):
    assert actual.keys() == expected.keys()
    assert actual["label"] == expected["label"]
    assert_close(actual["probabilities"], expected["probabilities"])


def test_curl_gets_predicts_answers_from_a_body_and_from_a_form(gradus, server, photos):
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")

    def curl(*options):
        command = [
            "curl",
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            *options,
            f"http://{server.address}/predict",
        ]
        return [json.loads(line) for line in subprocess.check_output(command, cwd=gradus.folder).splitlines()]

    assert_same_answer(*curl("--data-binary", "@0.jpg"), photos[0][1])
    assert_same_answer(*curl("--data-binary", "@0.jpg", "-H", "Transfer-Encoding: chunked"), photos[0][1])
    answers = curl("-F", "a=@1.jpg", "-F", "button=send", "-F", "b=@2.jpg")
    assert [answer["path"] for answer in answers] == ["1.jpg", "2.jpg"]
    for answer, (_, expected) in zip(answers, photos[1:3], strict=True):
        assert_same_answer(answer, expected)


def test_the_query_takes_predicts_options(gradus, server, photos):
    options = ["--top=2", "--min-confidence=100%", "--heatmaps=maps", "--json"]
    expected = json.loads(gradus("predict", "run", "0.jpg", *options).stdout)
    answer = server.post("/predict?top=2&min_confidence=1&heatmap=1", photos[0][0])
    assert_same_answer(answer, expected)
    assert (answer["unsure"], len(answer["top"])) == (True, 2)
    assert_close(answer["evidence"], expected["evidence"])
    drawn = base64.b64decode(answer["heatmap"].removeprefix("data:image/png;base64,"))
    assert np.array_equal(Image.open(io.BytesIO(drawn)), Image.open(gradus.folder / expected["heatmap"]))
    assert "no parameter" in server.post("/predict?tpo=2", photos[0][0], status=400)["error"]


def test_tritonclient_with_its_defaults_gets_predicts_answers(server, photos):
    with triton.InferenceServerClient(server.address) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("model", "1")
        assert not client.is_model_ready("other")
        assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
        metadata = client.get_model_metadata("model")
        assert [tensor["shape"] for tensor in metadata["inputs"]] == [[-1], [-1, 3, 24, 24]]
        assert metadata["classes"] == CLASSES
        for shape in ([5], [5, 1]):
            given = triton.InferInput("picture", shape, "BYTES")
            given.set_data_from_numpy(np.array([content for content, _ in photos], object).reshape(shape))
            result = client.infer("model", [given], request_id="7")
            assert result.get_response()["id"] == "7"
            assert_close(result.as_numpy("probabilities"), [line["probabilities"] for _, line in photos])
        given.set_data_from_numpy(np.array([[b"no picture"]] * 5, object))
        with pytest.raises(triton.InferenceServerException, match="picture 0"):
            client.infer("model", [given])
        assert client.is_server_live()


@pytest.mark.parametrize("binary", [True, False])
def test_the_image_input_is_that_of_the_onnx_file(gradus, server, binary):
    images = np.random.default_rng(0).random((3, 3, 24, 24), np.float32)
    logits = onnxruntime.InferenceSession(gradus.folder / "run/export/model.onnx").run(
        ["logits"], {"image": images}
    )
    given = triton.InferInput("image", list(images.shape), "FP32").set_data_from_numpy(images, binary)
    with triton.InferenceServerClient(server.address) as client:
        result = client.infer(
            "model", [given], outputs=[triton.InferRequestedOutput("probabilities", binary)]
        )
    assert ("data" in result.get_output("probabilities")) != binary
    assert_close(result.as_numpy("probabilities"), softmax(logits[0], 1))


def tensor(**fields):
    return json.dumps({"inputs": [{"name": "picture", "datatype": "BYTES", "shape": [1]} | fields]})


def test_json_carries_a_picture_in_base64(server, photos):
    [output] = server.post(INFER, tensor(data=[base64.b64encode(photos[0][0]).decode()]))["outputs"]
    assert_close(output["data"], photos[0][1]["probabilities"])


IMAGE = {"name": "image", "datatype": "FP32", "shape": [1, 3, 24, 24]}
WRONG_REQUESTS = [
    ("{", 400, "send an infer request"),
    ("[" * 100_000, 400, "nested"),
    ("[]", 400, "a list of one tensor"),
    (tensor(name="x", data=[""]), 400, 'no input "x"'),
    (tensor(datatype="FP32", data=[0]), 400, "give BYTES"),
    (tensor(), 400, "either data or"),
    (tensor(data=["?"]), 400, "not Base64"),
    (tensor(data=["", ""]), 400, "the 1 element"),
    (tensor(data=[], shape=[-1]), 400, "a count from 1"),
    (tensor(data=[], shape=[2**63]), 413, "over 64 pictures"),
    (tensor(parameters={"binary_data_size": 9}), 400, "0 bytes follow"),
    (tensor(**IMAGE | {"shape": [1, 24, 24, 3]}, data=[0]), 400, "[count, 3, 24, 24]"),
    (tensor(**IMAGE, data=[0]), 400, "1,728 numbers"),
    (tensor(**IMAGE, data=[1e300] * 1728), 400, "no finite number"),
    (" " * (17 << 20), 413, "as binary data"),
]


def test_a_wrong_request_is_told_its_cause(server):
    for body, status, cause in WRONG_REQUESTS:
        assert cause in server.post(INFER, body, status=status)["error"]
    text = tensor(parameters={"binary_data_size": 6}).encode()
    for length, cause in [(len(text), "cut short"), (10**6, "no length within")]:
        headers = {"Inference-Header-Content-Length": length}
        assert cause in server.post(INFER, text + struct.pack("<I", 2**32 - 1) + b"ab", headers, 400)["error"]
    assert 'ask for "model"' in server.post("/v2/models/other/infer", "", status=404)["error"]
    assert [server.ask("GET", path).status for path in ("/predict", "/%0d%0a" + "x" * 5000)] == [405, 404]
    assert reply_on(server.connect(b"\xff\x00 nonsense\r\n\r\n"))[0] == 400


def test_requests_that_arrive_together_each_get_their_own_answer(server, photos):
    """Among them are broken files, and pixels so large that the logits of their batch are not finite."""

    def ask(i):
        content, expected = photos[i % 5]
        if i % 7 == 0:
            assert "picture" in server.post("/predict", content[:300], status=400)["error"]
        elif i % 7 == 1:
            message = server.post(INFER, tensor(**IMAGE, data=[3e38] * 1728), status=400)["error"]
            assert "not finite" in message
            assert "run/" not in message
        elif i % 7 == 2:
            assert server.post(INFER, tensor(**IMAGE, data=[0.5] * 1728))["outputs"][0]["shape"] == [1, 3]
        else:
            assert_same_answer(server.post("/predict", content), expected)

    with ThreadPoolExecutor(24) as clients:
        list(clients.map(ask, range(280)))


def test_what_is_too_large_is_refused_before_it_is_read_or_decoded(server):
    status, answer = reply_on(server.connect(head(10**12)))
    assert (status, "64 MiB" in answer["error"]) == (413, True)
    assert "64 MiB" in server.post("/predict", iter([bytes(1 << 20)] * 65), status=413)["error"]
    Image.new("1", (9000, 9000)).save(content := io.BytesIO(), "PNG")
    assert "9000 x 9000" in server.post("/predict", content.getvalue(), status=413)["error"]
    assert "uncompressed" in server.post("/predict", b"x", {"Content-Encoding": "gzip"}, 415)["error"]


def test_slow_clients_time_out_and_hold_up_nobody(server, photos):
    stalled = [server.connect(sent) for sent in [head(100) + b"x", b"POST /predict HTTP/1.1\r\nHo"] * 20]
    trickling = server.connect(head(9 << 20) + bytes(8 << 20))  # A fast start earns it no time.
    assert_same_answer(server.post("/predict", photos[0][0]), photos[0][1])
    for _ in range(11):
        trickling.sendall(b"x")
        time.sleep(0.9)
    assert {reply_on(connection)[0] for connection in [*stalled, trickling]} == {408}


def test_a_full_queue_and_too_many_connections_get_503(gradus, photos):
    many = tensor(shape=[64], data=[base64.b64encode(photos[0][0]).decode()] * 64).encode()
    with serving(gradus, "run", "--threads=1") as server:
        waiting = [server.connect(head(len(many), INFER) + many) for _ in range(60)]
        assert {reply_on(connection)[0] for connection in waiting} == {200, 503}
    with serving(gradus, "run") as server:
        idle = [server.connect() for _ in range(512)]
        status, answer = reply_on(server.connect())
        assert (status, "512 connections" in answer["error"]) == (503, True)
        for connection in idle:
            connection.close()


def test_sigterm_finishes_what_has_begun(gradus, photos):
    content, expected = photos[0]
    with serving(gradus, "run") as server, server.connect():
        begun = [server.connect(head(len(content)) + content[:100]) for _ in range(4)]
        server.process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        for connection in begun:
            connection.sendall(content[100:])
            assert_same_answer(reply_on(connection)[1], expected)
        assert server.process.wait(5) == 0


def test_a_token_guards_everything_and_is_never_printed(gradus, photos):
    with serving(gradus, "run", "--name=flowers", GRADUS_SERVE_TOKEN="s3cret") as server:
        for headers in [{}, {"Authorization": "Bearer s3cre"}, {"Authorization": "s3cret"}]:
            assert "token" in server.post("/predict", photos[0][0], headers, 401)["error"]
            for path in ("/", "/v2/health/live", "/v2/models/flowers"):
                reply = server.ask("GET", path, headers=headers)
                assert (reply.status, reply.getheader("WWW-Authenticate")) == (401, "Bearer")
                assert b"rose" not in reply.content
        allowed = {"Authorization": "Bearer s3cret", "Host": "behind.a.proxy"}
        assert_same_answer(server.post("/predict", photos[0][0], allowed), photos[0][1])
        assert server.ask("GET", "/v2/models/flowers/ready", headers=allowed).status == 200
        server.process.terminate()
        assert "s3cret" not in server.greeting + "".join(server.process.communicate())


def test_without_a_token_it_serves_only_this_machine(gradus, server):
    assert server.ask("GET", "/").getheader("Content-Type").startswith("text/html")
    assert server.ask("GET", "/", headers={"Host": "localhost.example.com"}).status == 403
    assert "Origin" in server.post("/predict", b"", {"Origin": "http://example.com"}, 403)["error"]
    assert "--allow-unauthenticated" in gradus.fails("serve", "run", "--host=0.0.0.0", "--port=0")
    assert "Address already in use" in gradus.fails("serve", "run", f"--port={server.port}")
    assert "URL" in gradus.fails("serve", "run", "--name=a/b")
    without = Gradus(gradus.folder)
    without.env["GRADUS_SERVE_TOKEN"] = ""
    assert "is empty" in without.fails("serve", "run", "--port=0")
