import json
import runpy

from harness import ROOT


def test_clang_tidy_needs_no_file_that_the_build_generates(tmp_path):
    (build := tmp_path / "build").mkdir()
    written, generated = {"file": str(tmp_path / "src/a.cc")}, {"file": str(build / "generated/version.cc")}
    (build / "compile_commands.json").write_text(json.dumps([generated, written]))
    assert runpy.run_path(str(ROOT / "scripts/tidy.py"))["written_sources"](build) == [written]
