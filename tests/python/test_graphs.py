"""The graph API, against NumPy and PyTorch."""

import ast
import gc
import subprocess
import threading
import time

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.nn import functional

import gradus as gd
from gradus import nn, optim
from harness import ROOT, assert_close

X = np.random.default_rng(0).uniform(0.5, 2, (3, 4, 5)).astype(np.float32)


def value_of(tensor, feeds=None):
    with gd.Session(tensor.graph):
        return tensor.eval(feeds)


def test_a_block_sets_the_default_graph_for_its_own_thread():
    outer, seen = gd.get_default_graph(), []
    with gd.Graph() as graph:
        inner = gd.constant(1.0)
        thread = threading.Thread(target=lambda: seen.append(gd.get_default_graph()))
        thread.start()
        thread.join()
        with pytest.raises(gd.Error, match="inside"):
            gd.reset_default_graph()
    assert (inner.graph, (inner + 1).graph, gd.ones([]).graph, seen) == (graph, graph, outer, [outer])
    gd.reset_default_graph()
    assert gd.get_default_graph() is not outer
    with pytest.raises(gd.Error, match="different graphs"):
        inner + gd.constant(1.0)


def test_an_interactive_session_is_the_default_until_it_is_closed():
    session = gd.InteractiveSession()
    x = gd.Variable([1.0, 2.0])
    x.assign_add([1, 1]).run()
    assert (x - [3, 3]).eval().tolist() == [-1, 0]
    x.initializer.run()
    scalar = gd.placeholder()
    assert (scalar.shape, (x * scalar).eval(feed_dict={scalar: 2}).tolist()) == ((), [2, 4])
    session.close()
    with pytest.raises(gd.Error, match="no default session"):
        x.eval()
    with pytest.raises(gd.Error, match="is closed"):
        session.run(x)


def test_a_run_gives_the_structure_of_its_fetches_and_assigns_at_its_end():
    a, b = gd.Variable(1), gd.Variable(2)
    with gd.Session() as session:
        swap = gd.group(a.assign(b), b.assign(a))
        assert session.run({"both": (a, [b, a]), "swap": swap}) == {"both": (1, [2, 1]), "swap": None}
        assert session.run([a, b]) == [2, 1]
        gd.global_variables_initializer().run()
        assert session.run([a, b]) == [1, 2]
        assert session.run([]) == []
        swap.run()
        assert [session.run([a, a.initializer])[0], a.eval()] == [2, 1]


def test_results_and_tensors_outlive_their_session_and_graph():
    with gd.Graph():
        x = gd.placeholder(shape=[None], name="x")
        doubled = x * 2
    with gd.Session(x.graph) as session:
        results = [session.run(doubled, {"x": [number]}) for number in range(3)]
    del x, session
    gc.collect()
    assert (np.concatenate(results).tolist(), doubled.shape) == ([0, 2, 4], (None,))


@pytest.mark.parametrize(
    "code",
    [
        "2 - x * X / 3 + (X - x) + 1 / x",
        "-x + abs(-x) + x**2 + x**3 + x**-1 + x**0.5 + x**1.5 + x**0",
        "1.0 * (x > 1) + (x <= X) + (X < x) + (x >= 1.5)",
        "x[0] @ X[1].T + X[0] @ m.transpose(x[1])",
        "m.sum(x, (0, 2)) + m.mean(x) + m.max(x, 0)[:, 0] + m.sum(x, ())[0, :, 0]",
        "m.min(x, -1, keepdims=True) + m.maximum(x, 1) + m.where(x > 1, x, -1)",
        "m.reshape(m.transpose(x, (2, 0, 1)), (5, -1))",
        "m.exp(x) + m.log(x) + m.sin(x) + m.tanh(x) + m.sqrt(x) + m.floor(x) + m.ones_like(x)",
        "m.linspace(0, 11, 23)",
    ],
)
def test_operators_and_functions_are_numpys(code):
    assert_close(
        value_of(eval(code, {"x": gd.constant(X), "X": X, "m": gd})), eval(code, {"x": X, "X": X, "m": np})
    )


def test_random_indices_are_numpys():
    random = np.random.default_rng(1)
    parts = [
        0,
        -1,
        2,
        -3,
        None,
        slice(None),
        slice(1, None),
        slice(None, -1),
        slice(None, None, -2),
        slice(2, 0, -1),
    ]
    x = gd.constant(X)
    with gd.Session():
        for _ in range(200):
            key = [parts[i] for i in random.integers(len(parts), size=random.integers(4))]
            if random.random() < 0.5:
                key.insert(random.integers(len(key) + 1), ...)
            np.testing.assert_array_equal(x[tuple(key)].eval(), X[tuple(key)], strict=True, err_msg=str(key))


def test_random_numbers_follow_the_seed_and_change_with_each_run():
    def draws(seed):
        with gd.Graph(seed), gd.Session():
            noise = gd.random_normal([5000], 3, 2)
            return noise.eval(), noise.eval(), gd.Variable(gd.random_uniform([100], -2, -1)).eval()

    first, second, uniform = draws(1)
    assert (first.mean(), first.std()) == pytest.approx((3, 2), abs=0.1)
    assert -2 <= uniform.min() < uniform.max() < -1
    assert [np.array_equal(first, other) for other in (second, draws(1)[0], draws(2)[0])] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("name", ["gpu:0", "/gpu:0", "/device:GPU:0"])
def test_a_device_is_noted_and_its_lack_is_told_by_the_run(name):
    with gd.device(name):
        x = gd.placeholder() * 2
        with gd.device(None):
            y = x + 1
    assert (x.device, y.device) == ("gpu:0", None)
    with gd.device(name), pytest.raises(gd.Error, match="fix: "):
        value_of(gd.Variable(1.0) * 2)


def test_a_run_spans_devices():
    with gd.device("reference"):
        x = gd.Variable(X)
        squares = x * x
    with gd.device("/cpu:0"):
        total = gd.sum(squares)
    assert_close(value_of(gd.grad(total, x)), 2 * X)


def test_dlpack_goes_in_and_out():
    x = gd.placeholder(shape=[None, 4])
    given = torch.arange(12.0, dtype=torch.float64).reshape(4, 3).T
    result = value_of(x + gd.constant(torch.ones(4)), {x: given})
    assert torch.equal(torch.from_dlpack(result), given.float() + 1)
    assert torch.from_dlpack(result).data_ptr() == result.ctypes.data


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            lambda: optim.sgd(0.1, 0.9, nesterov=True, weight_decay=0.01),
            lambda p: torch.optim.SGD(p, 0.1, 0.9, nesterov=True, weight_decay=0.01),
        ),
        (
            lambda: optim.adamw(0.01, 0.8, 0.9, 1e-3, weight_decay=0.1),
            lambda p: torch.optim.AdamW(p, 0.01, (0.8, 0.9), 1e-3, 0.1),
        ),
    ],
)
def test_layers_train_as_pytorchs_do(ours, theirs):
    torch.manual_seed(0)
    conv, norm, last = (
        torch.nn.Conv2d(2, 4, (3, 2), (2, 1), bias=False),
        torch.nn.BatchNorm2d(4),
        torch.nn.Linear(4, 3),
    )
    torch.nn.init.zeros_(last.bias)
    images, labels = torch.randn(6, 2, 9, 8), torch.arange(6) % 3

    scope = nn.Scope(training=True)
    kernel = gd.init.constant(conv.weight.detach().permute(2, 3, 1, 0))
    x = gd.constant(images.permute(0, 2, 3, 1))
    x = nn.conv2d(scope["conv"], x, 4, (3, 2), stride=(2, 1), padding=(0, 1, 2, 0), weight=kernel)
    x = gd.global_avg_pool(gd.max_pool(gd.relu(nn.batch_norm(scope["norm"], x))))
    loss = gd.mean(
        gd.cross_entropy(nn.dense(scope[0], x, 3, weight=gd.init.constant(last.weight.detach().T)), labels)
    )
    step = ours().minimize(loss)

    optimizer = theirs([*conv.parameters(), *norm.parameters(), *last.parameters()])
    with gd.Session() as session:
        for _ in range(4):
            y = functional.max_pool2d(norm(conv(functional.pad(images, (2, 0, 0, 1)))).relu(), 2)
            expected = functional.cross_entropy(last(y.mean((2, 3))), labels)
            optimizer.zero_grad()
            expected.backward()
            optimizer.step()
            assert_close(session.run([loss, step])[0], expected.item())
        assert_close(scope["norm"].state("running_var", [4], gd.init.ones()).eval(), norm.running_var)


def test_each_optimizer_has_its_own_state():
    w = gd.Variable(0.0)
    first = optim.sgd(learning_rate=1, momentum=0.5)
    steps = [first.minimize(w), optim.sgd(1, 0.5).minimize(w), first.minimize(w)]
    with gd.Session():
        assert [step.run() or w.eval() for step in steps] == [-1, -2, -3.5]


def test_a_step_leaves_the_graphs_other_models_alone():
    scope = nn.Scope(training=True)
    inputs = [gd.placeholder(shape=[None, 5]) for _ in range(2)]
    shared = nn.batch_norm(scope["shared"], inputs[0])
    nn.batch_norm(scope["other"], shared + inputs[1])
    step = optim.adamw(0.1, weight_decay=1).minimize(gd.mean(shared**3))
    with gd.Session():
        step.run({inputs[0]: X[0]})
        for name, moves in [("shared", True), ("other", False)]:
            for variable in ("weight", "running_var"):
                assert np.any(scope[name].state(variable, [5], gd.init.ones()).eval() != 1) == moves


def test_whole_numbers_stay_whole_when_they_are_only_moved():
    big = [2**24 + 1]
    for tensor in (gd.cast(big, gd.i32), gd.reshape(big, [1]), gd.transpose(big), gd.broadcast_to(big, [1])):
        assert value_of(tensor).tolist() == big


def test_mistakes_in_a_notebook_are_told_in_its_terms():
    x = gd.placeholder(shape=[None, 3])
    with pytest.raises(TypeError, match=r"^an argument has the wrong type"):
        nn.dense(nn.Scope(), x, 2.5)
    nn.dense(nn.Scope(), x, 2)
    with pytest.raises(gd.Error, match="reset_default_graph"):
        nn.dense(nn.Scope(), x, 3)


def test_other_threads_go_on_during_a_run():
    x = gd.placeholder(shape=[700, 700])
    product, ticks, done = x @ x, [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(time.monotonic())

    thread = threading.Thread(target=tick)
    with gd.Session(device="reference"):
        thread.start()
        start = time.monotonic()
        product.eval({x: np.ones((700, 700))})
        third = (time.monotonic() - start) / 3
    done.set()
    thread.join()
    assert any(start + third < moment < start + 2 * third for moment in ticks)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("gd.ones([2, 3]) @ gd.ones([2, 3])", "matmul: the columns of f32 [2, 3] do not match"),
        ("value_of(p * 2)", "placeholder"),
        ("value_of(p, {p: [1, 2]})", "was fed f32 [2]"),
        ("value_of(p, {p: 'a'})", "takes numbers"),
        ("value_of(p, {'q': 1})", "nothing named 'q'"),
        ("gd.constant([1, 2]) * 0.5", "cannot hold"),
        ("gd.constant(2**40)", "cannot hold"),
        ("gd.constant([])", "size"),
        ("gd.where(p == 0, 1, p)", "gradus.equal"),
        ("p * (p != 0)", "gradus.equal"),
        ("gd.placeholder(np.float64)", "has no float64"),
        ("gd.device('tpu').__enter__()", 'no device "tpu"'),
        ("gd.Session(threads=-1)", "threads"),
        ("optim.sgd(0.1).minimize(p)", "nothing to train"),
    ],
)
def test_a_mistake_raises_an_error(code, message):
    with pytest.raises(gd.Error) as raised:
        eval(code, globals() | {"p": gd.placeholder()})
    assert message in str(raised.value)


def test_tensorboard_reads_the_graph_and_the_curves():
    x = nn.dense(nn.Scope()["layer"], gd.placeholder(shape=[None, 3], name="x"), 2)
    with gd.EventWriter("logs", x.graph) as board:
        board.scalar("loss", np.float32(0.5), 7)
        board.histogram("w", X, 7)
    events = EventAccumulator("logs").Reload()
    assert {"x", "layer/weight"} <= {node.name for node in events.Graph().node}
    assert [(point.step, point.value) for point in events.Scalars("loss")] == [(7, 0.5)]
    assert events.Histograms("w")[0].histogram_value.num == X.size


def test_the_stub_is_the_extensions(tmp_path):
    def declared(path):
        kinds = ast.FunctionDef | ast.AnnAssign
        return [ast.dump(node) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kinds)]

    command = [
        ROOT / ".deps/package/bin/python",
        "-m",
        "nanobind.stubgen",
        "-m",
        "gradus._core",
        "-o",
        tmp_path / "core.pyi",
        "-p",
        ROOT / "python/stub_patterns.txt",
    ]
    subprocess.run(command, cwd=ROOT / "build/release/python", check=True, capture_output=True)
    assert declared(tmp_path / "core.pyi") == declared(ROOT / "python/gradus/_core.pyi")
