"""The files of the archive, and the compiled files of the wheel."""

import shutil
import subprocess
from pathlib import Path

import elf
from licences import write_licences
from places import BUILD, DEPS, ROOT


def write_installation(prefix: Path, more_programs: tuple[str, ...] = ()) -> None:
    """Writes an installation that runs wherever it is moved."""
    subprocess.run(
        [DEPS / "build/bin/cmake", "--install", BUILD, "--prefix", prefix],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    private = prefix / "lib/gradus"
    own = [prefix / "bin/gradus", *prefix.glob("lib/**/*.so")]
    own += [Path(shutil.copy(BUILD / "bin" / name, prefix / "bin")) for name in more_programs]
    libraries = elf.outside_libraries(own)
    for file in [*own, *(Path(shutil.copyfile(library, private / library.name)) for library in libraries)]:
        elf.make_movable(file, [private, prefix / "lib"])
    write_licences(prefix / "share/gradus/licenses", libraries)


def write_benchmark_bundle(prefix: Path) -> None:
    """Writes an installation with the benchmarks, and with the tests that can run on a GPU."""
    write_installation(prefix, ("gradus_tests",))
    for folder in ("benchmarks", "configs", "tests/support"):
        shutil.copytree(ROOT / folder, prefix / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("conftest.py", "backends/test_device.py"):
        shutil.copy(ROOT / "tests" / file, prefix / "tests")


def write_wheel_files(package: Path) -> None:
    native = package / "native"
    write_installation(native)
    (native / "share/gradus/licenses").rename(package / "licenses")
    for folder in ("include", "lib/cmake", "share"):
        shutil.rmtree(native / folder)
    modules = [Path(shutil.copy(module, package)) for module in BUILD.glob("python/gradus/_core.*.so")]
    for module in modules:
        elf.make_movable(module, [native / "lib/gradus", native / "lib"])
    elf.isolate(sorted(native.glob("lib/**/lib*")), [*modules, native / "bin/gradus"])
