"""Writes that arrive while the store is busy share the next transaction, which costs little more for many."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from alcs_db.errors import StoreUnavailableError
from alcs_db.store.local import LocalStore
from alcs_db.store.writing import Prepared, Writer

_MOST_RULES = 500_000  # in one transaction, unless a single write has more


@dataclass
class _Request:
    records: Sequence[Prepared]
    create: bool
    added: Future[int] = field(default_factory=Future)


class WriteQueue:
    def __init__(self, store: LocalStore) -> None:
        self._store, self._waiting, self._thread = store, deque[_Request](), ThreadPoolExecutor(1)

    def write(self, records: Sequence[Prepared], create: bool) -> int:
        """As `Store.write`: it returns once they are on disk, and another's mistake does not fail it."""
        self._waiting.append(request := _Request(records, create))
        self._thread.submit(self._write_some)
        return request.added.result()

    def _join(self, group: list[_Request]) -> None:
        """A second write of one run waits for the next transaction, since it must find the first one stored."""
        runs, rules = {one.record.run.uuid for one in group[0].records}, 0
        while self._waiting and rules < _MOST_RULES:
            if runs & (own := {one.record.run.uuid for one in self._waiting[0].records}):
                return
            group.append(self._waiting.popleft())
            runs, rules = runs | own, rules + sum(one.rules for one in group[-1].records)

    def _write_some(self) -> None:
        if not self._waiting:
            return
        group = [self._waiting.popleft()]
        try:
            with self._store.transaction() as connection:
                self._join(group)
                added = Writer(connection).write([(request.records, request.create) for request in group])
        except StoreUnavailableError as error:  # all have waited for the file, and none is the cause
            self._join(group)
            for request in group:
                request.added.set_exception(error)
        except Exception:  # nothing was stored, and each finds out for itself whether it was the cause
            for request in group:
                self._write_alone(request)
        else:
            for request, count in zip(group, added, strict=True):
                request.added.set_result(count)

    def _write_alone(self, request: _Request) -> None:
        try:
            request.added.set_result(self._store.write_prepared(request.records, request.create))
        except Exception as error:
            request.added.set_exception(error)
