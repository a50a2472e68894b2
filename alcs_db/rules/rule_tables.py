"""Rules as four Arrow tables: rules, conditions, effects and marks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_RULE_NO = ("rule_no", pa.int32())
_PLACED_SYMBOL = [("attribute", pa.int16()), ("symbol", pa.string())]

HISTORY = pa.schema(  # null where no learner of ours has kept it
    {
        "rule_id": pa.int64(),  # the same in every population of the run
        "born_trial": pa.int64(),  # from 1
        "born_step": pa.int64(),  # on the clock of t_alp
        "operator": pa.string(),
        "parent_id": pa.int64(),
        "second_parent_id": pa.int64(),  # of a merger, a sequence or a crossover
    }
)
RULES = pa.schema(
    [
        _RULE_NO,
        ("actions", pa.list_(pa.int32())),
        ("outcome_counts", pa.list_(pa.int64())),  # one entry per outcome, all-# outcomes included
        ("quality", pa.float64()),
        ("reward", pa.float64()),
        ("immediate_reward", pa.float64()),
        ("numerosity", pa.int64()),
        ("experience", pa.int64()),
        ("t_alp", pa.int64()),
        ("t_ga", pa.int64()),
        ("t_av", pa.float64()),
        ("enhanceable", pa.bool_()),
        ("reward_b", pa.float64()),
        ("t_bseq", pa.int64()),
        ("aliased_state", pa.list_(pa.string())),
        ("pai_state", pa.list_(pa.string())),
        # A paired-effector rule has these in place of actions and outcomes. They are null in any other.
        ("genotype", pa.string()),
        ("advantage", pa.float64()),
        ("baseline", pa.float64()),
        ("noise", pa.float64()),
        # A policy's rule has actions and no outcomes. These are null in any other.
        ("shares", pa.list_(pa.float64())),  # of its actions, if it draws one of them; null if it takes them in turn
        ("usage", pa.float64()),  # its share of the policy's decisions
        ("loss", pa.float64()),  # how far the policy's value falls without it
        ("support", pa.int64()),  # the steps of a log at which it decides, and the log acted as it does
        *HISTORY,
    ]
)
# A wildcard has no row. A probability is null unless the attribute is a PEPACS distribution.
# In a policy, the rows of one attribute are a set, and a row with `up_to` is a range that includes both ends.
CONDITIONS = pa.schema([_RULE_NO, *_PLACED_SYMBOL, ("up_to", pa.string())])
EFFECTS = pa.schema([_RULE_NO, ("outcome", pa.int16()), *_PLACED_SYMBOL, ("probability", pa.float64())])
MARKS = pa.schema([_RULE_NO, *_PLACED_SYMBOL])
SCHEMAS = {"rules": RULES, "conditions": CONDITIONS, "effects": EFFECTS, "marks": MARKS}
PARTS = ("conditions", "effects", "marks")  # the tables that have a row for each symbol of a rule

NEW_RULE: dict[str, Any] = {
    "quality": 0.5,
    "reward": 0.0,
    "immediate_reward": 0.0,
    "numerosity": 1,
    "experience": 1,
    "t_alp": 0,
    "t_ga": 0,
    "t_av": 0.0,
    "enhanceable": False,
    "reward_b": 0.0,
    "t_bseq": 0,
}
STATES = ("aliased_state", "pai_state")
ESTIMATES = ("advantage", "baseline", "noise")
POLICY_FIGURES = ("usage", "loss", "support")
POLICY_ONLY = ("shares", *POLICY_FIGURES)
BEACS_ONLY = ("reward_b", "t_bseq", *STATES)


def conforming(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with exactly the schema's columns; null where it lacks one."""
    if table.schema.equals(schema, check_metadata=True):
        return table
    present = set(table.column_names)
    columns = [table[field.name] if field.name in present else pa.nulls(len(table), field.type) for field in schema]
    return pa.table(columns, names=schema.names).cast(schema)


def _is_sorted(table: pa.Table, keys: Sequence[str]) -> bool:
    """Whether a table is sorted already. Most are, and finding that out is many times quicker than sorting."""
    tied = np.ones(max(0, len(table) - 1), bool)
    for key in keys:
        if key == "symbol":
            still_tied = np.flatnonzero(tied)
            return not pc.any(pc.greater(table[key].take(still_tied), table[key].take(still_tied + 1))).as_py()
        values = table[key].to_numpy()
        if (tied & (values[:-1] > values[1:])).any():
            return False
        tied &= values[:-1] == values[1:]
    return True


def in_order(table: pa.Table) -> pa.Table:
    """A table of rules, or of their parts, in the order that a Population keeps."""
    present = table.column_names
    keys = [name for name in ("rule_no", "outcome", "attribute", "symbol") if name in present]
    table = table.combine_chunks()
    return table if _is_sorted(table, keys) else table.sort_by([(key, "ascending") for key in keys])


@dataclass(frozen=True, repr=False)
class RuleTables:
    """The four tables of some rules, each sorted as `in_order` sorts it.

    Rule numbers rise with age, but can have gaps, since a rule keeps its number through compaction.
    """

    attributes: int
    rules: pa.Table
    conditions: pa.Table
    effects: pa.Table
    marks: pa.Table

    def __len__(self) -> int:
        return int(self.rules.num_rows)

    @property
    def tables(self) -> dict[str, pa.Table]:
        return {name: getattr(self, name) for name in SCHEMAS}

    def column(self, name: str) -> NDArray[Any]:
        """The numeric column of `rules` with this `name`."""
        return np.asarray(self.rules[name].to_numpy())

    def lengths(self, name: str) -> NDArray[Any]:
        """The length of each rule's list of this `name`: actions or outcome_counts."""
        return np.asarray(pc.list_value_length(self.rules[name]).to_numpy())

    def flat(self, name: str) -> NDArray[Any]:
        """Every rule's list of this `name`, actions or outcome_counts, end to end."""
        return np.asarray(pc.list_flatten(self.rules[name]).to_numpy())

    def owners(self, part: pa.Table) -> NDArray[np.intp]:
        """For each row of a `part` with rule numbers, such as the conditions, its rule's position in `rules`."""
        numbers, wanted = self.column("rule_no"), np.asarray(part["rule_no"].to_numpy())
        has_no_gaps = len(numbers) and numbers[-1] == len(numbers) - 1
        return wanted.astype(np.intp) if has_no_gaps else np.searchsorted(numbers, wanted)

    def outcome_rows(self) -> NDArray[np.intp]:
        """For each row of effects, its outcome's position in `flat("outcome_counts")`."""
        outcomes = self.lengths("outcome_counts")
        first = np.cumsum(outcomes) - outcomes
        return np.asarray(first[self.owners(self.effects)] + self.effects["outcome"].to_numpy())

    def tested(self) -> NDArray[np.intp]:
        """How many attributes each rule's condition tests."""
        owners, attributes = self.owners(self.conditions), self.conditions["attribute"].to_numpy()
        first_of_its_set = (np.diff(owners, prepend=-1) != 0) | (np.diff(attributes, prepend=-1) != 0)
        return np.bincount(owners[first_of_its_set], minlength=len(self))

    def keep(self, rule_numbers: Sequence[int] | NDArray[Any]) -> Self:
        """The population with only these `rule_numbers`."""
        wanted = pa.array(rule_numbers, pa.int32())
        kept = {name: table.filter(pc.is_in(table["rule_no"], wanted)) for name, table in self.tables.items()}
        return replace(self, **kept)

    def renumbered(self, first: int) -> Self:
        """The same rules, numbered from `first` without gaps."""
        return self.numbered_as(np.arange(first, first + len(self)))

    def numbered_as(self, rule_numbers: NDArray[Any]) -> Self:
        """The same rules, with these rising `rule_numbers`."""
        numbers = {name: pa.array(rule_numbers[self.owners(table)], pa.int32()) for name, table in self.tables.items()}
        return replace(
            self, **{name: table.set_column(0, "rule_no", numbers[name]) for name, table in self.tables.items()}
        )
