"""The rules that independent runs agree on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.errors import InputError
from alcs_db.exchange.importing import imported_run
from alcs_db.rules.history import without_history
from alcs_db.rules.invariants import problem_of
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.store.base import Store, free_name, listed, on_store
from alcs_db.store.records import FINAL, Run
from alcs_db.store.scripts import script

_AVERAGED = ("quality", "reward", "immediate_reward", "reward_b")


def _agreed_part(population: Population, agreed: pa.Table, first: int) -> Population:
    part = without_history(population).keep(agreed["rule_no"].to_numpy()).renumbered(first)
    rules = part.rules
    for name in _AVERAGED:
        rules = rules.set_column(rules.column_names.index(name), name, agreed[name])
    return replace(part, rules=rules)


def _common(values: Sequence[Any]) -> Any:
    return values[0] if all(value == values[0] for value in values) else None


def _joined(parts: Sequence[Population]) -> Population:
    """One population, which keeps of its origin only what all of the parts share."""
    specs = [part.environment for part in parts if part.environment]
    if specs and _common([spec.model_dump(exclude={"slip", "max_steps"}) for spec in specs]) is None:
        raise InputError("These populations come from different environments, so their rules mean different things.")
    first = parts[0].parameters
    shared = {name: first[name] for name in first if all(part.parameters.get(name) == first[name] for part in parts)}
    rhos = [part.parameters["rho"] for part in parts if "rho" in part.parameters]  # AACS2's rewards are relative to it
    return replace(
        parts[0],
        **{name: pa.concat_tables(part.tables[name] for part in parts).combine_chunks() for name in SCHEMAS},
        learner=_common([part.learner for part in parts]),
        environment=specs[0] if specs else None,
        parameters=shared | ({"rho": fmean(rhos)} if rhos else {}),
        time=max(part.time or 0 for part in parts),
    )


@on_store
def consensus(
    store: Store, populations: str | Sequence[str], *, min_share: float = 0.8, name: str | None = None
) -> Run:
    """Store, as a new run, the rules that independent runs agree on.

    Args:
        store: Holds them, and takes the new run.
        populations: Each RUN, RUN:LABEL or group.
        min_share: Of their runs, that must have a rule.
        name: Of the new run. Default: consensus.
    """
    if not 0 < min_share <= 1:
        raise InputError(f"The share must be above 0 and at most 1, not {min_share}.")
    sources = {(row["run"], row["label"]): row for row in store.resolve(listed(populations))}
    runs = list(dict.fromkeys(run for run, _ in sources))
    for source in sources.values():
        kind_of(source["learner"]).require_learned("to agree on")
    if len(runs) < 2:
        raise InputError("A consensus needs populations of at least two runs.")
    if len({(row["attributes"], kind_of(row["learner"])) for row in sources.values()}) > 1:
        raise InputError("These populations differ in their attributes, or only some have paired-effector rules.")
    needed = math.ceil(round(min_share * len(runs), 9))
    ids = [row["population_id"] for row in sources.values()]
    agreed = store.sql(script("consensus"), {"populations": ids, "runs": needed}).arrow
    if not agreed.num_rows:
        raise InputError(f"No rule is in {needed} of these {len(runs)} runs. Try a lower --min-share.")
    parts: list[Population] = []
    for record in (record for batch in store.stream(runs, sorted({label for _, label in sources})) for record in batch):
        for label in record.populations:
            if row := sources.get((record.run.name, label)):
                own = agreed.filter(pc.field("population_id") == row["population_id"])
                parts.append(_agreed_part(record.population(label), own, sum(map(len, parts))))
    joined = _joined(parts)
    if problem := problem_of(joined):
        raise InputError(f"These rules do not make one population: {problem}.")
    origin = f"the rules in {needed} or more of {', '.join(':'.join(source) for source in sources)}"
    record = imported_run(name or free_name("consensus", store.names()), {FINAL: joined}, origin)
    store.write([record])
    return record.run
