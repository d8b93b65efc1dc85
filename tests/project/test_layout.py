import graphlib
import re
from pathlib import Path

from harness import ROOT

# A folder of src/ includes only from itself and from the rows above it.
ROWS = ["base", "graph", "ops", "passes", "runtime", "net", "backends", "nn formats", "optim", "models data"]
ROWS += ["settings", "train", "serve", "cli"]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row.split()}
TRAINER = ["storage", "ranks", "setup", "search", "step", "resolve", "inference", "exporting", "averaging"]
TRAINER += ["probe", "run", "report", "observers", "."]
PUBLIC = {"error": "base", "tensor": "base", "graph": "graph", "init": "graph", "ops": "ops"}
PUBLIC |= {"session": "runtime", "nn": "nn", "optim": "optim", "tensorboard": "formats"}


def includes(folder):
    for path in (ROOT / folder).rglob("*.[ch]*"):
        for included in re.findall(r'#include ["<](.*)[">]', path.read_text()):
            yield path.relative_to(ROOT / folder), included


def test_a_folder_uses_only_the_folders_above_it():
    for path, included in includes("src"):
        own, (folder, _, rest) = path.parts[0], included.partition("/")
        used = PUBLIC[rest.removesuffix(".h")] if folder == "gradus" else folder
        if rest and used in ROW_OF:
            assert used == own or ROW_OF[used] < ROW_OF[own], f"{path} includes {included}"


def test_a_folder_of_the_trainer_uses_only_the_folders_before_it():
    for path, included in includes("src/train"):
        if included.startswith("train/") and included.endswith(".h"):
            used = str(Path(included).relative_to("train").parent)
            assert TRAINER.index(used) <= TRAINER.index(str(path.parent)), f"{path} includes {included}"


def test_only_the_cpu_back_end_sees_its_libraries():
    libraries = ("hwy/", "oneapi/", "xbyak/")
    users = {path.parts[:2] for path, included in includes("src") if included.startswith(libraries)}
    assert users == {("backends", "cpu")}


def test_public_headers_need_only_each_other_and_the_standard_library():
    assert {included.split("/")[0] for _, included in includes("include") if "." in included} == {"gradus"}


def test_every_op_is_in_the_list_that_drives_the_op_tests():
    defined = {
        name
        for path in ROOT.glob("src/ops/*.cc")
        for name in re.findall(r"^const OpDef (\w+)", path.read_text(), re.M)
    }
    assert defined == set(re.findall(r"&(k\w+)", (ROOT / "src/ops/primitives.h").read_text()))


def test_the_settings_page_is_the_table(gradus):
    assert gradus("settings", "--markdown").stdout in (ROOT / "docs/settings.md").read_text()


def test_each_environment_has_its_pins():
    for wanted in ROOT.glob("environments/*.yml"):
        assert wanted.with_suffix(".pins").read_text()


def test_only_the_readers_and_the_resolver_look_settings_up_by_name():
    lookup = re.compile(r'\.(get|find|is_given|set|fill_in)(<[^(]*>)?\("[a-z_.]+"')
    files = {
        path.relative_to(ROOT / "src")
        for path in ROOT.glob("src/**/*.[ch]*")
        if "ettings" in path.read_text()
    }
    readers = {path.parent for path in files if lookup.search((ROOT / "src" / path).read_text())}
    assert {str(folder) for folder in readers if folder.parts[0] != "settings"} == {"train/resolve"}


def test_the_python_package_has_no_import_circle():
    imports = {
        path.stem: set(re.findall(r"from gradus\.(\w+) import", path.read_text()))
        for path in ROOT.glob("python/gradus/*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_graph") < order.index("_tensor") < order.index("_session")


def test_few_files_outside_its_own_know_of_upstride():
    files = [path for folder in ("src", "include", "python") for path in (ROOT / folder).rglob("*.*")]
    others = [
        path for path in files if "upstride" not in str(path.relative_to(ROOT)) and path.suffix != ".pyc"
    ]
    assert len([path for path in others if "upstride" in path.read_text().lower()]) <= 8
