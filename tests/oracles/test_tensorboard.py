import subprocess

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import (
    STORE_EVERYTHING_SIZE_GUIDANCE,
    EventAccumulator,
)

from harness import BIN


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    subprocess.run([BIN / "write_events", folder], check=True)
    return lambda run: EventAccumulator(
        str(folder / run), STORE_EVERYTHING_SIZE_GUIDANCE, purge_orphaned_data=False
    ).Reload()


def nodes_of(events):
    """By name, once it is checked that names are unique and that inputs come before their users."""
    nodes = {}
    for node in events.Graph().node:
        assert node.name not in nodes
        assert all(name in nodes for name in node.input)
        nodes[node.name] = node
    return nodes


def shape_of(node):
    return [axis.size for axis in node.attr["_output_shapes"].list.shape[0].dim]


def test_scalars(load):
    points = [(point.step, point.value) for point in load("curves").Scalars("loss")]
    assert points == [(step, np.float32(1 / step)) for step in range(1, 51)]


def test_histograms(load):
    events = load("curves")
    assert [sum(event.histogram_value.bucket) for event in events.Histograms("weights")] == [1000] * 50
    counts = events.Histograms("counts")[0].histogram_value  # Of 0, 0, 1, 15 and 60.
    assert (counts.min, counts.max, counts.num, counts.sum, counts.sum_squares) == (0, 60, 5, 76, 3826)
    assert counts.bucket_limit == pytest.approx(range(2, 62, 2))
    assert counts.bucket == list(np.histogram([0, 0, 1, 15, 60], 30)[0])
    constant = events.Histograms("constant")[0].histogram_value
    assert (constant.bucket_limit, constant.bucket) == ([2], [3])


def test_odd_numbers_and_text_do_no_harm(load):
    events = load("oddities")
    np.testing.assert_equal([point.value for point in events.Scalars("odd")], [np.nan, -np.inf, np.inf, 0.5])
    assert events.Scalars(r"größe/<b>\x0a\xff")[0].step == 2**40
    assert events.Tags()["histograms"] == ["some finite"]
    assert events.Histograms("some finite")[0].histogram_value.bucket == [1, *[0] * 28, 1]
    names = [name for name, node in nodes_of(events).items() if node.op == "placeholder"]
    assert names == ["a/b", "a/b_1", "a", "_", "_x_0", r"\xff", "add_6", "a/c/_"]


def test_a_resumed_run_shows_each_step_once_and_rising(load):
    points = [(point.step, point.value) for point in load("resumed").Scalars("loss")]
    assert points == [(step, 1 if step <= 100 else 2) for step in range(1, 201)]


@pytest.mark.parametrize(
    ("model", "groups"),
    [("mnist_cnn", "conv1 conv2 fc1 fc2"), ("resnet20", "conv1 bn1 layer1 layer2 layer3 fc")],
)
def test_a_run_is_its_layers_and_a_few_groups(load, model, groups):
    nodes = nodes_of(load(model))
    expected = {*groups.split(), "loss", "evaluation", "gradients", "optimizer", "state", "step"}
    expected |= (
        {"evaluation_2"} if "bn1" in groups else set()
    )  # The call that measures batch-norm statistics.
    assert {name.split("/")[0] for name in nodes if "/" in name} == expected
    assert sum("/" not in name for name in nodes) < 25


def test_each_convolution_is_in_its_layer_with_its_shape(load):
    nodes = nodes_of(load("resnet20"))
    layers = [
        name.removesuffix("/weight")
        for name, node in nodes.items()
        if len(shape_of(node)) == 4 and node.op == "variable" and not name.startswith("state/")
    ]
    assert len(layers) == 21
    for layer in layers:
        assert nodes[f"{layer}/conv2d"].input[1] == f"{layer}/weight"
        assert nodes[f"evaluation/{layer}/conv2d"].input[1] == f"{layer}/weight"
        assert nodes[f"gradients/{layer}/conv2d_weight_gradient"].input[0] in nodes[f"{layer}/conv2d"].input
    assert shape_of(nodes["layer2/0/conv1/conv2d"]) == [-1, 16, 16, 32]
    assert nodes["layer2/0/relu_1"].input == ["layer2/0/add"]
