import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import BIN


def test_models_have_their_published_sizes(gradus):
    sizes = dict(line.split()[:2] for line in gradus("models").stdout.splitlines()[1:6])
    assert sizes == {
        "mnist_cnn": "824,458",
        "resnet20": "272,474",
        "resnet32": "466,906",
        "resnet44": "661,338",
        "resnet56": "855,770",
    }


def test_bench_reports_the_step_and_writes_nothing(gradus):
    arguments = ["--model.name=resnet20", "--batch_size=3", "--threads=1", "--seconds=0"]
    figures = json.loads(gradus("bench", "--json", *arguments).stdout)
    assert (figures["batch_size"], figures["input_size"], figures["steps"]) == (3, [32, 32], 3)
    assert figures["images_per_second"] == pytest.approx(3000 / figures["step_ms"])
    assert "resnet20, batch [3, 32, 32, 3]" in gradus("bench", *arguments).stdout
    assert not gradus.files()


def test_help_lists_commands_and_settings(gradus):
    assert "gradus bench" in gradus("--help").stdout
    assert "`gradus settings`" in gradus("train", "-h").stdout
    assert "--optimizer.learning_rate=" in gradus("settings").stdout


@pytest.mark.parametrize(
    "words", ["", "trian", "models extra", "train a b", "train -x", "settings --yaml", "bench --seconds=x"]
)
def test_a_wrong_call_has_status_2(gradus, words):
    assert gradus(*words.split(), status=2).stderr.startswith("error: ")


def test_the_version_names_the_commit_the_cpu_and_the_libraries(gradus):
    name, commit, cpu, libraries = gradus("--version").stdout.splitlines()
    assert re.fullmatch(r"gradus \d+\.\d+\.\d+", name)
    assert re.fullmatch(r"commit: +([0-9a-f]{12}|unknown)", commit)
    assert ("AVX" in cpu) == ("avx2" in Path("/proc/cpuinfo").read_text())
    assert all(re.fullmatch(r".+ \d[\d.]+", one) for one in libraries.split(", "))


def test_the_graph_example():
    lines = dict(
        line.split(" = ") for line in subprocess.check_output(BIN / "graph_basics", text=True).splitlines()
    )
    assert lines["x - [3, 3]"] == "[-2, -1]"
    assert lines["a * a"].endswith(", 121]")
    assert lines["a[:3] * [1, 2, 3]"] == "[0, 1, 3]"
    assert lines["a * p"].endswith(", 13.53]")


def test_the_classifier_example_learns():
    assert float(subprocess.check_output(BIN / "train_classifier", text=True).split()[-1]) > 0.95


def test_the_profile_accounts_for_the_multiplications_of_a_step(gradus):
    figures = json.loads(gradus("bench", "--profile", "--json", "--seconds=0", "--batch_size=2").stdout)
    flops = sum(kernel["gflops_per_second"] * kernel["ms"] * 1e6 for kernel in figures["kernels"])
    first_layer, others = 28 * 28 * 9 * 32, 14 * 14 * 9 * 32 * 64 + 3136 * 256 + 256 * 10
    assert flops == pytest.approx(2 * 2 * (2 * first_layer + 3 * others))
    assert figures["machine"]["gflops_per_second"] > 0
    assert "GFLOP/s at the FMA peak" in gradus("bench", "--profile", "--seconds=0").stdout
