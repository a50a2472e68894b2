"""What must hold of a population's tables. Tables from archives, uploads and old disks are held to it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.errors import InputError
from alcs_db.rules import limits
from alcs_db.rules.decision_list import DecisionList, Range
from alcs_db.rules.genotypes import channels_for
from alcs_db.rules.history import history_problem
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import ESTIMATES, HISTORY, POLICY_ONLY, STATES, in_order

_COUNT, _REWARD = (0, limits.MAX_COUNT), (-limits.MAX_REWARD, limits.MAX_REWARD)
RANGES: dict[str, tuple[float, float]] = {
    "quality": (0, 1),
    "numerosity": (1, 2**31),
    **dict.fromkeys(("experience", "t_alp", "t_ga", "t_bseq"), _COUNT),
    **dict.fromkeys(("reward", "immediate_reward", "reward_b", "t_av"), _REWARD),
}
_NULLABLE = {*STATES, "probability", "genotype", *ESTIMATES, "up_to", *POLICY_ONLY, *HISTORY.names}


def between(values: NDArray[Any], low: float, high: float) -> bool:
    """False for NaN too."""
    return bool(((values >= low) & (values <= high)).all())


def distinct_rows(table: pa.Table, *keys: str) -> int:
    return int(table.group_by(list(keys), use_threads=False).aggregate([]).num_rows)


def _repeats(part: pa.Table, *keys: str) -> NDArray[np.bool_]:
    """For each row of a sorted table but the first, whether it has the keys of the row before."""
    return np.asarray(np.all([pc.equal(part[key][1:], part[key][:-1]).to_numpy() for key in keys], axis=0))


def genotype_problem(population: Population) -> str | None:
    if not population.paired or not len(population):
        return None
    if population.rules["genotype"].null_count or population.learner not in (None, "paired"):
        return "the paired learner's rules have a genotype, and no other learner's do"
    if not all(between(population.column(name), *_REWARD) for name in ESTIMATES):
        return "a rule's estimates are missing or out of range"
    try:
        shapes = {genotype.shape for genotype in population.genotypes()}
    except InputError as error:
        return str(error).rstrip(".")
    if len(shapes) > 1:
        return "the genotypes differ in length; a spreadsheet may have dropped leading zeros"
    if (channels := shapes.pop()[0]) != channels_for(population.action_count or 2):
        return f"genotypes of {channels} channels need an action_count from {2 ** (channels - 1) + 1} to {2**channels}"
    return None


def _list_problems(policy: Population) -> Iterator[str]:
    conditions, rules = policy.conditions, DecisionList.of(policy).rules
    cells = conditions.group_by(["rule_no", "attribute"]).aggregate(
        [("symbol", "count"), ("symbol", "count_distinct"), ("up_to", "count")]
    )
    rows, symbols, ranges = (
        cells[name].to_numpy() for name in ("symbol_count", "symbol_count_distinct", "up_to_count")
    )
    if not rules or rules[-1].tests:
        yield "a policy's last rule must match everything"
    if (rows > np.where(ranges, 1, symbols)).any():
        yield "a test is one range, or a set of different symbols"
    for rule in rules:
        actions, shares = rule.act
        if any(isinstance(test, Range) and not test.bounds[0] <= test.bounds[1] for test in rule.tests.values()):
            yield f"rule {rule.rule_no} has a range that does not rise from one number or bin to another"
        if not 1 <= len(actions) <= (limits.MAX_SEQUENCE if shares is None else limits.MAX_ACTIONS):
            yield f"rule {rule.rule_no} has no actions, or too many"
        if shares is not None and not (len(shares) == len(actions) == len(set(actions)) and all(shares)):
            yield f"rule {rule.rule_no} needs different actions, and a share for each"
        if shares and not (min(shares) > 0 and abs(sum(shares) - 1) < 1e-6):
            yield f"the shares of rule {rule.rule_no} must be positive and add up to 1"
        if not (0 <= (rule.usage or 0) <= 1 and np.isfinite(rule.loss or 0) and (rule.support or 0) >= 0):
            yield f"the usage, loss or support of rule {rule.rule_no} is out of range"
        if max(actions) >= policy.action_span:
            yield f"rule {rule.rule_no} takes an action beyond the action_count"


def policy_problem(population: Population) -> str | None:
    if population.is_policy:
        return next(_list_problems(population), None)
    own = [population.conditions["up_to"], *(population.rules[name] for name in POLICY_ONLY)]
    if any(column.null_count < len(column) for column in own):
        return "only a policy has ranges and shares"
    if population.tested().sum() < len(population.conditions):
        return "a condition has two symbols at one attribute, which only a policy's can"
    return None


def _rule_problems(population: Population) -> Iterator[str]:
    numbers = population.column("rule_no")
    if (numbers < 0).any() or (np.diff(numbers) <= 0).any():
        yield "a rule number is negative or stands twice"
    for name, (low, high) in RANGES.items():
        if not between(population.column(name), low, high):
            yield f"a rule's {name} is out of range"
    if problem := genotype_problem(population) or history_problem(population.rules):
        yield problem
    ordinary = not (population.paired or population.is_policy)
    if not (population.is_policy or between(population.lengths("actions"), ordinary, ordinary * limits.MAX_SEQUENCE)):
        yield "a rule has no actions, or too many"
    if not between(population.lengths("outcome_counts"), ordinary, ordinary * limits.MAX_OUTCOMES):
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
    for name, part in list(population.tables.items())[1:]:
        if not np.isin(part["rule_no"].to_numpy(), population.column("rule_no")).all():
            yield f"a row of {name} belongs to no rule"
        if not between(part["attribute"].to_numpy(), 0, population.attributes - 1):
            yield f"a row of {name} has an attribute out of range"
        if {"", "#"} & (symbols := set(part["symbol"].unique().to_pylist())):
            yield f"a row of {name} has an empty symbol or the wildcard"
        if len(symbols) * population.attributes > limits.MAX_SYMBOLS < distinct_rows(part, "attribute", "symbol"):
            yield f"the {name} use more than {limits.MAX_SYMBOLS:,} symbols"
    effects, marks = in_order(population.effects), in_order(population.marks)
    if problem := policy_problem(population):
        yield problem
    if _repeats(marks, "rule_no", "attribute", "symbol").any():
        yield "a mark has a symbol twice"
    outcomes = population.lengths("outcome_counts")[population.owners(effects)]
    if not between(outcomes - effects["outcome"].to_numpy(), 1, np.inf) or (effects["outcome"].to_numpy() < 0).any():
        yield "a row of effects belongs to no outcome"
    drawn = effects["probability"].is_valid().to_numpy()
    chances = effects["probability"].drop_null().to_numpy()
    if not between(chances, 0, 1) or (outcomes[drawn] > 1).any():
        yield "a probability is out of range, or stands in an outcome list"
    if (_repeats(effects, "rule_no", "outcome", "attribute") & ~(drawn[1:] & drawn[:-1])).any():
        yield "an effect has two plain symbols at one attribute"


def problem_of(population: Population) -> str | None:
    """The first broken invariant. Each check may rely on those before it."""
    if not bool(len(population)) <= population.attributes <= limits.MAX_ATTRIBUTES:
        return f"it has {population.attributes} attributes"
    for name, table in population.tables.items():
        for column in set(table.column_names) - _NULLABLE:
            if table[column].null_count:
                return f"a value of {name}.{column} is missing"
    return next(_rule_problems(population), None) or next(_part_problems(population), None)
