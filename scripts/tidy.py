"""Runs clang-tidy on each file of a build, except those that it has passed just as they are now.

usage: tidy.py BUILD_FOLDER
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gradus-tidy"


def output_of(command: list[str], folder: Path = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def digest(entry: dict[str, str], tools: str) -> str:
    """Covers the tools, the flags, and each of the project's files that the source includes."""
    command = shlex.split(entry["command"])
    output = command.index("-o")
    del command[output : output + 2]
    rule = output_of([*command, "-MM"], Path(entry["directory"]))
    files = shlex.split(rule.replace("\\\n", " "))[1:]
    # Highway includes these through a system header, which hides them from -MM.
    files += sorted(str(path) for path in ROOT.glob("src/**/*-inl.h") if "backends/cpu" in entry["file"])
    parts = [tools, *command, *(Path(entry["directory"], file).read_text() for file in files)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def passes(entry: dict[str, str], build: str, tools: str) -> bool:
    stamp = PASSED / digest(entry, tools)
    if stamp.exists():
        return True
    toolchain = ROOT / ".deps/build"
    flags = [f"--gcc-toolchain={toolchain}", f"--sysroot={toolchain}/x86_64-conda-linux-gnu/sysroot"]
    flags += ["--target=x86_64-conda-linux-gnu", "-DHWY_COMPILE_ONLY_STATIC"]
    command = [
        "clang-tidy",
        "--quiet",
        "-p",
        build,
        *(f"--extra-arg={flag}" for flag in flags),
        entry["file"],
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = sys.argv[1]
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    settings = [
        ROOT / ".clang-tidy",
        ROOT / "tests/.clang-tidy",
        ROOT / "environments/build.pins",
        Path(__file__),
    ]
    tools = output_of(["clang-tidy", "--version"]) + "".join(path.read_text() for path in settings)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: passes(entry, build, tools), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
