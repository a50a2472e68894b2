"""The rules that independent runs agree on."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.analysis.stored import Row, StoredPopulation
from alcs_db.errors import InputError
from alcs_db.exchange.importing import imported_run
from alcs_db.rules.history import without_history
from alcs_db.rules.invariants import problem_of
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.store.base import Store, free_name, name_list, on_store
from alcs_db.store.records import FINAL, Run, reference_of
from alcs_db.store.scripts import script

_AVERAGED = ("quality", "reward", "immediate_reward", "reward_b")


def _agreed_part(population: Population, agreed: pa.Table, first_number: int) -> Population:
    """The `agreed` rules of one population, numbered anew, with their figures averaged over the runs."""
    part = without_history(population).keep(agreed["rule_no"].to_numpy()).renumbered(first_number)
    rules = part.rules
    for name in _AVERAGED:
        rules = rules.set_column(rules.column_names.index(name), name, agreed[name])
    return replace(part, rules=rules)


def _are_equal(values: Sequence[Any]) -> bool:
    return all(value == values[0] for value in values)


def _joined(parts: Sequence[Population]) -> Population:
    """The parts as one population, which keeps of their origins only what all of them share."""
    specs = [part.environment for part in parts if part.environment]
    if not _are_equal([spec.model_dump(exclude={"slip", "max_steps"}) for spec in specs]):
        raise InputError("These populations come from different environments, so their rules mean different things.")
    parameters = {
        name: value
        for name, value in parts[0].parameters.items()
        if _are_equal([part.parameters.get(name) for part in parts])
    }
    if rhos := [part.parameters["rho"] for part in parts if "rho" in part.parameters]:
        parameters["rho"] = fmean(rhos)  # AACS2's rewards are relative to rho, so it is averaged as they are.
    return replace(
        parts[0],
        **{name: pa.concat_tables(part.tables[name] for part in parts).combine_chunks() for name in SCHEMAS},
        learner=parts[0].learner if _are_equal([part.learner for part in parts]) else None,
        environment=specs[0] if specs else None,
        parameters=parameters,
        time=max(part.time or 0 for part in parts),
    )


def _check_can_agree(sources: Collection[Row]) -> None:
    for source in sources:
        kind_of(source["learner"]).require_learned("to agree on")
    if len({source["run"] for source in sources}) < 2:
        raise InputError("A consensus needs populations of at least two runs.")
    if len({(source["attributes"], kind_of(source["learner"])) for source in sources}) > 1:
        raise InputError("These populations differ in their attributes, or only some have paired-effector rules.")


@on_store
def consensus(
    store: Store, populations: str | Sequence[str], *, min_share: float = 0.8, name: str | None = None
) -> Run:
    """Store, as a new run, the rules that independent runs agree on.

    Args:
        store: The store that holds the populations, and takes the new run.
        populations: The populations, each as RUN, RUN:LABEL or a group.
        min_share: The share of their runs that must have a rule.
        name: The name of the new run. Default: consensus.
    """
    if not 0 < min_share <= 1:
        raise InputError(f"The share must be above 0 and at most 1, not {min_share}.")
    sources = store.resolve(name_list(populations))
    _check_can_agree(sources)
    run_count = len({source["run"] for source in sources})
    needed = math.ceil(round(min_share * run_count, 9))  # Unrounded, 0.28 of 25 runs would come to 8.
    ids = [source["population_id"] for source in sources]
    agreed = store.sql(script("consensus"), {"populations": ids, "runs": needed}).arrow
    if not agreed.num_rows:
        raise InputError(f"No rule is in {needed} of these {run_count} runs. Try a lower --min-share.")
    parts: list[Population] = []
    for batch in StoredPopulation.stream(store, sources):
        for stored in batch:
            its_rules = agreed.filter(pc.field("population_id") == stored.row["population_id"])
            parts.append(_agreed_part(stored.rules, its_rules, first_number=sum(map(len, parts))))
    joined = _joined(parts)
    if problem := problem_of(joined):
        raise InputError(f"These rules do not make one population: {problem}.")
    origin = f"the rules in {needed} or more of {', '.join(map(reference_of, sources))}"
    record = imported_run(name or free_name("consensus", store.names()), {FINAL: joined}, origin)
    store.write([record])
    return record.run
