"""However a run is stopped, the same command ends it as if it had not been."""

import fcntl
import os
import random
import resource
import signal
import subprocess
import time

import pytest
from safetensors.numpy import load_file

from harness import (
    BIN,
    assert_close,
    assert_same_run,
    checkpoints,
    identical,
    progress_of,
    read_until,
)

ENDLESS = {"num_epochs": 1_000_000}


@pytest.fixture
def recipe(data):
    """Everything that has state or randomness, in epochs of 7 steps."""
    return {
        "data__source": data(54, shape=(8, 8, 3)),
        "data__train_transforms": "[{pad: 1}, {random_crop: 8}, flip]",
        "model": "{name: resnet20, dropout: 0.2}",
        "optimizer": "{name: adamw, learning_rate: 0.001, weight_decay: 0.1}",
        "ema__decay": 0.9,
        "batch_size": 8,
        "gradient_accumulation_steps": 3,
        "log_every_steps": 3,
    }


def lose_checkpoints_after(step, run):
    """Leaves the folder as a crash would have, with logs that are ahead of its newest checkpoint."""
    run.export.unlink()
    for later, path in run.checkpoints.items():
        if later > step:
            path.unlink()


def test_a_run_resumes_from_any_step(gradus, recipe):
    recipe |= {"schedule": "{name: warmup_cosine, warmup_epochs: 1}", "num_epochs": 4}
    recipe["checkpoint"] = "{every_steps: 1, keep: 0}"
    unbroken, run = gradus.train(**recipe), gradus.train(**recipe, run_dir="cut")
    for step in (27, 20, 19, 17, 15, 14, 1):
        lose_checkpoints_after(step, run)
        with (run.folder / "metrics.jsonl").open("a") as log:
            log.write('{"step":' + "[" * 10**6 + "]" * 10**6 + '}\n{"kind":"step","st')
        run = gradus.train(**recipe, run_dir="cut")
        assert f"resumed:    at step {step}, from" in run.stdout
        assert_same_run(run, unbroken)
        assert progress_of(run.checkpoints[28]) == progress_of(unbroken.checkpoints[28])


def test_other_threads_take_the_same_batches(gradus, data):
    common = {"data__source": data(40), "batch_size": 8, "log_every_steps": 1, "num_epochs": 4}
    common["data__train_transforms"] = "[{pad: 1}, {random_crop: 8}, flip]"
    gradus.train(**common, threads=1, num_train_steps=12, run_dir="cut")
    resumed, unbroken = gradus.train(**common, threads=3, run_dir="cut"), gradus.train(**common, threads=1)
    assert "the run had 1 thread and now has 3" in resumed.stdout
    assert resumed.logged("train", "examples") == [40] * 4
    assert_close(resumed.logged("step", "loss"), unbroken.logged("step", "loss"))
    assert_close(resumed.weights, unbroken.weights)


def test_a_run_keeps_its_threads_where_it_can(gradus, data):
    gradus.train(data(), threads=1, num_epochs=1, run_dir="few")
    assert "1 process, 1 thread (" in gradus.train(data(), run_dir="few").stdout
    many = os.cpu_count() + 1
    gradus.train(data(), threads=many, num_epochs=1, run_dir="many")
    assert f"the run had {many} threads and now has" in gradus.train(data(), run_dir="many").stdout


def test_the_best_score_outlives_a_resume(gradus, misleading_data):
    common = {"batch_size": 8, "checkpoint": "{best_by: loss, keep: 1}", "run_dir": "run"}
    first = gradus.train(misleading_data, **common, num_epochs=1)
    content = first.checkpoints[4].read_bytes()
    second = gradus.train(misleading_data, **common, num_epochs=3)
    best, *later = second.logged("eval", "loss")
    assert best < min(later)
    assert list(second.checkpoints) == [4, 12]
    assert second.checkpoints[4].read_bytes() == content
    assert progress_of(second.checkpoints[12])["best"]["loss"] == best


def test_a_kill_during_a_save_leaves_only_sound_checkpoints(gradus, data):
    common = {"data__source": data(shape=(16, 16)), "batch_size": 8, "log_every_steps": 1}
    folder, chance = gradus.folder / "cut", random.Random(0)
    for _ in range(20):
        with gradus.started(**common, **ENDLESS, checkpoint__every_steps=1, run_dir=folder) as process:
            read_until(process, "train steps")
            while not any(folder.glob("checkpoints/.*.partial")):
                assert process.poll() is None
            time.sleep(chance.uniform(0, 0.01))
            process.kill()
            assert process.stderr.read() == ""
        assert all(load_file(path) for path in checkpoints(folder).values())
    common["num_train_steps"] = max(checkpoints(folder), default=0) + 3
    assert_same_run(gradus.train(**common, run_dir="cut"), gradus.train(**common))
    assert not any(folder.rglob("*.partial"))


def flip(find):
    return lambda content: content[: (at := find(content))] + bytes([content[at] ^ 1]) + content[at + 1 :]


DAMAGE = {
    "truncated": lambda content: content[:-1],
    "empty": lambda content: b"",
    "a tensor": flip(lambda content: len(content) - 100),
    "the progress": flip(lambda content: content.index(b'threads\\":') + 10),
    "the checksum's key": flip(lambda content: content.index(b"checksum")),
    "the progress's key": flip(lambda content: content.index(b"gradus_progress")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_passed_over_and_never_in_silence(gradus, data, damage):
    folder = data()
    run = gradus.train(folder, num_epochs=2, run_dir="run")
    newest = run.checkpoints[2]
    newest.write_bytes(DAMAGE[damage](newest.read_bytes()))
    for command in ("eval", "inspect", "average"):
        assert str(newest) in gradus.fails(command, newest)
    assert str(newest) in gradus.refuses(folder, model__weights=newest)

    resumed = gradus.train(folder, num_epochs=2, run_dir="run")
    assert resumed.stderr.startswith(f"warning: {newest}: ")
    assert "at step 1, from" in resumed.stdout
    assert identical(resumed.weights, run.weights)
    assert resumed.metrics == run.metrics
    assert newest.with_suffix(".safetensors.damaged").exists()

    for path in resumed.checkpoints.values():
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert "holds no sound checkpoint" in gradus.refuses(folder, run_dir="run")


def test_no_room_for_a_checkpoint_is_found_before_training(gradus, data):
    process = subprocess.run(
        [BIN / "gradus", "train", data(), "--run_dir=run"],
        cwd=gradus.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert (process.returncode, process.stdout) == (2, "")
    assert "make room for a checkpoint" in process.stderr
    assert not [path for path in (gradus.folder / "run").rglob("*") if path.is_file()]


def test_a_save_that_fails_loses_no_earlier_checkpoint(gradus, data):
    folder, source = gradus.folder / "run", data()
    with gradus.started(source, **ENDLESS, checkpoint__keep=2, steps_per_eval=0, run_dir=folder) as process:
        read_until(process, "train epoch: 3,")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (500_000, 500_000))
        _, stderr = process.communicate()
    assert process.returncode == 1
    older, newer = checkpoints(folder)
    assert (
        stderr
        == f"error: {folder}/checkpoints/step-{newer + 1:08}.safetensors: cannot be written: File too large\n"
    )
    assert len(list((folder / "checkpoints").iterdir())) == 2
    gradus("inspect", checkpoints(folder)[older])
    common = {"num_epochs": newer + 2, "steps_per_eval": 0}
    assert_same_run(gradus.train(source, **common, run_dir="run"), gradus.train(source, **common))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_that_it_meets(gradus, recipe, number):
    with gradus.started(**recipe, **ENDLESS, checkpoint__every_epochs=0, run_dir="cut") as process:
        read_until(process, "train steps: 9,")
        assert "in use by another process" in gradus("train", "--run_dir=cut", status=2).stderr
        process.send_signal(number)
        process.send_signal(number)
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr) == (128 + number, "")
    step = max(checkpoints(gradus.folder / "cut"))
    assert f"stopped: at step {step};" in stdout
    recipe["num_train_steps"] = step + 4
    assert_same_run(gradus.train(**recipe, run_dir="cut"), gradus.train(**recipe))


def test_a_signal_cuts_an_evaluation_short_and_the_resume_repeats_it(gradus, data):
    common = {"data__source": data(4, 50_000), "device": "reference", "batch_size": 4, "num_epochs": 2}
    with gradus.started(**common, run_dir="cut") as process:
        read_until(process, "train epoch: 1,")
        process.terminate()
        assert process.wait() == 143
    assert progress_of(checkpoints(gradus.folder / "cut")[1])["awaits_evaluation"]
    common["steps_per_eval"] = 2
    assert_same_run(gradus.train(**common, run_dir="cut"), gradus.train(**common))


def test_a_signal_ends_a_run_that_waits_for_its_input(gradus):
    os.mkfifo(gradus.folder / "pipe")
    with gradus.started("--config=pipe") as process, (gradus.folder / "pipe").open("w"):
        process.terminate()
        assert process.wait() == 143


def test_a_signal_ends_a_run_whose_output_nobody_reads(gradus, data):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with gradus.started(data(), **ENDLESS, run_dir="run", stdout=writer) as process:
        while not (gradus.folder / "run/classes.txt").exists():
            assert process.poll() is None
        process.terminate()
        assert process.wait() == 143
    os.close(reader)
    os.close(writer)


def test_a_run_goes_on_for_more_epochs_and_names_each_change(gradus, data):
    folder = data(classes=2)
    common = {"schedule__name": "warmup_cosine", "data__classes": "[a, b]", "run_dir": "run"}
    first = gradus.train(folder, **common, num_epochs=2)
    again = gradus.train(folder, **common, num_epochs=2)
    assert "all steps are done" in again.stdout
    assert "train epoch" not in again.stdout
    assert identical(again.weights, first.weights)

    longer = gradus.train(folder, **common, num_epochs=4, log_every_steps=7)
    assert "num_epochs (2 there, 4 here)" in longer.stdout
    assert "log_every_steps (100 there, 7 here)" in longer.stdout
    assert "schedule now ends at step 4, not 2, and goes on at a rate of 0.005" in longer.stdout
    assert longer.logged("eval", "epoch") == [1, 2, 3, 4]
    assert longer.logged("train", "learning_rate")[2] == pytest.approx(0.005)

    assert 'model.name ("mnist_cnn" there, "resnet20" here)' in gradus.refuses(
        folder, **common, model__name="resnet20"
    )
    assert '["a", "b"] there, ["b", "a"] here' in gradus.refuses(
        folder, **common | {"data__classes": "[b, a]"}
    )


def test_a_checkpoint_of_another_run_is_not_resumed(gradus, data):
    folder = data()
    mine, other = gradus.train(folder, num_epochs=1, run_dir="mine"), gradus.train(folder, seed=1)
    other.checkpoints[5].rename(mine.folder / "checkpoints" / other.checkpoints[5].name)
    assert "seed (1 there, 0 here)" in gradus.refuses(folder, run_dir="mine")


def test_a_resume_does_not_need_the_weights_that_the_run_started_from(gradus, data):
    start = gradus.train(data(), num_epochs=1).checkpoints[1]
    unbroken = gradus.train(data(), model__weights=start)
    lose_checkpoints_after(4, gradus.train(data(), model__weights=start, run_dir="cut"))
    start.unlink()
    assert_same_run(gradus.train(data(), model__weights=start, run_dir="cut"), unbroken)


def test_a_run_whose_checkpoints_are_gone_is_not_written_over(gradus, data):
    run = gradus.train(data(), num_epochs=1)
    for checkpoint in run.checkpoints.values():
        checkpoint.unlink()
    assert "without its checkpoints" in gradus.refuses(data(), num_epochs=2, run_dir=run.folder)
