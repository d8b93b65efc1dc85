"""Python's exit would end a daemon thread in the middle of the extension's code, so it waits for them."""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator

_is_exiting = threading.Event()
_calls: set[threading.Event] = set()


def stop_if_exiting() -> None:
    if _is_exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


@contextlib.contextmanager
def computing() -> Iterator[None]:
    """Around a call that releases the GIL."""
    if not threading.current_thread().daemon:
        yield
        return
    done = threading.Event()
    _calls.add(done)
    try:
        stop_if_exiting()
        yield
    finally:
        _calls.discard(done)
        done.set()


@atexit.register
def _wait() -> None:
    _is_exiting.set()
    for done in list(_calls):
        done.wait()


os.register_at_fork(after_in_child=_calls.clear)
