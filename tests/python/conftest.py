import pytest

import gradus as gd


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch, gradus):
    """A new default graph, in a folder and an environment from which nothing can be downloaded."""
    gd.reset_default_graph()
    monkeypatch.chdir(tmp_path)
    for name, value in gradus.env.items():
        monkeypatch.setenv(name, value)
