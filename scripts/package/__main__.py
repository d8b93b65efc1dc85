"""Packs what ./run has built."""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from places import BUILD, ROOT
from trees import write_benchmark_bundle, write_installation, write_wheel_files


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(output: Path, with_benchmarks: bool) -> None:
    version = subprocess.check_output([BUILD / "bin/gradus", "--version"], text=True).split()[1]
    name = "gradus-benchmark" if with_benchmarks else f"gradus-{version}-linux-x86_64"
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, name)
        (write_benchmark_bundle if with_benchmarks else write_installation)(prefix)
        with tarfile.open(output / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(prefix, name, filter=anonymous)
    print(output / f"{name}.tar.gz")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run package", description="Makes the archive and the wheel.")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="a folder")
    only = parser.add_mutually_exclusive_group()
    only.add_argument(
        "--benchmark", action="store_true", help="only an archive that also holds the benchmarks"
    )
    only.add_argument("--wheel-files", action="store_true", help=argparse.SUPPRESS)  # For hatch_build.py.
    options = parser.parse_args()
    output = options.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    if options.wheel_files:
        write_wheel_files(output)
        return
    write_archive(output, options.benchmark)
    if not options.benchmark:
        subprocess.run(
            [sys.executable, "-I", "-m", "hatchling", "build", "-t", "wheel", "-d", output],
            cwd=ROOT,
            check=True,
        )


if __name__ == "__main__":
    main()
