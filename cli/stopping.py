"""Ctrl-C ends any command, quietly. Training puts its own handler in front of this, to store its rules first."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_INTERRUPTED = 130  # the exit code by which shells know Ctrl-C
_SECONDS_TO_TIDY_UP = 3


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Libraries turn a KeyboardInterrupt into other errors, swallow it, or abort if it comes as they load.

    Every write is atomic, so where it cannot get through, the process can simply end.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield
        return
    deadline = threading.Timer(_SECONDS_TO_TIDY_UP, os._exit, [_INTERRUPTED])

    def interrupt(_: int, frame: FrameType | None) -> None:
        importing = any(caller.f_code.co_name == "_find_and_load" for caller, _ in traceback.walk_stack(frame))
        if importing or deadline.ident:
            os._exit(_INTERRUPTED)
        deadline.start()
        raise KeyboardInterrupt

    earlier_handler = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if deadline.ident:
            sys.exit(_INTERRUPTED)
        raise
    finally:
        deadline.cancel()
        signal.signal(signal.SIGINT, earlier_handler)
