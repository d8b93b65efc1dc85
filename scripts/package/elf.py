"""Reads and rewrites what programs and libraries say of each other."""

import os
import re
import subprocess
from pathlib import Path

from places import DEPS

OLDEST_GLIBC = (2, 28)
GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv|util))\.so\.\d+")
LINKERS_SYMBOLS = {"_init", "_fini", "_end", "_edata", "__bss_start"}


def readelf(option: str, file: Path) -> str:
    program = DEPS / "build/bin/x86_64-conda-linux-gnu-readelf"
    return subprocess.check_output(
        [program, "--wide", option, file], text=True, env=os.environ | {"LC_ALL": "C"}
    )


def patchelf(file: Path, *arguments: str | Path) -> None:
    subprocess.run([DEPS / "package/bin/patchelf", *arguments, file], check=True)


def needed(file: Path) -> list[str]:
    """All but glibc's."""
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("--dynamic", file))
    return [name for name in names if not GLIBC.fullmatch(name)]


def outside_libraries(files: list[Path]) -> list[Path]:
    """The toolchain's libraries that the files need, and those that these need."""
    found, own = list(files), {file.name for file in files}
    for file in found:
        found += [
            path
            for name in needed(file)
            if name not in own and (path := DEPS / "build/lib" / name) not in found
        ]
    return found[len(files) :]


def check_portable(file: Path) -> None:
    wanted = readelf("--version-info", file).partition("Version needs")[2]
    for version in re.findall(r"Name: GLIBC_([\d.]+) ", wanted):
        if tuple(map(int, version.split("."))) > OLDEST_GLIBC:
            raise SystemExit(f"error: {file} needs glibc {version}\n  fix: pin a build for older systems")


def make_movable(file: Path, library_folders: list[Path]) -> None:
    check_portable(file)
    subprocess.run([DEPS / "build/bin/x86_64-conda-linux-gnu-strip", "--strip-debug", file], check=True)
    # An RPATH, which LD_LIBRARY_PATH does not override.
    places = [f"$ORIGIN/{os.path.relpath(folder, file.parent)}" for folder in library_folders]
    patchelf(file, "--force-rpath", "--set-rpath", ":".join(places))
    # Libraries look in their prefix for settings and plugins. Elsewhere, anyone might own that folder.
    prefix = bytes(DEPS / "build")
    file.write_bytes(file.read_bytes().replace(prefix, b"/nonexistent".ljust(len(prefix), b"/")))


def isolate(libraries: list[Path], users: list[Path]) -> None:
    """Gives the libraries, and all that they define, names that nothing else in a Python process has.

    New file names alone would not do: the loader unifies some C++ symbols by name among all libraries, and
    two copies of libstdc++ that share half their state crash."""
    defined = {
        fields[7].partition("@")[0]
        for library in libraries
        for fields in map(str.split, readelf("--dyn-syms", library).splitlines())
        if len(fields) > 7 and fields[4] != "LOCAL" and fields[6].isdigit()
    }
    table = libraries[0].with_name("symbols.txt")
    table.write_text("".join(f"{name} gradus.{name}\n" for name in sorted(defined - LINKERS_SYMBOLS)))

    def private(name: str) -> str:
        return name.replace("lib", "libgradus-", 1)

    for file in [*libraries, *users]:
        patchelf(file, "--rename-dynamic-symbols", table)
        if renamings := [word for name in needed(file) for word in ("--replace-needed", name, private(name))]:
            patchelf(file, *renamings)
    table.unlink()
    for library in libraries:
        patchelf(library, "--set-soname", private(library.name))
        library.rename(library.with_name(private(library.name)))
