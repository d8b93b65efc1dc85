from pathlib import Path

from harness import relative_distance

HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def test_bf16_is_near_fp32_on_any_cpu_with_one_warning_where_it_is_imitated(gradus, data):
    common = {"data__source": data(), "num_train_steps": 1}
    start = gradus.train(**common, optimizer__learning_rate=0).weights
    exact, rounded = gradus.train(**common), gradus.train(**common, precision="bf16")
    assert rounded.stderr.count("warning: ") == (0 if HAS_BF16 else 1)
    assert "cpu, bf16" in rounded.stdout
    assert 1e-4 < relative_distance(rounded.weights, exact.weights, start) < 0.1
    assert {weight.dtype.name for weight in rounded.weights.values()} == {"float32"}


def test_auto_is_saved_as_the_precision_that_it_chose(gradus, data):
    run = gradus.train(data(), precision="auto", num_train_steps=1)
    assert run.config["precision"] == ("bf16" if HAS_BF16 else "fp32")
    assert run.stderr == ""
