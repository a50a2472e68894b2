"""CRACS, by running the steps in sql/cracs on a batch of stored populations."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from alcs_db.checking import Checked
from alcs_db.compaction.inclusion import not_included
from alcs_db.compaction.method import Batch, Method, Source
from alcs_db.rules.parameters import Count, Share
from alcs_db.rules.rule_tables import conforming
from alcs_db.store.local import as_local
from alcs_db.store.locking import NO_PROGRESS_BAR, Connection
from alcs_db.store.reading import split_by
from alcs_db.store.records import VERDICTS
from alcs_db.store.scripts import script

logger = logging.getLogger(__name__)

_REASONS = {
    "inexperienced": "it is an action sequence with too little experience",
    "no change": "it is an action sequence that expects no change",
    "unreliable": "it is not reliable",
    "subsumed": "rule {subsumer} matches wherever it does, takes the same actions and includes its effect",
}
_STEPS = ("1_batch", "2_masks", "3_filter", "4_candidates", "5_wide", "6_enhanced")


def cracs(connection: Connection, populations: Sequence[int], variables: Mapping[str, Any]) -> pa.Table:
    """The verdicts of all the populations. It makes only temporary tables, so the file can be read-only."""
    for name, value in {**variables, "populations": list(populations)}.items():
        if value is not None:
            connection.execute(f"SET VARIABLE {name} = ?", [value])
    for step in _STEPS:
        started = time.perf_counter()
        connection.execute(script(f"cracs/{step}"))
        logger.debug("CRACS step %s took %.3f s.", step, time.perf_counter() - started)
    enhanced = (connection.table(f"enhanced_{name}").to_arrow_table() for name in ("pair", "rule", "symbol"))
    connection.register("not_included", not_included(*enhanced))
    return connection.sql(script("cracs/7_verdicts")).to_arrow_table()


class CracsOptions(Checked):
    """Thresholds default to those that each population was trained with."""

    theta_r: Share | None = None
    theta_exp: Count | None = None
    as_published: bool = False
    transfer_rewards: bool = False
    drop_unreliable: bool = False


class Cracs(Method):
    def __init__(self) -> None:
        super().__init__(name="cracs", label="cracs", options=CracsOptions, reasons=_REASONS)

    def settings_for(self, source: Source, options: Mapping[str, Any]) -> dict[str, Any]:
        return {name: source[name] if value is None else value for name, value in options.items()}

    def keeps_knowledge(self, source: Source, settings: Mapping[str, Any]) -> bool:
        """At the population's own threshold, whatever stands in for a reliable rule is reliable too."""
        return bool(settings.get("theta_r") == source["theta_r"])

    def judge(self, batch: Batch, sources: Sequence[Source], options: Mapping[str, Any]) -> Iterator[pa.Table]:
        ids = [source["population_id"] for source in sources]
        halves = [half for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]) if half]
        # Some steps keep only one core busy, and so does NumPy.
        with as_local(batch.store).connection() as connection, ThreadPoolExecutor(1) as second_thread:
            meanwhile = [
                second_thread.submit(cracs, connection.cursor().execute(NO_PROGRESS_BAR), half, options)
                for half in halves[1:]
            ]
            verdicts = pa.concat_tables(
                [cracs(connection, halves[0], options), *(future.result() for future in meanwhile)]
            )
        all_verdicts = conforming(verdicts, VERDICTS).append_column("population_id", verdicts["population_id"])
        return iter(split_by(all_verdicts, "population_id", ids).values())
