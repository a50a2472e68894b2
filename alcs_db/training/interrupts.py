"""Ctrl-C as a request to stop at the next safe point."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from alcs_db.progress import StopRequest

_SECONDS_TO_FINISH_A_TRIAL = 1.0  # A run resumes exactly only from the end of a trial, so that is worth a short wait.


@contextmanager
def deferring_interrupts() -> Iterator[StopRequest]:
    """Ctrl-C or a scheduler's SIGTERM makes the request that this gives. A second Ctrl-C acts at once."""
    request = StopRequest()
    deadline = threading.Timer(_SECONDS_TO_FINISH_A_TRIAL, setattr, (request, "overdue", True))

    def make_request(*_: object) -> None:
        if request.is_set():
            raise KeyboardInterrupt
        request.set()
        deadline.start()

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier_handlers = {number: signal.signal(number, make_request) for number in handled}
    try:
        yield request
    finally:
        deadline.cancel()
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
