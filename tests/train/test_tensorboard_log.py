"""What a run writes, as TensorBoard's own reader sees it."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from harness import assert_close, checkpoints, identical


def events(run, name):
    return EventAccumulator(
        str(run.folder / "tensorboard" / name), {"histograms": 0}, purge_orphaned_data=False
    ).Reload()


def test_a_resumed_run_shows_each_step_once(gradus, data):
    common = {"data__source": data(50), "batch_size": 1, "log_every_steps": 10, "run_dir": "run"}
    first = gradus.train(**common, num_epochs=3)
    checkpoints(first.folder)[150].unlink()
    run = gradus.train(**common, num_epochs=4)
    assert "at step 100, from" in run.stdout
    assert run.logged("step", "step") == list(range(10, 201, 10))
    for folder, section, kind in (
        ("train", "step", "step"),
        ("train", "epoch", "train"),
        ("validation", "epoch", "eval"),
    ):
        for figure in ("loss", "accuracy"):
            points = events(run, folder).Scalars(f"{section}/{figure}")
            assert [point.step for point in points] == run.logged(kind, "step")
            assert [point.value for point in points] == list(np.float32(run.logged(kind, figure)))
    assert any(node.name.startswith("conv1/") for node in events(run, "train").Graph().node)
    assert events(run, "train").Tags()["histograms"] == []


@pytest.mark.parametrize("steps", [1, 2])
def test_histograms_show_the_weights_and_the_last_gradient(gradus, data, steps):
    common = {"data__source": data(), "batch_size": 8, "gradient_accumulation_steps": steps, "num_epochs": 2}
    run = gradus.train(**common, tensorboard__histograms=True)
    train, squares = events(run, "train"), 0
    for name, weight in run.weights.items():
        assert [event.step for event in train.Histograms(f"weights/{name}")] == [4, 8]
        last = train.Histograms(f"weights/{name}")[-1].histogram_value
        assert (last.num, last.min, last.max) == (weight.size, weight.min(), weight.max())
        squares += train.Histograms(f"gradients/{name}")[-1].histogram_value.sum_squares
    assert_close(np.sqrt(squares), run.logged("train", "gradient_norm")[-1])

    without = gradus.train(**common, tensorboard__enabled=False)
    assert not (without.folder / "tensorboard").exists()
    assert identical(without.weights, run.weights)
