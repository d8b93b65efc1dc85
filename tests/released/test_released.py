"""Run folders that a release wrote open, score and resume as they did then. Never write the archive anew."""

import json
import tarfile
from pathlib import Path

import pytest

from harness import metadata_of


@pytest.fixture
def expected(gradus):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(gradus.folder, filter="data")
    gradus.folder /= "format-1"
    return json.loads((gradus.folder / "expected.json").read_text())


@pytest.mark.parametrize("name", ["adamw", "fine_tuned", "quaternion", "search"])
def test_a_run_of_format_1_scores_and_resumes(gradus, expected, name):
    run = expected[name]
    if "eval_loss" in run:
        assert gradus.evaluate(name, "--use=last")["loss"] == pytest.approx(run["eval_loss"], rel=1e-3)
    resumed = gradus(*run["command"], f"--num_train_steps={run['resume_to']}")
    assert f"resumed:    at step {run['steps_done']}," in resumed.stdout
    lines = map(json.loads, (gradus.folder / name / "metrics.jsonl").read_text().splitlines())
    losses = [line["loss"] for line in lines if line["kind"] == "step"]
    assert losses == pytest.approx(run["step_losses"], rel=1e-3)


def test_repeating_the_command_of_a_finished_run_gives_it_statistics_that_fit(gradus, expected):
    run = expected["quaternion"]
    gradus(*run["command"], f"--num_train_steps={run['steps_done']}")
    assert gradus.evaluate("quaternion", "--use=last")["loss"] == pytest.approx(run["eval_loss"], rel=1e-3)
    assert gradus.evaluate("quaternion")["loss"] < 3 < run["eval_loss"]


def test_exporting_an_old_export_again_drops_its_paths(gradus, expected):
    old = gradus.folder / "adamw/export/model.safetensors"
    gradus("export", old, "--output=new.safetensors")
    assert "run_dir" in metadata_of(old)["settings"]
    assert "run_dir" not in metadata_of(gradus.folder / "new.safetensors")["settings"]
    assert gradus.evaluate("new.safetensors")["loss"] == gradus.evaluate(old)["loss"]
