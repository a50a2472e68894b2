"""Compacting stored populations by any method, and storing the results beside them."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import pyarrow.compute as pc

from alcs_db.compaction.methods import METHODS, Verdicts
from alcs_db.compaction.options import MERGE, Options, Source
from alcs_db.errors import ConflictError
from alcs_db.rules.rows import Rows
from alcs_db.store.base import Store, batches, listed
from alcs_db.store.local import LocalStore
from alcs_db.store.records import FINAL, Compaction, RunRecord

if TYPE_CHECKING:
    from alcs_db.store.remote import RemoteStore

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, and in all

_RULES_PER_BATCH = 250_000  # bounds the memory of judging
_RULES_PER_WRITE = 750_000
_COLUMNS = ("population", "source", "before", "after", "compression", "removed", "status")


def _all_sources(store: Store) -> list[Source]:
    """Every population that is neither a compaction nor a checkpoint."""
    query = "FROM populations WHERE source IS NULL AND (trial IS NULL OR label = ?) ORDER BY population_id"
    return list(store.sql(query, [FINAL]))


def _already_made(store: Store, sources: Sequence[Source], options: Options) -> dict[int, Source]:
    """The stored result of each source that has one. A label that means something else is refused."""
    names = sorted({source["run"] for source in sources})
    rows = store.sql("FROM populations WHERE run IN (SELECT unnest(?::VARCHAR[]))", [names])
    stored = {(row["run"], row["label"]): row for row in rows}
    targets = Counter((source["run"], options.label_for(source)) for source in sources)
    made: dict[int, Source] = {}
    for source in sources:
        run, label = target = source["run"], options.label_for(source)
        if targets[target] > 1:
            raise ConflictError(f"Several populations of {run} would get the label {label}. Compact them one by one.")
        if row := stored.get(target):
            old = {"source": row["source"], "method": row["method"], **json.loads(row["settings"] or "{}")}
            new = {"source": source["label"], "method": options.method_for(source), **options.settings_for(source)}
            if differing := next((name for name in new if old.get(name) != new[name]), None):
                how = f"was made with {differing} = {old.get(differing)}" if row["source"] else "is not a compaction"
                raise ConflictError(f"{run}:{label} exists and {how}. Give this one another label with --label.")
            made[source["population_id"]] = row
    return made


def _judged(store: LocalStore, sources: Sequence[Source], options: Options) -> Iterator[Verdicts]:
    for name, method in METHODS.items():
        own = [source for source in sources if options.method_for(source) == name]
        for batch in batches(own, [source["rules"] + 50 for source in own], _RULES_PER_BATCH):
            yield method(store, batch, options)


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


def _summary(source: Source, label: str, removed: dict[str, int], status: str) -> dict[str, Any]:
    before, after = source["rules"], source["rules"] - sum(removed.values())
    reasons = ", ".join(f"{count} {reason}" for reason, count in Counter(dict(sorted(removed.items()))).most_common())
    values = (f"{source['run']}:{label}", source["label"], before, after, 100 - 100 * after / before if before else 0.0)
    return dict(zip(_COLUMNS, (*values, reasons, status), strict=True))


def compact(
    store: Store,
    populations: str | Sequence[str] | None = None,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Rows:
    """Compact the populations, or all of them, and give a row about each. `options` are those of `Options`.

    The originals stay as they are. Repeating a compaction changes nothing.
    """
    chosen = Options.checked(options, "option")
    if not isinstance(store, LocalStore):
        named = None if populations is None else listed(populations)
        return cast("RemoteStore", store).compact(named, dry_run, chosen.model_dump())
    sources = _all_sources(store) if populations is None else store.resolve(listed(populations))
    by_id = {source["population_id"]: source for source in sources}
    made = _already_made(store, sources, chosen)
    removed = _stored_removals(store, made)
    waiting = [by_id[number] for number in sorted(by_id.keys() - made.keys())]
    if any(chosen.method_for(source) == MERGE for source in waiting):
        logger.warning(
            "Paired-effector rules have no effects to compare, so those with the same condition and phenotype "
            "are merged instead. The policy stays the same."
        )
    for batch in batches(waiting, [source["rules"] + 50 for source in waiting], _RULES_PER_WRITE):
        results = []
        for verdicts in _judged(store, batch, chosen):
            for number, rows in verdicts.items():
                counts = pc.value_counts(rows["reason"].filter(pc.invert(rows["kept"]))).to_pylist()
                removed[number] = {count["values"]: count["counts"] for count in counts}
                source = by_id[number]
                result = Compaction(source["label"], chosen.method_for(source), chosen.settings_for(source), rows)
                results.append((source["run"], {chosen.label_for(source): result}))
            if progress:
                progress(len(removed), len(sources))
        if not dry_run:
            runs = {record.run.name: record.run for record in store.read([name for name, _ in results], labels=[])}
            store.write([RunRecord(runs[name], entry) for name, entry in results])
    status = dict.fromkeys(by_id, "dry run" if dry_run else "stored") | dict.fromkeys(made, "already stored")
    rows = [_summary(source, chosen.label_for(source), removed[n], status[n]) for n, source in by_id.items()]
    return Rows.of(rows, _COLUMNS)
