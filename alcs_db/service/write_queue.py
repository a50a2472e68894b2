"""Writes that arrive while the store is busy share the next transaction, which costs little more for many."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from alcs_db.errors import StoreUnavailableError
from alcs_db.store.local import LocalStore
from alcs_db.store.writing import Prepared, Write, write_together

_MOST_RULES = 500_000  # in one transaction, unless a single write has more


@dataclass
class _Request:
    write: Write
    added: Future[int] = field(default_factory=Future)

    @property
    def run_uuids(self) -> set[str]:
        return {prepared.record.run.uuid for prepared in self.write.records}


class WriteQueue:
    """Carries out the writes of many threads, on one thread of its own."""

    def __init__(self, store: LocalStore) -> None:
        self._store, self._waiting, self._thread = store, deque[_Request](), ThreadPoolExecutor(1)

    def write(self, records: Sequence[Prepared], create: bool) -> int:
        """Write as `Store.write` does. This returns once the records are on disk, whatever other writes do."""
        request = _Request(Write(records, create))
        self._waiting.append(request)
        self._thread.submit(self._write_some)
        return request.added.result()

    def _take_waiting_into(self, group: list[_Request]) -> None:
        """Add waiting writes to a group. A second write of one run stays, since it must find the first one stored."""
        run_uuids, rules = group[0].run_uuids, 0
        while self._waiting and rules < _MOST_RULES and run_uuids.isdisjoint(self._waiting[0].run_uuids):
            request = self._waiting.popleft()
            group.append(request)
            run_uuids |= request.run_uuids
            rules += sum(prepared.rule_count for prepared in request.write.records)

    def _write_some(self) -> None:
        """Carry out the first waiting write, and those that have arrived by the time that the store is free."""
        if not self._waiting:  # an earlier transaction took them all
            return
        group = [self._waiting.popleft()]
        try:
            with self._store.transaction() as connection:
                self._take_waiting_into(group)
                added = write_together(connection, [request.write for request in group])
        except StoreUnavailableError as error:  # all have waited for the file, and none is the cause
            self._take_waiting_into(group)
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
            request.added.set_result(self._store.write_prepared(request.write.records, request.write.may_create_runs))
        except Exception as error:
            request.added.set_exception(error)
