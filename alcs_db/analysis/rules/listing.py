"""A population's rules, sorted and cut for reading."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.analysis.words.decision_lists import ListWords
from alcs_db.analysis.words.rules import Words
from alcs_db.errors import unknown
from alcs_db.formats.json_form import rule_documents
from alcs_db.learners.reading import fitness_of
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population

_PAIRED_STATISTICS = ("reward", "advantage", "experience", "numerosity")


def list_rules(
    population: Population,
    *,
    sort: str | None = None,
    reliable: bool = False,
    words: bool = False,
    limit: int | None = None,
) -> Rows:
    """Rules, laid out for reading.

    Args:
        population: Holds them.
        sort: A column. Statistics go from the highest down; rule numbers and texts from the lowest up.
            Default: fitness, or a policy's own order.
        reliable: Only those.
        words: Read each one out in words. A policy always is.
        limit: Only so many.
    """
    if population.is_policy:
        table, sort, reliable = _in_words(population), sort or "rule_no", False
    else:
        table, sort = (
            population.to_arrow().append_column("fitness", pa.array(fitness_of(population))),
            sort or "fitness",
        )
    if sort not in (sortable := [field.name for field in table.schema if not pa.types.is_list(field.type)]):
        raise unknown("column", sort, sortable)
    if reliable:
        table = table.filter(population.column("quality") > population.settings.theta_r)
    cut = f"The first {limit} of {len(table):,} rules." if limit is not None and limit < len(table) else None
    rising = sort == "rule_no" or pa.types.is_string(table[sort].type)
    table = table.sort_by([(sort, "ascending" if rising else "descending")]).slice(0, limit)
    return Rows(table if population.is_policy else _for_reading(table, population, sort, words), cut)


def _in_words(policy: Population) -> pa.Table:
    sentences = pa.array(map(ListWords(policy).sentence, DecisionList.of(policy).rules), pa.string())
    columns = {"rule_no": policy.rules["rule_no"], "usage": pc.round(policy.rules["usage"], 3)}
    if policy.has_support:
        columns["support"] = policy.rules["support"]
    return pa.table(columns | {"rule": sentences})


def _statistics_of(population: Population) -> tuple[str, ...]:
    if population.paired:
        return _PAIRED_STATISTICS
    # BEACS's fitness goes by both of its rewards, and could not be understood from one.
    rewards = ("reward", "reward_b") if population.double_rewards else ("reward",)
    return ("quality", *rewards, "fitness", "experience", "numerosity")


def _for_reading(table: pa.Table, population: Population, sort: str, words: bool) -> pa.Table:
    numbers, speaker = table["rule_no"].to_numpy(), Words(population)
    position = np.searchsorted(np.sort(numbers), numbers)
    shown = population.keep(numbers)
    statistics = _statistics_of(population)
    if words:
        sentences = pa.array([speaker.rule(rule) for rule in rule_documents(shown)], pa.string())
        return table.select(["rule_no", *statistics]).append_column("rule", sentences.take(position))
    if population.paired:
        mixtures = pa.array(
            [speaker.mixture(speaker.chances(text)) for text in table["genotype"].to_pylist()], pa.string()
        )
        return table.select(["rule_no", "condition", "genotype", *statistics]).append_column("choice", mixtures)
    leading = ["rule_no", "condition", "actions"]
    if population.action_names:
        names = [", ".join(map(speaker.action, actions)) for actions in shown.rules["actions"].to_pylist()]
        table = table.append_column("action_names", pa.array(names, pa.string()).take(position))
        leading.append("action_names")
    # The effect can be very long, so it comes last.
    return table.select(list(dict.fromkeys([*leading, *statistics, sort, "mark", "effect"])))
