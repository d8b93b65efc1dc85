"""The `gradus` command of the wheel. It stands outside the package, whose import would slow each start."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "gradus", "native", "bin", "gradus")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a program inherits that.
    # The program looks along PATH for a GPU's plugin, and for the Python that has wandb.
    os.environ["PATH"] = os.environ.get("PATH", os.defpath) + os.pathsep + os.path.dirname(sys.executable)
    os.execv(program, [program, *sys.argv[1:]])
