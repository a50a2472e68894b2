"""Where rules came from. It belongs to their run, so no file of rules has it, and no content hash covers it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.rules.limits import MAX_COUNT
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import HISTORY, RULES, conforming

# What makes a rule, and how to say so. The engine numbers them in this order.
OPERATORS = {
    "covering": "covering, since no rule had expected what happened",
    "expected case": "the expected case, as a more specific copy of a rule that was right here but wrong elsewhere",
    "unexpected case": "the unexpected case, as a copy of a rule that was wrong, changed to expect what happened",
    "GA": "the GA, as a variation of a rule that did well",
    "merger": "a merger of two rules that were each right some of the time",
    "sequence": "a sequence, which joins the actions of two rules across an aliased perception",
    "specialisation": "specialisation, as a general rule's copy for one perception",
}
PARENTS = ("parent_id", "second_parent_id")

# The deleted rules that living ones descend from.
ANCESTORS = pa.schema(
    [*HISTORY, *((name, pa.string()) for name in ("condition", "actions", "effect", "genotype"))],
)


def without_history(population: Population, keep_identity: bool = False) -> Population:
    """The rules without their births and parents. With `keep_identity`, each keeps its rule_id."""
    dropped = [name for name in HISTORY.names if not (keep_identity and name == "rule_id")]
    return replace(population, rules=conforming(population.rules.drop_columns(dropped), RULES))


def as_ancestors(deleted: Population) -> pa.Table:
    """The rows of ANCESTORS for these rules."""
    texts = replace(deleted, marks=deleted.marks[:0]).kind.texts()
    columns = {name: deleted.rules[name] for name in HISTORY.names} | texts
    return conforming(pa.table(columns), ANCESTORS)


def ancestors_among(candidates: pa.Table, populations: Iterable[Population]) -> pa.Table:
    """The `candidates` that rules of these populations descend from, and that none of the populations has.

    Where a rule has several rows, its last one counts.
    """
    row_of = {rule_id: row for row, rule_id in enumerate(candidates["rule_id"].to_pylist())}
    parent_of_row = candidates["parent_id"].to_pylist()
    living = pa.concat_tables([RULES.empty_table(), *(population.rules for population in populations)])
    for rule_id in living["rule_id"].to_pylist():
        row_of.pop(rule_id, None)
    rows = []
    for parent in living["parent_id"].drop_null().to_pylist():
        while (row := row_of.pop(parent, None)) is not None:
            rows.append(row)
            parent = parent_of_row[row]
    return candidates.take(pa.array(sorted(rows), pa.int64()))


def history_problem(rows: pa.Table) -> str | None:
    """What is wrong with the HISTORY columns of some rules or ancestors, if anything is."""
    ids = np.sort(rows["rule_id"].drop_null().to_numpy())
    if len(ids) not in (0, len(rows)) or (ids[1:] == ids[:-1]).any():
        return "a rule_id is missing or stands twice"
    for name in ("rule_id", "born_trial", "born_step", *PARENTS):
        if not all(0 <= (end.as_py() or 0) <= MAX_COUNT for end in pc.min_max(rows[name]).values()):
            return f"a rule's {name} is out of range"
    if any(pc.any(pc.greater_equal(rows[name], rows["rule_id"])).as_py() for name in PARENTS):
        return "a rule is no younger than its parent"
    if set(rows["operator"].unique().to_pylist()) - {None, *OPERATORS}:
        return "a rule has an unknown operator"
    return None
