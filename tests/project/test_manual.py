"""That the manual's links, commands and code are those of the product."""

import re
import shlex

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    for file, anchor in re.findall(r"(?<![\[=&])\]\((?!http)([\w./-]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    for path in re.findall(r"`((?:src|tests|scripts|configs|benchmarks)/[\w./]*)`", page.read_text()):
        assert (ROOT / path).exists()


def test_the_settings_of_each_command_are_accepted(gradus):
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"(?:gradus|\./run) (?:train|search|check)( [^`\n]*--[^`\n]*)$", text, re.M)
    commands = [
        re.split(r"  +[a-z#]", line)[0]
        for line in commands
        if "[settings]" not in line and "[DATA]" not in line and "yaml_config" not in line
    ]
    assert len(commands) > 15
    (gradus.folder / "configs").symlink_to(ROOT / "configs")
    for command in commands:
        words = shlex.split(command)
        options = words if words[0].startswith("--") else words[1:]
        # Settings are read before the data, and files that the user has made with them.
        assert re.match(
            r"error: (no data: is neither|.*\.(yaml|py)\b.*(read|exist))",
            gradus("train", "no data", *options, status=2).stderr,
        ), command


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/python.md").read_text(), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert names["value"] < 1e-6
    assert [name for name in names["gradus"].__all__ if not re.search(rf"\b{name}\b", page)] == []
