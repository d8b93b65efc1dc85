"""What `./run package` makes, used as on a machine without the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import onnxruntime
import pytest

from harness import ROOT, public_data
from pictures import write_photos
from serving import Server

DEPS = ROOT / ".deps"
TRAIN = ["train", "--num_train_steps=3", "--steps_per_eval=1", "--run_dir=run"]


def run(folder, *command, **variables):
    env = {"PATH": os.defpath, "HOME": str(folder)} | {name: str(value) for name, value in variables.items()}
    process = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert process.returncode == 0, process.stdout + process.stderr
    return process


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "run", "package", "--output", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def prefix(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        archive.extractall(dist / "some where", filter="data")
    return next((dist / "some where").iterdir())


def environment_with_wheel(dist, python, name):
    """It also sees the packages of that Python."""
    run(dist, python, "-m", "venv", "--system-site-packages", "--without-pip", name)
    run(
        dist,
        dist / name / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        next(dist.glob("*.whl")),
    )
    return dist / name / "bin"


@pytest.fixture(scope="module")
def with_jupyter(dist):
    return environment_with_wheel(dist, DEPS / "shells/bin/python", "jupyter")


@pytest.fixture(scope="module")
def with_torch(dist):
    return environment_with_wheel(dist, sys.executable, "torch")


def assert_exported(folder):
    assert onnxruntime.InferenceSession(folder / "run/export/model.onnx").get_outputs()[0].name == "logits"


def test_the_archive_trains_with_its_own_libraries(prefix, tmp_path):
    loading = run(
        tmp_path, prefix / "bin/gradus", *TRAIN, LD_DEBUG="files", LD_LIBRARY_PATH=DEPS / "peers/lib"
    ).stderr
    loaded = [line.split("calling init: ")[1] for line in loading.splitlines() if "calling init: " in line]
    assert any("libdnnl" in path for path in loaded)
    assert [path for path in loaded if str(DEPS) in path] == []
    assert_exported(tmp_path)


def test_the_archive_runs_on_glibc_2_28(prefix, tmp_path):
    old = DEPS / "build/x86_64-conda-linux-gnu/sysroot/lib64"
    run(tmp_path, old / "ld-2.28.so", "--library-path", old, prefix / "bin/gradus", *TRAIN)
    assert_exported(tmp_path)


def test_no_file_names_the_checkout_and_each_library_has_its_licence(dist, prefix):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        assert [name for name in names if bytes(DEPS) in wheel.read(name)] == []
    assert [path for path in prefix.rglob("*") if path.is_file() and bytes(DEPS) in path.read_bytes()] == []
    assert {"gradus/py.typed", "gradus/_core.pyi", "gradus/licenses/README"} <= set(names)
    licences = prefix / "share/gradus/licenses"
    assert all(any((licences / name).iterdir()) for name in ("onednn", "libcurl", "libstdcxx", "nanobind"))
    assert "GNU GENERAL PUBLIC LICENSE" in (licences / "libstdcxx/COPYING3").read_text()
    assert ": GPL-2" not in (licences / "README").read_text()


@pytest.mark.parametrize(
    "compiler", [DEPS / "build/bin/g++", shutil.which("g++", path=os.defpath)], ids=["own", "system"]
)
def test_the_cpp_example_builds_against_the_archive(prefix, tmp_path, compiler):
    if compiler is None:
        pytest.skip("the system has no compiler")
    tools = DEPS / "build/bin"
    options = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}",
    ]
    run(
        tmp_path,
        tools / "cmake",
        "-S",
        prefix / "share/gradus/examples/cpp",
        "-B",
        ".",
        "-G",
        "Ninja",
        *options,
    )
    run(tmp_path, tools / "ninja", "train_classifier")
    assert float(run(tmp_path, "./train_classifier").stdout.split()[-1]) > 0.95


def test_the_wheel_has_the_command(with_jupyter, tmp_path):
    run(tmp_path, with_jupyter / "gradus", *TRAIN)
    assert_exported(tmp_path)


@pytest.mark.parametrize("package", ["archive", "wheel"])
def test_each_package_trains_on_photos_serves_and_exports(prefix, with_jupyter, tmp_path, package):
    program = prefix / "bin/gradus" if package == "archive" else with_jupyter / "gradus"
    write_photos(tmp_path / "photos", {"a": 10, "b": 10}, side=40, ending="jpg")
    run(tmp_path, program, "train", "photos", "--model=resnet20", "--imgsz=32", "--run_dir=run")
    assert "agreement: " in run(tmp_path, program, "export", "run", "--precision=int8").stdout
    onnxruntime.InferenceSession(tmp_path / "run/export/model-int8.onnx")
    expected = json.loads(run(tmp_path, program, "predict", "run", "photos/a/000.jpg", "--json").stdout)
    command, pipes = (
        [program, "serve", "run", "--port=0"],
        {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE},
    )
    with subprocess.Popen(command, cwd=tmp_path, env={}, text=True, **pipes) as process:
        try:
            answer = Server(process).post("/predict", (tmp_path / expected["path"]).read_bytes())
        finally:
            process.terminate()
    assert (answer["probabilities"], process.returncode) == (expected["probabilities"], 0)


@pytest.mark.parametrize(
    "imports",
    [
        "import gradus, torch",
        "import torch, gradus",
        "import ctypes; ctypes.CDLL('libstdc++.so.6', 256); import gradus, torch",
    ],
)
def test_the_wheel_shares_a_process_with_pytorch(with_torch, tmp_path, imports):
    script = f"""{imports}
images = torch.rand(40, 3, 8, 8)
before = torch.conv2d(images, images)
run = gradus.train((images.permute(0, 2, 3, 1), torch.arange(40) % 2), num_epochs=1, run_dir="run")
assert torch.equal(torch.conv2d(images, images), before)
assert torch.from_dlpack(gradus.load(run).predict(images.permute(0, 2, 3, 1))).shape == (40, 2)
try:
    gradus.train(data=dict(train_transforms="["))
except gradus.Error:
    print(gradus._core.__file__)
"""
    assert run(tmp_path, with_torch / "python", "-c", script).stdout.endswith(
        "site-packages/gradus/_core.abi3.so\n"
    )
    assert_exported(tmp_path)


def test_the_wheels_types_serve_mypy(with_torch, tmp_path):
    (tmp_path / "use.py").write_text("import gradus\nreveal_type(gradus.relu(gradus.ones([2]) * 2).shape)\n")
    assert (
        "tuple[int | None, ...]"
        in run(tmp_path, with_torch / "python", "-m", "mypy", "--strict", "use.py").stdout
    )


def printed_by(name, with_jupyter, folder, **variables):
    shutil.copy(ROOT / "examples" / name, folder)
    script = "import sys; from nbclient.cli import main; main(sys.argv[1:])"
    options = ["--inplace", "--KernelManager.transport=ipc"]
    run(
        folder,
        with_jupyter / "python",
        "-c",
        script,
        name,
        *options,
        PATH=f"{with_jupyter}:{os.defpath}",
        **variables,
    )
    cells = json.loads((folder / name).read_text())["cells"]
    return "".join("".join(output.get("text", "")) for cell in cells for output in cell.get("outputs", []))


def test_the_notebook_on_graphs(with_jupyter, tmp_path):
    printed = printed_by("graphs.ipynb", with_jupyter, tmp_path)
    assert "[[12.]]\nTrue True\ncounted: 3\nafresh: 0\n[ 0.  5. 10. 15.]\n[3. 3.]\n12.0\n" in printed
    assert float(printed.split()[-1]) > 0.95
    assert list(tmp_path.glob("logs/signs/events.out.tfevents.*"))


@pytest.mark.usefixtures("from_scratch")
def test_the_notebook_on_fine_tuning(with_jupyter, tmp_path, gradus):
    photos = public_data("flowers")
    weights = gradus.train(photos, model__input_size=32, num_epochs=1).export
    printed = printed_by("fine_tuning.ipynb", with_jupyter, tmp_path, PHOTOS=photos, WEIGHTS=weights)
    assert all(line in printed for line in ("eval epoch: 3", "with 95% certainty", "agreement: "))
    assert "<iframe sandbox" in (tmp_path / "fine_tuning.ipynb").read_text()
    assert all((tmp_path / path).is_file() for path in printed.splitlines()[-3:])


def test_no_library_comes_from_the_working_folder(prefix, tmp_path):
    for name in ("libz.so.1", "libfmt.so.12", "libstdc++.so.6", "libgradus.so"):
        (tmp_path / name).write_text("no library")
    for program in (prefix / "bin/gradus", ROOT / "build/release/bin/gradus"):
        assert run(tmp_path, program, "--version").stdout.startswith("gradus ")
