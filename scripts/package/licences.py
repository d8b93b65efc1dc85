"""The licences of all that the packages hold."""

import json
import shutil
from pathlib import Path

from places import DEPS

# These have no library file: their code is compiled into ours.
COMPILED_IN = {"nlohmann_json", "nanobind"}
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
        texts = Path(record["extracted_package_dir"], "info/licenses")
        if not texts.is_dir():
            raise SystemExit(
                f"error: {texts} is missing\n  fix: remove {path.parents[1]}, and it is installed anew"
            )
        shutil.copytree(texts, folder / record["name"])
        lines.append(f"{record['name']} {record['version']} ({record['build']}): {record['license']}\n")
    if unclaimed:
        raise SystemExit(f"error: no package owns {', '.join(unclaimed)}")
    (folder / "README").write_text(HEADING + "".join(lines))
