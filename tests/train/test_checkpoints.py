"""Which checkpoints a run keeps, what they hold, and when it stops by itself."""

import fcntl
import json
import lzma
import os
import re
import zlib
from pathlib import Path

import numpy as np
import optax
import pytest
from safetensors.numpy import load_file

from harness import assert_close, assert_same_run, identical, metadata_of, progress_of, write_idx


def test_the_newest_stay_and_the_best_besides(gradus, misleading_data):
    def kept(keep):
        checkpoint = f"{{every_steps: 1, keep: {keep}, best_by: loss}}"
        run = gradus.train(misleading_data, batch_size=4, num_train_steps=11, checkpoint=checkpoint)
        assert f"best: {run.checkpoints[8]} (epoch 1)" in run.stdout
        return list(run.checkpoints)

    assert kept(2) == [8, 10, 11]
    assert kept(0) == list(range(1, 12))


@pytest.mark.parametrize(
    ("rule", "steps"),
    [
        ("every_epochs: 2", [8, 16, 20]),
        ("every_epochs: 0, every_steps: 7", [7, 14, 20]),
        ("every_epochs: 0, every_minutes: 0", [20]),
        ("every_minutes: 1e-12", list(range(1, 21))),
    ],
)
def test_when_checkpoints_are_saved(gradus, data, rule, steps):
    run = gradus.train(data(), batch_size=8, steps_per_eval=0, checkpoint=f"{{keep: 0, {rule}}}")
    assert list(run.checkpoints) == steps


def test_a_checkpoint_is_the_export_with_state_and_a_checksum(gradus, data):
    run = gradus.train(data(), num_epochs=1)
    tensors, metadata = load_file(run.checkpoints[1]), metadata_of(run.checkpoints[1])
    assert identical({name: x for name, x in tensors.items() if not name.startswith("state.")}, run.weights)
    assert len(tensors) == 2 * len(run.weights)
    exported = metadata_of(run.export) | {"settings": metadata["settings"]}
    assert dict(exported.items() - metadata.items()).keys() == {"feature_summary"}
    blank = run.checkpoints[1].read_bytes().replace(metadata["checksum"].encode(), b"crc32:00000000", 1)
    assert metadata["checksum"] == f"crc32:{zlib.crc32(blank):08x}"

    shown = json.loads(gradus("inspect", run.checkpoints[1], "--json").stdout)
    assert shown["metadata"] == metadata
    assert shown["tensors"] == {name: {"dtype": "F32", "shape": list(x.shape)} for name, x in tensors.items()}
    text = gradus("inspect", run.checkpoints[1]).stdout
    assert "a sound checkpoint, 16 tensors" in text
    assert re.search(r"^F32 +\[32, 1, 3, 3\] +conv1.weight$", text, re.MULTILINE)


def test_a_checkpoint_of_format_1_opens_and_resumes(gradus):
    """Never make this file anew. It stops inside an update, and the figures are its unbroken run's."""
    checkpoint = gradus.folder / "run/checkpoints/step-00000007.safetensors"
    checkpoint.parent.mkdir(parents=True)
    checkpoint.write_bytes(lzma.decompress(Path(__file__).with_name("format-1.safetensors.xz").read_bytes()))
    split = (
        (np.arange(16 * 16) * 37 % 251).astype(np.uint8).reshape(16, 4, 4),
        np.arange(16, dtype=np.uint8) % 2,
    )
    write_idx(gradus.folder / "data", split, split)
    (gradus.folder / "settings.json").write_text(metadata_of(checkpoint)["settings"])

    assert_close(gradus.evaluate("run", "--use=ema")["loss"], 0.740679)
    run = gradus.train("--config=settings.json", num_train_steps=12, run_dir="run")
    assert "resumed:    at step 7" in run.stdout
    assert_close(run.logged("train", "loss"), [0.741436, 0.710539])
    assert_close(gradus.evaluate("run", "--use=ema")["loss"], 0.711304)


def test_the_moving_average_is_that_of_optax(gradus, data):
    common = {"data__source": data(shape=(8, 8, 3)), "model__name": "resnet20", "checkpoint__keep": 0}
    run = gradus.train(**common, ema__decay=0.7, learning_rate=0.1)
    assert identical(run.last_weights, gradus.train(**common, learning_rate=0.1).last_weights)
    names = ["conv1.weight", "bn1.running_var", "fc.weight", "fc.bias"]
    ema = optax.ema(0.7)
    state = ema.init({name: run.weights[name] for name in names})
    for path in run.checkpoints.values():
        tensors = load_file(path)
        expected, state = ema.update({name: tensors[name] for name in names}, state)
        assert_close({name: tensors[f"state.ema.{name}"] for name in names}, expected)


def test_early_stopping_counts_across_a_resume(gradus, misleading_data):
    common = {"batch_size": 8, "checkpoint__best_by": "loss", "early_stopping__patience": 3, "num_epochs": 9}
    unbroken = gradus.train(misleading_data, **common)
    assert unbroken.logged("eval", "epoch") == [1, 2, 3, 4]
    assert "stopped early: the validation loss has not gained since epoch 1" in unbroken.stdout
    assert metadata_of(unbroken.export)["step"] == "4"
    gradus.train(misleading_data, **common, num_train_steps=10, run_dir="cut")
    for _ in range(2):
        assert_same_run(gradus.train(misleading_data, **common, run_dir="cut"), unbroken)
    longer = gradus.train(misleading_data, **common | {"early_stopping__patience": 4}, run_dir="cut")
    assert longer.logged("eval", "epoch") == [1, 2, 3, 4, 5]


def test_early_stopping_ignores_gains_below_min_delta(gradus, data):
    common = {"data__source": data(64, 64), "checkpoint__best_by": "loss", "early_stopping__patience": 2}
    assert len(gradus.train(**common).logged("eval", "loss")) == 5
    run = gradus.train(**common, early_stopping__min_delta=1)
    assert len(run.logged("eval", "loss")) == 3
    assert progress_of(run.checkpoints[3])["best"]["step"] == 3


def test_a_long_run_does_not_grow(gradus, data):
    def usage(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        figures = [int(re.search(rf"{field}:\s*(\d+)", status)[1]) for field in ("VmRSS", "Threads")]
        return [*figures, len(os.listdir(f"/proc/{pid}/fd"))]

    # A pipe of one page holds the run back until its line is read, so that no sample falls into a save.
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    settings = {"batch_size": 8, "log_every_steps": 1, "num_epochs": 61, "run_dir": "run"}
    with gradus.started(data(), **settings, stdout=writer) as process, open(reader) as lines:
        os.close(writer)
        openings = tuple(f"train steps: {4 * epoch + 1}," for epoch in range(2, 60))
        samples = [usage(process.pid) for line in lines if line.startswith(openings)]
    assert len(samples) == 58
    # The least of several, since each log line opens a file for a moment.
    early, late = np.min(samples[:10], 0), np.min(samples[-10:], 0)
    assert late[0] <= 1.05 * early[0]
    assert (late[1:] <= early[1:]).all()
