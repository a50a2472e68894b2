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
from alcs_db.compaction.method import CODE, Batch, Source
from alcs_db.compaction.registry import MERGE
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.builtin.shipped import shipped
from alcs_db.errors import ConflictError, abridged
from alcs_db.rows import Rows
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.shell import quoted
from alcs_db.store.base import Store, batches, name_list, on_store
from alcs_db.store.local import LocalStore
from alcs_db.store.records import FINAL, Compaction, RunRecord, content_hash, reference_of

if TYPE_CHECKING:
    from alcs_db.store.remote import RemoteStore

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, and in all

_RULES_PER_BATCH = 375_000  # This bounds the memory of judging.
_COST_OF_A_POPULATION = 50  # in rules, so that a batch of tiny populations is bounded too
_RULES_PER_WRITE = 750_000
_RULES_PER_REQUEST = 100_000  # a few seconds of a server's time
_COLUMNS = ("population", "source", "before", "after", "compression", "removed", "status", "knowledge")


def _sizes(sources: Sequence[Source]) -> list[int]:
    return [source["rules"] + _COST_OF_A_POPULATION for source in sources]


def _all_sources(store: Store) -> list[Source]:
    """Every population that is no compaction, checkpoint or policy."""
    query = "FROM populations WHERE source IS NULL AND (trial IS NULL OR label = ?) ORDER BY population_id"
    return [row for row in store.sql(query, [FINAL]) if kind_of(row["learner"]).is_learned]


def _label_taken(row: Source, made_with: str) -> ConflictError:
    advice = "Give this one another label with --label"
    if not row["method"]:
        return ConflictError(f"{reference_of(row)} exists and is not a compaction. {advice}.")
    delete = f"alcs delete {quoted(reference_of(row))}"
    return ConflictError(f"{reference_of(row)} exists and was made with {made_with}. {advice}, or first: {delete}")


def _check_made_as_requested(row: Source, source: Source, request: CompactionRequest) -> None:
    stored = {"source": row["source"], "method": row["method"], **json.loads(row["settings"] or "{}")}
    requested = {"source": source["label"], "method": request.suited_to(source).method.name}
    for name, value in (requested | request.settings_for(source)).items():
        if stored.get(name) != value:
            made_with = f"another version of {row['method']}" if name == CODE else f"{name} = {stored.get(name)}"
            raise _label_taken(row, made_with)


def _already_made(store: Store, sources: Sequence[Source], request: CompactionRequest) -> dict[int, Source]:
    """The stored result of each source that has one, by its id. A label that means something else is refused."""
    targets = [(source["run"], request.label_for(source)) for source in sources]
    rows = store.populations_of([run for run, _ in targets]).arrow
    rows = rows.filter(pc.is_in(rows["label"], pa.array({label for _, label in targets}, pa.string())))
    stored = {(row["run"], row["label"]): row for row in Rows(rows)}
    times_targeted = Counter(targets)
    results: dict[int, Source] = {}
    for source, (run, label) in zip(sources, targets, strict=True):
        if times_targeted[run, label] > 1:
            raise ConflictError(f"Several populations of {run} would get the label {label}. Compact them one by one.")
        if row := stored.get((run, label)):
            _check_made_as_requested(row, source, request)
            results[source["population_id"]] = row
    return results


def _batches(
    store: Store, sources: Sequence[Source], request: CompactionRequest
) -> Iterator[tuple[CompactionRequest, Batch]]:
    """The sources in batches of bounded size, each with the request as it applies to them."""
    by_method = defaultdict(list)
    for source in sorted(sources, key=lambda source: source["population_id"]):
        by_method[request.suited_to(source).method.name].append(source)
    for alike in by_method.values():
        for batch in batches(alike, _sizes(alike), _RULES_PER_BATCH):
            yield request.suited_to(alike[0]), Batch(store, batch)


def _check_repeatable(store: Store, sources: Sequence[Source], request: CompactionRequest) -> None:
    """Run a user's method again where it has a stored result, and refuse if that is no longer what it gives.

    Its hash cannot cover all that it depends on, such as a file that it reads or a package that has been upgraded.
    """
    stored = _already_made(store, sources, request)
    for suited, batch in _batches(store, [source for source in sources if source["population_id"] in stored], request):
        judged = suited.method.judge(batch, batch.sources, suited.options)
        for source, verdicts in zip(batch.sources, judged, strict=True):
            row = stored[source["population_id"]]
            if content_hash(request.compaction(source, verdicts)) != content_hash(stored_compaction(store, row)):
                raise _label_taken(row, f"{suited.method.name}, which gives another result now")


def _stored_removals(store: Store, stored: dict[int, Source]) -> dict[int, dict[str, int]]:
    """For each source's id, how many rules its stored result removed for each reason."""
    source_of = {row["population_id"]: source for source, row in stored.items()}
    removed: dict[int, dict[str, int]] = {source: {} for source in stored}
    query = (
        "SELECT population_id, reason, count(*) AS rules FROM verdict "
        "WHERE NOT kept AND population_id IN (SELECT unnest(?::INTEGER[])) GROUP BY ALL"
    )
    for row in store.sql(query, [list(source_of)]) if stored else ():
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
    by_id, stored = {source["population_id"]: source for source in sources}, _already_made(store, sources, request)
    removed = _stored_removals(store, stored)
    results: dict[int, Compaction] = {}
    knowledge: dict[int, str | None] = {}
    for suited, batch in _batches(store, sources, request):
        waiting = [source for source in batch.sources if source["population_id"] not in stored]
        judged = suited.method.judge(batch, waiting, suited.options) if waiting else iter(())
        for source, verdicts in zip(waiting, judged, strict=True):
            counts = pc.value_counts(verdicts["reason"].filter(pc.invert(verdicts["kept"]))).to_pylist()
            removed[source["population_id"]] = {count["values"]: count["counts"] for count in counts}
            results[source["population_id"]] = request.compaction(source, verdicts)
        for source in batch.sources:
            if (source_id := source["population_id"]) in results:
                knowledge[source_id] = knowledge_change(batch, source, results[source_id])
            elif is_sure_to_keep(source, suited.method.name, request.settings_for(source)):
                knowledge[source_id] = KEPT
            else:
                knowledge[source_id] = knowledge_change(batch, source, stored_compaction(store, stored[source_id]))
        progress(len(knowledge))
    summaries = []
    for source_id, source in by_id.items():
        status = "already stored" if source_id in stored else "dry run" if dry_run else "stored"
        summaries.append(_summary(source, request.label_for(source), removed[source_id], status, knowledge[source_id]))
    if dry_run or not results:
        return summaries, []
    # A server checks a compaction against its source, so that must go with it.
    labels = [] if isinstance(store, LocalStore) else sorted({result.source for result in results.values()})
    records_by_run = {
        record.run.name: record for record in store.read([by_id[source_id]["run"] for source_id in results], labels)
    }
    records = []
    for source_id, result in results.items():
        record = records_by_run[by_id[source_id]["run"]]
        records.append(RunRecord(record.run, {**record.populations, request.label_for(by_id[source_id]): result}))
    return summaries, records


def _sources(store: Store, populations: str | Sequence[str] | None) -> list[Source]:
    return _all_sources(store) if populations is None else list(store.resolve(name_list(populations)))


def unwritten_compactions(
    store: LocalStore, populations: Sequence[str] | None, dry_run: bool, request: CompactionRequest
) -> tuple[Rows, list[RunRecord]]:
    """What `compact` gives, and what it would write."""
    rows, records = _outcome(store, _sources(store, populations), request, dry_run, lambda _: None)
    return Rows.of(rows, _COLUMNS), records


def _done_here(store: Store, source: Source, request: CompactionRequest) -> bool:
    """Whether this process must compact a source. A server runs no user's method or environment."""
    method = request.suited_to(source).method
    needs_users_code = method.code or (method.uses_transitions and source["environment"] not in shipped())
    return isinstance(store, LocalStore) or bool(needs_users_code)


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
        store: The store that has them, and takes the results. The originals stay as they are.
        populations: Each RUN, RUN:LABEL or group. Default: all but checkpoints and compactions.
        method: cracs, cover, cra, cra2, pdrc or qrc; or your own, as FILE.sql, FILE.py:FUNCTION or a function.
        label: The label of the results. Default: the method's name.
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
    request: CompactionRequest,
    dry_run: bool,
    progress: Progress | None,
) -> Rows:
    """What `compact` does, for a request that has been checked already."""
    with store.reading():
        sources = _sources(store, populations)
        stored = _already_made(store, sources, request)  # A label that is taken stops all of them, before any is made.
    waiting = [source for source in sources if source["population_id"] not in stored]
    if any(request.suited_to(source).method.name == MERGE for source in waiting):
        logger.warning(
            "Paired-effector rules have no effects to compare, so those with the same condition and phenotype "
            "are merged instead. The policy stays the same."
        )
    rows: list[dict[str, Any]] = []

    def report(more: int) -> None:
        if progress:
            progress(len(rows) + more, len(sources))

    most_rules = _RULES_PER_WRITE if isinstance(store, LocalStore) else _RULES_PER_REQUEST
    for is_done_here, alike in groupby(sources, lambda source: _done_here(store, source, request)):
        group = list(alike)
        for batch in batches(group, _sizes(group), most_rules):
            if is_done_here:
                summaries, records = _outcome(store, batch, request, dry_run, report)
                if records:
                    store.write(records, create=False)
            else:
                options = {"method": request.method.name, "label": request.label, **request.options}
                references = list(map(reference_of, batch))
                summaries = cast("RemoteStore", store).compact(references, dry_run, options).to_dicts()
            rows += summaries
            report(0)
    if changed := [row for row in rows if row["knowledge"] not in (KEPT, None)]:
        others = f", and it changes in {len(changed) - 1} more" if len(changed) > 1 else ""
        logger.warning("In %s knowledge %s%s.", changed[0]["population"], changed[0]["knowledge"], others)
    return Rows.of(rows, _COLUMNS)
