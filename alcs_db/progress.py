"""Reporting the progress of long work, and asking it to stop.

The clock here only decides what is shown. It never changes a result.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

Listener = Callable[[int, int, str], None]  # It is given the amount done, the amount in all, and what the work is.
Value = TypeVar("Value")

_SECONDS_BETWEEN_REPORTS = 0.5


@dataclass
class Work:
    """A piece of work. It reports itself only if it lasts long enough for anyone to wonder."""

    what: str
    total: float
    done: float = 0
    _reported_at: float = field(default_factory=time.monotonic)

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        if (listener := _listener.get()) and time.monotonic() - self._reported_at > _SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            listener(int(min(self.done, self.total)), int(self.total), self.what)


class StopRequest(threading.Event):
    """Ctrl-C during training sets this. The trial under way may finish, unless the request is `overdue`."""

    overdue = False


_listener = ContextVar[Listener | None]("listener", default=None)
trials_under_way = ContextVar[Work | None]("trials_under_way", default=None)
stop_request = ContextVar[StopRequest | None]("stop_request", default=None)


@contextmanager
def setting(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Give a context variable a value within a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    with setting(_listener, listener):
        yield


@contextmanager
def counting_trials(what: str, trials: int) -> Iterator[None]:
    """Each trial that a simulator plays within this block advances the work."""
    with setting(trials_under_way, Work(what, trials)):
        yield
