"""The part of ./run that gets a conda client on a machine without one."""

import functools
import hashlib
import shutil
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harness import ROOT

# Stands in for micromamba: makes the folder after --prefix, and notes its arguments there.
CLIENT = b'#!/bin/sh\nmkdir -p "$5" && echo "$@" >"$5/arguments"\n'
TOOLS = ["cat", "chmod", "mkdir", "mv", "rm", "sed", "sha256sum", "uname"]


@pytest.fixture(params=["curl", "wget"])
def install(tmp_path, request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    for folder in ("bin", "served", "root/.deps"):
        (tmp_path / folder).mkdir(parents=True)
    for tool in (*TOOLS, request.param):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    shutil.copytree(ROOT / "environments", tmp_path / "root/environments")
    (tmp_path / "served/micromamba").write_bytes(CLIENT)

    with HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def run(name, content):
            script = 'set -euo pipefail; root=$1; source "$2"; '
            script += "micromamba_url=$3; micromamba_sha256=$4; ensure_environment build"
            url, digest = f"http://127.0.0.1:{server.server_port}/{name}", hashlib.sha256(content).hexdigest()
            command = [
                shutil.which("bash"),
                "-c",
                script,
                "-",
                tmp_path / "root",
                ROOT / "scripts/environments.sh",
                url,
                digest,
            ]
            return subprocess.run(
                command, env={"PATH": str(tmp_path / "bin")}, capture_output=True, text=True
            )

        yield run
        server.shutdown()


def test_a_checked_micromamba_installs_the_pins_once(tmp_path, install):
    process = install("micromamba", CLIENT)
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
    arguments = tmp_path / "root/.deps/build/arguments"
    assert " ".join((ROOT / "environments/build.pins").read_text().split()) in arguments.read_text()
    arguments.unlink()
    assert install("micromamba", CLIENT).stderr == ""
    assert not arguments.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("micromamba", "does not have the SHA-256"), ("gone", "could not download")]
)
def test_a_wrong_or_missing_download_is_never_run(tmp_path, install, name, cause):
    process = install(name, b"something else")
    assert process.returncode == 1
    assert process.stderr.count(cause) == 1
    assert not list((tmp_path / "root/.deps").iterdir())
