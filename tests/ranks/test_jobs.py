"""How a job of several ranks starts, fails, stops and goes on."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from PIL import Image

from harness import (
    BIN,
    LOOPBACK_TCP,
    MPIRUN,
    SHARED_MEMORY,
    Run,
    as_arguments,
    assert_close,
    assert_same_run,
    checkpoints,
    examples,
    read_until,
    write_idx,
)

TRAIN = [BIN / "gradus", "train"]


def launch(gradus, *commands):
    """One rank for each command."""
    words = [word for command in commands for word in (":", "-n", 1, *command)][1:]
    command = [str(word) for word in (*MPIRUN, *SHARED_MEMORY, *words)]
    return subprocess.run(
        command, cwd=gradus.folder, env=gradus.env, capture_output=True, text=True, timeout=60
    )


def ranks_of(launcher):
    """The folders in /proc of its ranks, in their order."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{launcher.pid}/task").glob("*/children"))
    folders = [Path("/proc", child) for child in children.split()]
    return sorted(
        folders, key=lambda folder: re.search("COMM_WORLD_RANK=(.)", (folder / "environ").read_text())[1]
    )


def has_ended(folder):
    return not folder.exists() or "zombie" in (folder / "status").read_text()


@pytest.fixture
def long(data):
    common = {"data__source": data(640, shape=(8, 8, 3)), "model__name": "resnet20", "num_epochs": 3}
    return common | {"batch_size": 8, "gradient_accumulation_steps": 7, "log_every_steps": 5}


@pytest.fixture
def photos(tmp_path):
    """The last training file is damaged, and falls to the last rank."""
    for split in ("train", "val"):
        for label in "ab":
            (tmp_path / "photos" / split / label).mkdir(parents=True)
            for i in range(4):
                Image.new("RGB", (8, 8), (60 * i, 0, 0)).save(tmp_path / f"photos/{split}/{label}/{i}.png")
    (tmp_path / "photos/train/b/3.png").write_bytes(b"\x89PNG")
    common = {"data__source": tmp_path / "photos", "model__name": "mnist_cnn", "model__input_size": 8}
    return common | {"data__shuffle": False, "batch_size": 8, "num_epochs": 2}


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_ends_the_job_and_the_same_command_resumes_it(gradus, long, victim):
    job = gradus.on(2, LOOPBACK_TCP)
    with job.started(**long, checkpoint__every_steps=10, run_dir="cut") as launcher:
        read_until(launcher, "train steps: 30")
        ranks = ranks_of(launcher)
        os.kill(int(ranks[victim].name), signal.SIGKILL)
        stderr = launcher.communicate(timeout=10)[1]
    assert launcher.returncode != 0
    assert f"rank {victim}" in stderr
    assert all(map(has_ended, ranks))
    assert {14, 21} <= checkpoints(gradus.folder / "cut").keys()  # Each waited for its update to end.
    resumed = job.train(**long, checkpoint__every_steps=10, run_dir="cut")
    assert "resumed:" in resumed.stdout
    assert_same_run(resumed, job.train(**long))


def test_a_bad_picture_on_one_rank_ends_a_strict_job(gradus, photos):
    start = time.monotonic()
    stderr = gradus.on(2)("train", *as_arguments(photos), "--data.strict=true", status=2).stderr
    assert time.monotonic() - start < 10
    assert re.search(r"error: rank 1 on \S+: .*train/b/3.png", stderr)
    assert stderr.count("error: ") == 1


def test_the_leader_warns_once_of_another_ranks_bad_picture(gradus, photos):
    together, alone = gradus.on(2).train(**photos), gradus.train(**photos)
    assert together.stderr == alone.stderr
    assert together.stderr.count("3.png") == 1
    assert_close(together.weights, alone.weights)


def test_a_rank_that_never_joins(gradus):
    start = time.monotonic()
    job = launch(gradus, [*TRAIN, "--mpi.timeout_seconds=2"], ["sleep", 50])
    assert 2 < time.monotonic() - start < 12
    assert job.returncode == 1
    assert re.search(r"error: rank 0 on \S+: rank 1 has not joined within 2 s", job.stderr)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_signal_to_one_rank_stops_all_at_one_update(gradus, long, victim):
    job = gradus.on(2)
    with job.started(**long, run_dir="cut") as launcher:
        read_until(launcher, "train steps: 10")
        os.kill(int(ranks_of(launcher)[victim].name), signal.SIGTERM)
        output = launcher.stdout.read()
        assert launcher.wait(10) == 143
    [step] = checkpoints(gradus.folder / "cut")
    assert step % 7 == 0
    assert output.count(f"stopped: at step {step};") == 1
    assert len(list(gradus.folder.glob("cut/tensorboard/train/*"))) == 1
    assert_same_run(job.train(**long, run_dir="cut"), job.train(**long))


def test_a_run_resumes_on_other_ranks_even_inside_an_update(gradus, data):
    common = {"data__source": data(64, shape=(8, 8, 3)), "model__name": "resnet20", "batch_size": 8}
    common["gradient_accumulation_steps"] = 8
    for ranks, steps in [(2, 2), (1, 3), (3, 5), (2, 8)]:
        resumed = gradus.on(ranks).train(**common, num_train_steps=steps, run_dir="cut")
    assert "the number of processes was 3 and is now 2" in resumed.stdout
    assert_close(resumed.weights, gradus.train(**common, num_train_steps=8).weights)


def test_only_the_leader_needs_the_run_folder(gradus, data):
    common = {"data__source": data(64), "batch_size": 16, "optimizer__name": "adamw"}
    for host in "ab":
        (gradus.folder / host).mkdir()
    for epochs in (1, 2):
        command = [*TRAIN, *as_arguments(common), f"--num_epochs={epochs}", "--run_dir=run"]
        job = launch(gradus, *(["--wdir", gradus.folder / host, *command] for host in "ab"))
        assert job.returncode == 0, job.stderr
    assert "resumed:" in job.stdout
    assert not any((gradus.folder / "b").iterdir())
    assert_same_run(Run(gradus.folder / "a/run", job), gradus.on(2).train(**common, num_epochs=2))


def test_ranks_must_have_the_same_settings_and_data(gradus, data):
    first, same, other = data(32, name="first"), data(32, name="same"), data(33, name="other")
    job = launch(gradus, [*TRAIN, first], [*TRAIN, other, "--seed=1"])
    assert job.returncode == 2
    assert re.search(r"error: rank 1 on \S+: rank 0: .* the data, seed \(0 there, 1 here\)", job.stderr)
    assert not (gradus.folder / "runs").exists()
    assert launch(gradus, [*TRAIN, first], [*TRAIN, same, "--memory_limit=1GiB"]).returncode == 0


@pytest.mark.parametrize("mistake", ["--batch_sise=8", "--data.source=missing/folder", "--memory_limit=1MiB"])
def test_a_mistake_that_all_ranks_meet_is_told_once(gradus, mistake):
    assert gradus.on(3)("train", mistake, status=2).stderr.count("error: ") == 1


def test_ranks_on_a_host_share_its_cpus_and_memory(gradus, long):
    cpus = len(os.sched_getaffinity(0))
    with gradus.on(2).started(**long, run_dir="shared") as launcher:
        lines = [launcher.stdout.readline() for _ in range(20)]
        ranks = ranks_of(launcher)

        def ticks():
            stats = [path for rank in ranks for path in rank.glob("task/*/stat")]
            return {path: sum(map(int, path.read_text().split()[13:15])) for path in stats}

        before = ticks()
        read_until(launcher, "train steps: 150")
        spent = [count - before.get(path, 0) for path, count in ticks().items()]
    assert sum(count > max(spent) / 20 for count in spent) <= max(cpus, 2)
    assert re.search(r"2 processes on 1 host, each with \d+ threads? \(its share of", "".join(lines))
    assert re.search(r"memory: .* that its share of the \w+ allows", "".join(lines))


def test_bench_times_the_step_of_all_ranks(gradus):
    figures = json.loads(gradus.on(2)("bench", "--model.name=mnist_cnn", "--seconds=0.1", "--json").stdout)
    assert (figures["processes"], figures["batch_size"]) == (2, 64)


def test_mpi_is_loaded_only_for_a_launchers_several_processes(gradus, data):
    arguments = ["train", data(), "--mpi.library=missing.so", "--num_epochs=1"]
    gradus.env |= {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}  # A batch script's.
    gradus(*arguments)
    gradus.on(1)(*arguments)
    gradus.env["SLURM_STEP_NUM_TASKS"] = "4"
    assert "Open MPI cannot be loaded: missing.so" in gradus.fails(*arguments)


def test_a_launchers_processes_can_have_a_run_each(gradus, data):
    commands = [[*TRAIN, data(), "--mpi.enabled=false", f"--seed={seed}"] for seed in (1, 2)]
    assert launch(gradus, *commands).stdout.count("1 process,") == 2
    assert len(list(gradus.folder.glob("runs/*/report.html"))) == 2


def test_a_launcher_that_open_mpi_cannot_talk_to_is_refused(gradus, data):
    gradus.env |= {"PMI_RANK": "0", "PMI_SIZE": "4", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    gradus.env["PATH"] += f":{MPIRUN[0].parent}"
    assert "started 4 processes, but Open MPI knows of 1" in gradus("train", data(), status=2).stderr


@pytest.mark.parametrize("victim", [0, 2])
def test_a_rank_that_hangs_ends_the_job_by_name(gradus, long, victim):
    with gradus.on(3).started(**long, mpi__timeout_seconds=3, run_dir="cut") as launcher:
        read_until(launcher, "train steps: 10")
        ranks = ranks_of(launcher)
        os.kill(int(ranks[victim].name), signal.SIGSTOP)
        stderr = launcher.communicate(timeout=60)[1]
    assert launcher.returncode == 1
    assert set(re.findall(r"rank (\d) on \S+ hangs", stderr)) == {str(victim)}


def test_after_a_signal_a_rank_that_hangs_is_not_awaited_for_long(gradus, long):
    with gradus.on(3).started(**long, run_dir="cut") as launcher:
        read_until(launcher, "train steps: 10")
        ranks = ranks_of(launcher)
        os.kill(int(ranks[1].name), signal.SIGSTOP)
        os.kill(int(ranks[2].name), signal.SIGTERM)
        assert re.search(r"rank 1 on \S+ hangs", launcher.communicate(timeout=60)[1])


def test_a_rank_that_is_busy_for_longer_than_the_timeout_is_awaited(gradus, data):
    run = gradus.on(2).train(
        data(8, 8000, shape=(32, 32, 3)), num_epochs=1, mpi__timeout_seconds=2, threads=1
    )
    assert "report: " in run.stdout  # The leader alone scores all the images for it.


def test_ranks_compare_the_content_of_their_data(gradus, data):
    other = write_idx(gradus.folder / "other", examples(32, seed=5), examples(10, seed=1))
    job = launch(gradus, [*TRAIN, data()], [*TRAIN, other])
    assert job.returncode == 2
    assert "differs in the data" in job.stderr


def test_the_shell_of_srun_pty_is_no_launch_but_an_srun_inside_it_is(gradus, data):
    arguments = ["train", data(), "--mpi.library=missing.so", "--num_epochs=1"]
    gradus.env |= {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "40000"}
    assert "1 process," in gradus(*arguments).stdout
    gradus.env["PMIX_RANK"] = "0"
    gradus.launcher = ["setsid", "--wait"]  # Its tasks have no terminal.
    assert "Open MPI cannot be loaded" in gradus.fails(*arguments)
