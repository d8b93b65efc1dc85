"""Runs clang-tidy on each translation unit of a build, except those that it has passed just as they are now.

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


def written_sources(build: Path) -> list[dict[str, str]]:
    """Leaves out the code that the build generates, which need not exist yet. Unity files stay."""
    entries = json.loads((build / "compile_commands.json").read_text())
    generated = (build / "generated").resolve()
    return [
        entry
        for entry in entries
        if not Path(entry["file"]).resolve().is_relative_to(generated) and "cmake_pch" not in entry["file"]
    ]


def flags_of(entry: dict[str, str]) -> list[str]:
    """The compiler and its flags, without the precompiled header, which clang cannot read."""
    command = shlex.split(entry["command"])
    for flag in ("-o", "-c", "-include"):
        if flag in command:
            del command[command.index(flag) : command.index(flag) + 2]
    return command


def digest(entry: dict[str, str], tools: str) -> str:
    """Covers the tools, the flags, and each of the project's files that the source includes."""
    command = [*flags_of(entry), entry["file"]]
    rule = output_of([*command, "-MM"], Path(entry["directory"]))
    files = shlex.split(rule.replace("\\\n", " "))[1:]
    # Highway includes these through a system header, which hides them from -MM.
    files += sorted(str(path) for path in ROOT.glob("src/**/*-inl.h") if "backends" in entry["file"])
    parts = [tools, *command, *(Path(entry["directory"], file).read_text() for file in files)]
    return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def system_flags(compiler: str) -> list[str]:
    """Shows clang the libraries that the build's compiler finds by itself, but not its built-in headers."""
    probe = subprocess.run(
        [compiler, "-xc++", "-E", "-v", os.devnull], capture_output=True, text=True, check=True
    )
    listed = probe.stderr.split("<...> search starts here:")[1].split("End of search list")[0].split()
    folders = [Path(folder).resolve() for folder in listed]
    own = [folder for folder in folders if not folder.match("gcc/*/*/include*")]
    return ["-nostdlibinc", *(f"-idirafter{f}" if "sysroot" in f.parts else f"-isystem{f}" for f in own)]


def passes(entry: dict[str, str], tools: str, flags: list[str]) -> bool:
    stamp = PASSED / digest(entry, tools)
    if stamp.exists():
        return True
    command = [
        "clang-tidy",
        "--quiet",
        # A unity file lies in the build folder, away from the settings of its sources.
        *([f"--config-file={ROOT}/tests/.clang-tidy"] if "gradus_tests.dir" in entry["file"] else []),
        entry["file"],
        "--",
        *flags_of(entry)[1:],
        *flags,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout, result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    entries = written_sources(Path(sys.argv[1]))
    settings = [
        ROOT / ".clang-tidy",
        ROOT / "tests/.clang-tidy",
        ROOT / "environments/build.pins",
        Path(__file__),
    ]
    tools = output_of(["clang-tidy", "--version"]) + "".join(path.read_text() for path in settings)
    # One instruction set is enough: the kernels are the same text for each.
    flags = [*system_flags(shlex.split(entries[0]["command"])[0]), "-DHWY_COMPILE_ONLY_STATIC"]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda entry: passes(entry, tools, flags), entries))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} translation units are clean")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
