"""Compacting stored populations by any method, and storing the results beside them."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.compaction.knowledge import KEPT, is_sure_to_keep, knowledge_change, stored_compaction
from alcs_db.compaction.method import CODE, Batch, Source, reference_of
from alcs_db.compaction.registry import MERGE
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.builtin.shipped import shipped
from alcs_db.errors import ConflictError, abridged
from alcs_db.rows import Rows
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.shell import quoted
from alcs_db.store.base import Store, batches, listed, on_store
from alcs_db.store.local import LocalStore
from alcs_db.store.records import FINAL, Compaction, RunRecord, content_hash

if TYPE_CHECKING:
    from alcs_db.store.remote import RemoteStore

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, and in all

_RULES_PER_BATCH = 375_000  # bounds the memory of judging
_RULES_PER_WRITE = 750_000
_RULES_PER_REQUEST = 100_000  # a few seconds of a server's time
_COLUMNS = ("population", "source", "before", "after", "compression", "removed", "status", "knowledge")


def _all_sources(store: Store) -> list[Source]:
    """Every population that is no compaction, checkpoint or policy."""
    query = "FROM populations WHERE source IS NULL AND (trial IS NULL OR label = ?) ORDER BY population_id"
    return [row for row in store.sql(query, [FINAL]) if kind_of(row["learner"]).is_learned]


def _taken(row: Source, made_with: str) -> ConflictError:
    advice = "Give this one another label with --label"
    if not row["method"]:
        return ConflictError(f"{reference_of(row)} exists and is not a compaction. {advice}.")
    delete = f"alcs delete {quoted(reference_of(row))}"
    return ConflictError(f"{reference_of(row)} exists and was made with {made_with}. {advice}, or first: {delete}")


def _already_made(store: Store, sources: Sequence[Source], request: CompactionRequest) -> dict[int, Source]:
    """The stored result of each source that has one. A label that means something else is refused."""
    rows, labels = store.populations_of([source["run"] for source in sources]).arrow, map(request.label_for, sources)
    rows = rows.filter(pc.is_in(rows["label"], pa.array(set(labels), pa.string())))
    stored = {(row["run"], row["label"]): row for row in Rows(rows)}
    targets = Counter((source["run"], request.label_for(source)) for source in sources)
    made: dict[int, Source] = {}
    for source in sources:
        run, label = target = source["run"], request.label_for(source)
        if targets[target] > 1:
            raise ConflictError(f"Several populations of {run} would get the label {label}. Compact them one by one.")
        if row := stored.get(target):
            old = {"source": row["source"], "method": row["method"], **json.loads(row["settings"] or "{}")}
            new = {"source": source["label"], "method": request.suited_to(source).method.name}
            new |= request.settings_for(source)
            if differing := next((name for name in new if old.get(name) != new[name]), None):
                raise _taken(
                    row,
                    "another version of " + old["method"]
                    if differing == CODE
                    else f"{differing} = {old.get(differing)}",
                )
            made[source["population_id"]] = row
    return made


def _batches(
    store: Store, sources: Sequence[Source], request: CompactionRequest
) -> Iterator[tuple[CompactionRequest, Batch]]:
    by_method = defaultdict(list)
    for source in sorted(sources, key=lambda source: source["population_id"]):
        by_method[request.suited_to(source).method.name].append(source)
    for own in by_method.values():
        for batch in batches(own, [source["rules"] + 50 for source in own], _RULES_PER_BATCH):
            yield request.suited_to(own[0]), Batch(store, batch)


def _check_repeatable(store: Store, sources: Sequence[Source], request: CompactionRequest) -> None:
    """Run a user's method again where it has a stored result, and refuse if that is no longer what it gives.

    Its hash cannot cover all that it depends on, such as a file that it reads or a package that has been upgraded.
    """
    made = _already_made(store, sources, request)
    for suited, batch in _batches(store, [source for source in sources if source["population_id"] in made], request):
        judged = suited.method.judge(batch, batch.sources, suited.options)
        for source, verdicts in zip(batch.sources, judged, strict=True):
            row = made[source["population_id"]]
            if content_hash(request.compaction(source, verdicts)) != content_hash(stored_compaction(store, row)):
                raise _taken(row, f"{suited.method.name}, which gives another result now")


def _stored_removals(store: Store, made: dict[int, Source]) -> dict[int, dict[str, int]]:
    source_of = {row["population_id"]: source for source, row in made.items()}
    removed: dict[int, dict[str, int]] = {source: {} for source in made}
    query = (
        "SELECT population_id, reason, count(*) AS rules FROM verdict "
        "WHERE NOT kept AND population_id IN (SELECT unnest(?::INTEGER[])) GROUP BY ALL"
    )
    for row in store.sql(query, [list(source_of)]) if made else ():
        removed[source_of[row["population_id"]]][row["reason"]] = row["rules"]
    return removed


def _summary(source: Source, label: str, removed: dict[str, int], status: str, knowledge: str | None) -> dict[str, Any]:
    before, after = source["rules"], source["rules"] - sum(removed.values())
    counts = Counter(dict(sorted(removed.items()))).most_common()
    reasons = abridged([f"{count} {reason}" for reason, count in counts], 8)
    values = (f"{source['run']}:{label}", source["label"], before, after, 100 - 100 * after / before if before else 0.0)
    return dict(zip(_COLUMNS, (*values, reasons, status, knowledge), strict=True))


def _outcome(
    store: Store, sources: Sequence[Source], request: CompactionRequest, dry_run: bool, progress: Callable[[int], None]
) -> tuple[list[dict[str, Any]], list[RunRecord]]:
    """A row about each source, and the records that hold the new compactions."""
    by_id, made = {source["population_id"]: source for source in sources}, _already_made(store, sources, request)
    removed, results, knowledge = _stored_removals(store, made), dict[int, Compaction](), dict[int, str | None]()
    for suited, batch in _batches(store, sources, request):
        waiting = [source for source in batch.sources if source["population_id"] not in made]
        judged = suited.method.judge(batch, waiting, suited.options) if waiting else iter(())
        for source, verdicts in zip(waiting, judged, strict=True):
            counts = pc.value_counts(verdicts["reason"].filter(pc.invert(verdicts["kept"]))).to_pylist()
            removed[source["population_id"]] = {count["values"]: count["counts"] for count in counts}
            results[source["population_id"]] = request.compaction(source, verdicts)
        for source in batch.sources:
            if (number := source["population_id"]) in results:
                knowledge[number] = knowledge_change(batch, source, results[number])
            elif is_sure_to_keep(source, suited.method.name, request.settings_for(source)):
                knowledge[number] = KEPT
            else:
                knowledge[number] = knowledge_change(batch, source, stored_compaction(store, made[number]))
        progress(len(knowledge))
    summaries = []
    for number, source in by_id.items():
        status = "already stored" if number in made else "dry run" if dry_run else "stored"
        summaries.append(_summary(source, request.label_for(source), removed[number], status, knowledge[number]))
    if dry_run or not results:
        return summaries, []
    # A server checks a compaction against its source, so that must go with it.
    labels = [] if isinstance(store, LocalStore) else sorted({result.source for result in results.values()})
    held = {record.run.name: record for record in store.read([by_id[number]["run"] for number in results], labels)}
    records = []
    for number, result in results.items():
        record = held[by_id[number]["run"]]
        records.append(RunRecord(record.run, {**record.populations, request.label_for(by_id[number]): result}))
    return summaries, records


def _sources(store: Store, populations: str | Sequence[str] | None) -> list[Source]:
    return _all_sources(store) if populations is None else list(store.resolve(listed(populations)))


def unwritten_compactions(
    store: LocalStore, populations: Sequence[str] | None, dry_run: bool, request: CompactionRequest
) -> tuple[Rows, list[RunRecord]]:
    """What `compact` gives, and what it would write."""
    rows, records = _outcome(store, _sources(store, populations), request, dry_run, lambda _: None)
    return Rows.of(rows, _COLUMNS), records


def _done_here(store: Store, source: Source, request: CompactionRequest) -> bool:
    """A server runs no method of a user's, and makes no environment from their code."""
    method = request.suited_to(source).method
    foreign = method.code or (method.uses_transitions and source["environment"] not in shipped())
    return isinstance(store, LocalStore) or bool(foreign)


@on_store
def compact(
    store: Store,
    populations: str | Sequence[str] | None = None,
    *,
    method: str | Path | Callable[..., Any] = "cracs",
    label: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Rows:
    """Compact populations into new ones, and give a row about each. Repeating a compaction changes nothing.

    Args:
        store: Holds them, and takes the results. The originals stay as they are.
        populations: Each RUN, RUN:LABEL or group. Default: all but checkpoints and compactions.
        method: cracs, cover, cra, cra2, pdrc or qrc; or your own, as FILE.sql, FILE.py:FUNCTION or a function.
        label: Of the results. Default: the method's name.
        dry_run: Store nothing.
        progress: Called with the populations done, and their number.
        options: The method's own. For cracs: theta_r, theta_exp, as_published, transfer_rewards, drop_unreliable.
    """
    request = CompactionRequest.of(options | {"method": method, "label": label})
    if request.method.code:
        _check_repeatable(store, _sources(store, populations), request)
    return compact_as(store, populations, request, dry_run, progress)


def compact_as(
    store: Store,
    populations: str | Sequence[str] | None,
    chosen: CompactionRequest,
    dry_run: bool,
    progress: Progress | None,
) -> Rows:
    sources = _sources(store, populations)
    made = _already_made(store, sources, chosen)  # so that a label that is taken stops all of them
    if any(chosen.suited_to(source).method.name == MERGE and source["population_id"] not in made for source in sources):
        logger.warning(
            "Paired-effector rules have no effects to compare, so those with the same condition and phenotype "
            "are merged instead. The policy stays the same."
        )
    rows: list[dict[str, Any]] = []

    def report(more: int) -> None:
        if progress:
            progress(len(rows) + more, len(sources))

    most = _RULES_PER_WRITE if isinstance(store, LocalStore) else _RULES_PER_REQUEST
    for here, alike in groupby(sources, lambda source: _done_here(store, source, chosen)):
        own = list(alike)
        for batch in batches(own, [source["rules"] + 50 for source in own], most):
            if here:
                summaries, records = _outcome(store, batch, chosen, dry_run, report)
                if records:
                    store.write(records, create=False)
            else:
                asked = {"method": chosen.method.name, "label": chosen.label, **chosen.options}
                summaries = (
                    cast("RemoteStore", store).compact(list(map(reference_of, batch)), dry_run, asked).to_dicts()
                )
            rows += summaries
            report(0)
    if changed := [row for row in rows if row["knowledge"] not in (KEPT, None)]:
        others = f", and it changes in {len(changed) - 1} more" * (len(changed) > 1)
        logger.warning("In %s knowledge %s%s.", changed[0]["population"], changed[0]["knowledge"], others)
    return Rows.of(rows, _COLUMNS)
