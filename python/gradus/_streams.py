"""Where the trainer's lines go."""

import contextlib
import sys


def write(stream: str, line: bytes) -> None:
    file = getattr(sys, stream)
    if file is None:
        return
    encoding = getattr(file, "encoding", None) or "utf-8"
    # A reader that goes away, such as `head`, must not end a run.
    with contextlib.suppress(OSError):
        file.write(line.decode(errors="replace").encode(encoding, "replace").decode(encoding))
        file.flush()
