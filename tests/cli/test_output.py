"""Output that cannot be written, and a machine that refuses what gradus asks of it."""

import os
import resource
import signal
import subprocess

import pytest

from harness import BIN, checkpoints, read_until
from pictures import write_photos


def run_with(gradus, *arguments, **options):
    command = [BIN / "gradus", *map(str, arguments)]
    options = {"cwd": gradus.folder, "stdout": subprocess.DEVNULL} | options
    return subprocess.run(command, env=gradus.env, stderr=subprocess.PIPE, text=True, **options)


def test_every_command_fails_if_its_output_is_lost(gradus):
    photos = write_photos(gradus.folder / "photos", {"a": 10, "b": 10})
    with open("/dev/full", "w") as full:
        commands = [
            ["train", photos, "--recipe=scratch", "--run_dir=run"],
            ["predict", "run", photos, "--csv"],
            ["eval", "run"],
        ]
        commands += [["export", "run"], ["average", "run"], ["check", photos], ["settings"], ["--version"]]
        for command in commands:
            process = run_with(gradus, *command, stdout=full)
            assert (process.returncode, "No space left" in process.stderr) == (1, True), command
    assert (gradus.folder / "run/report.html").exists()  # The run itself is not lost.
    assert run_with(gradus, "predict", "run", photos, preexec_fn=lambda: os.close(1)).returncode == 1


def test_a_reader_that_goes_away_does_not_fail_a_run(gradus, data):
    with gradus.started(data(), num_epochs=20) as process:
        process.stdout.close()
        assert process.wait() == 0


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_hangup_saves_the_run_unless_it_is_ignored(gradus, data, is_ignored):
    gradus.launcher = ["nohup"] if is_ignored else []
    settings = {"batch_size": 1, "num_epochs": 1, "log_every_steps": 10, "run_dir": "run"}
    with gradus.started(data(5000), **settings) as process:
        read_until(process, "train steps: 10")
        process.send_signal(signal.SIGHUP)
        process.communicate()
    [step] = checkpoints(gradus.folder / "run")
    assert (process.returncode, step == 5000) == ((0, True) if is_ignored else (129, False))


def test_check_needs_no_folder_to_write_in(gradus, data):
    process = run_with(gradus, "check", data(), cwd="/proc")
    assert process.returncode == 0
    assert "name another place with --output" in process.stderr
    assert run_with(gradus, "check", data(), "--output=/proc/sheet.png").returncode == 1


def test_threads_that_cannot_start_are_explained(gradus, data):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    process = run_with(gradus, "train", data(), "--threads=1000", preexec_fn=limit)
    assert process.returncode == 1
    assert "of 1000 threads could start" in process.stderr
    assert "fix: lower the threads setting" in process.stderr


def test_an_output_that_is_a_link_is_followed_and_a_pipe_is_refused(gradus, data):
    run = gradus.train(data(), num_epochs=1)
    (gradus.folder / "link.onnx").symlink_to("real.onnx")
    gradus("export", run.folder, "--output=link.onnx")
    assert (gradus.folder / "real.onnx").read_bytes() == (run.folder / "export/model.onnx").read_bytes()
    os.mkfifo(gradus.folder / "pipe")
    assert "is no plain file" in gradus("export", run.folder, "--output=pipe", status=1).stderr
    assert (gradus.folder / "pipe").is_fifo()
