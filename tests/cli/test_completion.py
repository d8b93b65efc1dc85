"""Completion, as each shell does it."""

import contextlib
import os
import pty
import select
import subprocess

import pytest

from harness import BIN, ROOT

SHELLS = ROOT / ".deps/shells/bin"
CASES = {
    "gradus tr": "gradus train",
    "gradus train --optimizer.learn": "gradus train --optimizer.learning_rate",
    "gradus train --model.name=mobilenetv2": "gradus train --model.name=mobilenetv2_100",
    "gradus train --data.shuffle f": "gradus train --data.shuffle false",
    "gradus train --device=x": "gradus train --device=xla",
    "gradus export run --precision i": "gradus export run --precision int8",
    "gradus train --config my_c": "gradus train --config my_config.yaml",
    "gradus train --config=my_c": "gradus train --config=my_config.yaml",
}


@pytest.fixture
def env(tmp_path):
    (tmp_path / "my_config.yaml").touch()
    return {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}


@contextlib.contextmanager
def terminal(command, folder, env):
    """Gives a function that types keys, and waits for a file that the shell then writes."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams) as process:

        def ask(keys):
            answer = folder / "answer"
            os.write(ours, f"{keys} >partial; mv partial answer\n".encode())
            for _ in range(600):
                if select.select([ours], [], [], 0.05)[0]:
                    os.read(ours, 1 << 16)
                if answer.exists():
                    break
            text = answer.read_text()
            answer.unlink()
            return text.strip()

        try:
            yield ask
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("shell", "command"), [("bash", ["bash", "--norc", "-i"]), ("zsh", [SHELLS / "zsh", "-fi"])]
)
def test_the_tab_key_completes(tmp_path, env, shell, command):
    with terminal(command, tmp_path, env) as ask:
        ask(f"bindkey -e; autoload compinit && compinit -u; source <(gradus completion {shell}); echo")
        # Ctrl-A goes to the line's start, and Ctrl-E to its end.
        assert {typed: ask(f"{typed}\t\x01echo \x05") for typed in CASES} == CASES


@pytest.mark.parametrize(("typed", "completed"), CASES.items())
def test_fish_completes(tmp_path, env, typed, completed):
    script = f"gradus completion fish | source; complete -C '{typed}'"
    output = subprocess.check_output(
        [SHELLS / "fish", "--no-config", "-c", script], cwd=tmp_path, env=env, text=True
    )
    assert output.split()[0] == completed.split()[-1]
