"""What a compaction does to knowledge."""

import json
from collections.abc import Mapping
from typing import Any

from alcs_db.compaction.method import Batch, Source
from alcs_db.compaction.registry import shipped_method
from alcs_db.metrics.measuring import knowledge
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.matching import MatchSets
from alcs_db.store.base import Store
from alcs_db.store.records import VERDICTS, Compaction

KEPT = "kept"


def is_sure_to_keep(source: Source, method: str, settings: Mapping[str, Any]) -> bool:
    return bool((shipped := shipped_method(method)) and shipped.keeps_knowledge(source, settings))


def knowledge_change(batch: Batch, source: Source, compaction: Compaction) -> str | None:
    """What a compaction does to knowledge, in words: `kept`, or how it falls. Rules without effects have none."""
    if not kind_of(source["learner"]).has_effects:
        return None
    if is_sure_to_keep(source, compaction.method, compaction.settings):
        return KEPT
    population, transitions = batch.population(source), batch.transitions(source)
    if transitions is None or not len(transitions.triples):
        return "may fall, which cannot be measured without an environment"
    before, after = (
        knowledge(MatchSets.over(rules, transitions), transitions)
        for rules in (population, compaction.apply(population))
    )
    return KEPT if before == after else f"falls from {before:.4g} to {after:.4g}"


def stored_compaction(store: Store, row: Source) -> Compaction:
    """The compaction that a row of the `populations` view stands for."""
    verdicts = store.sql("FROM verdict WHERE population_id = ? ORDER BY rule_no", [row["population_id"]]).arrow
    return Compaction(row["source"], row["method"], json.loads(row["settings"]), verdicts.select(VERDICTS.names))
