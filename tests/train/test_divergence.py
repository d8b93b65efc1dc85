import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import assert_same_run, checkpoints, identical, progress_of, write_idx


@pytest.fixture
def poisoned(gradus, data):
    """Settings for black images, of which those given are white. These become infinite when normalized."""
    start = gradus.train(data(shape=(8, 8, 3)), model__name="resnet20", num_epochs=2).export

    def make(count, white):
        images, labels = np.zeros((count, 8, 8, 3), np.uint8), (np.arange(count) % 10).astype(np.uint8)
        validation = images[:10].copy(), labels[:10]
        images[white] = 255
        return {
            "data__source": write_idx(gradus.folder / "poisoned", (images, labels), validation),
            "data__train_transforms": [{"normalize": {"mean": 0, "std": 1e-5}}] * 8,
            "data__shuffle": False,
            "model__weights": start,
            "optimizer": "{name: adamw, learning_rate: 0.001, weight_decay: 0.1}",
            "ema__decay": 0.9,
            "checkpoint": "{every_steps: 1, keep: 0}",
            "num_epochs": 1,
        }

    return make


def all_finite(folder):
    return all(
        np.isfinite(x).all() for path in checkpoints(folder).values() for x in load_file(path).values()
    )


@pytest.mark.parametrize("steps", [1, 4])
def test_an_update_that_is_not_finite_is_skipped_whole(gradus, poisoned, steps):
    run = gradus.train(**poisoned(96, 41), batch_size=32 // steps, gradient_accumulation_steps=steps)
    before, skipped, after = (load_file(run.checkpoints[update * steps]) for update in (1, 2, 3))
    assert identical(skipped, before)
    assert (before["state.ema.updates"], after["state.ema.updates"]) == (1, 2)
    assert not np.array_equal(after["fc.weight"], before["fc.weight"])
    assert run.stderr == (
        f"warning: step {2 * steps}: the update is not finite, and is skipped (1 so far); "
        "fix: if more follow, lower optimizer.learning_rate\n"
    )
    assert run.logged("train", "skipped_updates") == [1]
    assert all_finite(run.folder)


def test_an_update_that_was_lost_before_a_stop_stays_lost(gradus, poisoned):
    common = poisoned(96, 41) | {"batch_size": 8, "gradient_accumulation_steps": 4}
    gradus.train(**common, num_train_steps=7, run_dir="cut")
    assert_same_run(gradus.train(**common, run_dir="cut"), gradus.train(**common))


def test_a_run_that_stays_not_finite_fails_after_ten_updates(gradus, poisoned):
    common = poisoned(60, slice(12, None)) | {"batch_size": 4, "run_dir": "run"}
    best = gradus.train(**common, num_train_steps=2).checkpoints[2]
    with gradus.started(**common | {"checkpoint": "{every_steps: 1, keep: 2}"}) as process:
        _, stderr = process.communicate()
    assert process.returncode == 1
    assert "error: step 4: the loss or its gradient is not finite, and stayed so for 10 updates" in stderr
    kept = checkpoints(gradus.folder / "run")
    assert list(kept) == [2, 11, 12]
    assert progress_of(kept[12])["skipped_updates"] == 9
    assert all_finite(gradus.folder / "run")
    assert gradus.evaluate("run", "--use=best")["model"].endswith(best.name)
