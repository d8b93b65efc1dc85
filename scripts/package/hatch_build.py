"""Has ./run compile the wheel's files, so that pip needs no compiler and no libraries of the user's."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Compile(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise ValueError("gradus has no editable install; put build/release/python on PYTHONPATH")
        self.folder = tempfile.TemporaryDirectory()
        subprocess.run(
            ["bash", Path(self.root, "run"), "package", "--wheel-files", "--output", self.folder.name],
            check=True,
        )
        build_data["force_include"][self.folder.name] = "gradus"
        build_data |= {"pure_python": False, "tag": "cp311-abi3-manylinux_2_28_x86_64"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
