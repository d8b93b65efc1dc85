"""The licences of all that the packages hold."""

import json
import shutil
from pathlib import Path

from places import DEPS

# These have no library file: their code is compiled into ours.
COMPILED_IN = {"cpp-httplib", "nlohmann_json", "nanobind", "xbyak"}
# These hold only GCC's exception to the GPL. The linker's package has the text of the GPL itself.
UNDER_GPL = {"libgcc", "libgomp", "libstdcxx"}
HEADING = """gradus is under the Apache License 2.0, and comes with these builds from conda-forge.
The recipe of each build names its source. In their files only search paths are changed, and in the wheel
also the names of files and symbols.

"""


def write_licences(folder: Path, libraries: list[Path]) -> None:
    unclaimed = {str(library.resolve().relative_to(DEPS.resolve() / "build")) for library in libraries}
    lines = []
    for path in sorted([*DEPS.glob("build/conda-meta/*.json"), *DEPS.glob("package/conda-meta/*.json")]):
        record = json.loads(path.read_text())
        if record["name"] not in COMPILED_IN and unclaimed.isdisjoint(record["files"]):
            continue
        unclaimed -= set(record["files"])
        prefix, downloaded = path.parents[1], Path(record["extracted_package_dir"])
        texts = [*downloaded.glob("info/licenses/*")]
        texts += [prefix / name for name in record["files"] if name.startswith("share/licenses/")]
        if not texts:
            fix = f"remove {prefix}, and it is installed anew"
            raise SystemExit(f"error: the licence in {downloaded} is missing\n  fix: {fix}")
        if record["name"] in UNDER_GPL:
            linker = json.loads(next(DEPS.glob("build/conda-meta/ld_impl_*.json")).read_text())
            texts.append(Path(linker["extracted_package_dir"], "info/licenses/COPYING3"))
        (folder / record["name"]).mkdir(parents=True)
        for text in texts:
            (shutil.copytree if text.is_dir() else shutil.copy)(text, folder / record["name"] / text.name)
        lines.append(f"{record['name']} {record['version']} ({record['build']}): {record['license']}\n")
    if unclaimed:
        raise SystemExit(f"error: no package owns {', '.join(unclaimed)}")
    (folder / "README").write_text(HEADING + "".join(lines))
