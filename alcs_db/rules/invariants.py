"""What must hold of a population's tables. Tables from files, archives, uploads and old disks are all held to it."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.rules import limits
from alcs_db.rules.history import history_problem
from alcs_db.rules.kinds.registry import KINDS
from alcs_db.rules.limits import between
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import NEW_RULE, PARTS, STATES, in_order
from alcs_db.rules.text import WILDCARD

_COUNT, _REWARD = (0, limits.MAX_COUNT), (-limits.MAX_REWARD, limits.MAX_REWARD)
RANGES: dict[str, tuple[float, float]] = {
    "quality": (0, 1),
    "numerosity": (1, 2**31),
    **dict.fromkeys(("experience", "t_alp", "t_ga", "t_bseq"), _COUNT),
    **dict.fromkeys(("reward", "immediate_reward", "reward_b", "t_av"), _REWARD),
}
_NEVER_NULL = {"rule_no", "actions", "outcome_counts", *NEW_RULE, "outcome", "attribute", "symbol"}


def distinct_rows(table: pa.Table, *keys: str) -> int:
    return int(table.group_by(list(keys), use_threads=False).aggregate([]).num_rows)


def _repeats(part: pa.Table, *keys: str) -> NDArray[np.bool_]:
    """For each row of a sorted table but the first, whether it has the keys of the row before."""
    return np.asarray(np.all([pc.equal(part[key][1:], part[key][:-1]).to_numpy() for key in keys], axis=0))


def _has_values(column: pa.ChunkedArray) -> bool:
    return bool(column.null_count < len(column))


def _rule_problems(population: Population) -> Iterator[str]:
    numbers = population.column("rule_no")
    if (numbers < 0).any() or (np.diff(numbers) <= 0).any():
        yield "a rule number is negative or stands twice"
    for name, (low, high) in RANGES.items():
        if not between(population.column(name), low, high):
            yield f"a rule's {name} is out of range"
    if problem := history_problem(population.rules):
        yield problem
    fewest_outcomes, most_outcomes = (1, limits.MAX_OUTCOMES) if population.kind.has_effects else (0, 0)
    if not between(population.lengths("outcome_counts"), fewest_outcomes, most_outcomes):
        yield "a rule has no outcomes, or too many"
    if not between(population.flat("actions"), 0, limits.MAX_ACTIONS - 1):
        yield "an action is out of range"
    if not between(population.flat("outcome_counts"), 1, limits.MAX_COUNT):
        yield "an outcome's count is out of range"
    for name in STATES:
        states = population.rules[name].drop_null()
        lengths = pc.list_value_length(states).to_numpy()
        if (lengths != population.attributes).any() or pc.list_flatten(states).null_count:
            yield f"an {name} is not a whole perception"


def _part_problems(population: Population) -> Iterator[str]:
    for name in PARTS:
        part = population.tables[name]
        if not np.isin(part["rule_no"].to_numpy(), population.column("rule_no")).all():
            yield f"a row of {name} belongs to no rule"
        if not between(part["attribute"].to_numpy(), 0, population.attributes - 1):
            yield f"a row of {name} has an attribute out of range"
        symbols = set(part["symbol"].unique().to_pylist())
        if symbols & {"", WILDCARD}:
            yield f"a row of {name} has an empty symbol or the wildcard"
        may_be_too_many = len(symbols) * population.attributes > limits.MAX_SYMBOLS
        if may_be_too_many and distinct_rows(part, "attribute", "symbol") > limits.MAX_SYMBOLS:
            yield f"the {name} use more than {limits.MAX_SYMBOLS:,} symbols"
    if _repeats(in_order(population.marks), "rule_no", "attribute", "symbol").any():
        yield "a mark has a symbol twice"


def _effect_problems(population: Population) -> Iterator[str]:
    effects = in_order(population.effects)
    outcome = effects["outcome"].to_numpy()
    outcomes_of_its_rule = population.lengths("outcome_counts")[population.owners(effects)]
    if ((outcome < 0) | (outcome >= outcomes_of_its_rule)).any():
        yield "a row of effects belongs to no outcome"
    has_chance = effects["probability"].is_valid().to_numpy()
    if not between(effects["probability"].drop_null().to_numpy(), 0, 1) or (outcomes_of_its_rule[has_chance] > 1).any():
        yield "a probability is out of range, or stands in an outcome list"
    if (_repeats(effects, "rule_no", "outcome", "attribute") & ~(has_chance[1:] & has_chance[:-1])).any():
        yield "an effect has two plain symbols at one attribute"


def _borrowed_features(population: Population) -> Iterator[str]:
    """What the rules have that only another kind of rule can have."""
    kind = population.kind
    if not kind.is_learned and population.learner != kind.learner_name:
        yield f'the rules have the form of {kind.description}, so their learner must be "{kind.learner_name}"'
    for other in KINDS:
        for name in other.exclusive_columns:
            if name not in kind.exclusive_columns and _has_values(population.rules[name]):
                yield f"a rule has {name}, which only {other.description} can have"
    if not kind.has_ranges and _has_values(population.conditions["up_to"]):
        yield "a condition has a range, which only a policy's can"
    if not kind.has_ranges and population.tested().sum() < len(population.conditions):
        yield "a condition has two symbols at one attribute, which only a policy's can"


def _problems(population: Population) -> Iterator[str]:
    fewest_attributes = 1 if len(population) else 0
    if not fewest_attributes <= population.attributes <= limits.MAX_ATTRIBUTES:
        yield f"it has {population.attributes} attributes"
    for name, table in population.tables.items():
        for column in table.column_names:
            if column in _NEVER_NULL and table[column].null_count:
                yield f"a value of {name}.{column} is missing"
    yield from _rule_problems(population)
    yield from _part_problems(population)
    yield from _borrowed_features(population)
    yield from population.kind.problems()
    yield from _effect_problems(population)


def problem_of(population: Population) -> str | None:
    """The first broken invariant, if there is one. Each check may rely on those before it."""
    return next(_problems(population), None)
