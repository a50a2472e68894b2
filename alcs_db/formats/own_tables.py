"""A user's own tables, held to everything that a file is held to."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.errors import InputError, naming
from alcs_db.formats.json_form import from_document, to_document
from alcs_db.rules.bits import Layout, state_symbols
from alcs_db.rules.invariants import problem_of
from alcs_db.rules.kinds.anticipatory.json_form import CHANCES_OFF_BY
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS, STATES, conforming, in_order


def _sample_of_rules(population: Population) -> NDArray[Any]:
    """A few rules which between them have any fault that the JSON form refuses and `problem_of` lets pass.

    Those are a rule for each symbol, the rules with a repeated outcome, and those whose chances do not add up.
    """
    effects, numbers = population.effects, population.column("rule_no")
    parts = [population.conditions, effects, population.marks]
    sample, layout = [], Layout.covering(population)
    for part in (*parts, *(state_symbols(population, name) for name in STATES)):
        sample.append(part["rule_no"].to_numpy()[np.unique(layout.bits(part), return_index=True)[1]])

    owners = np.repeat(numbers, population.lengths("outcome_counts"))
    vectors = layout.pack(population.outcome_rows(), layout.bits(effects), len(owners))
    outcomes = np.column_stack([owners.astype(np.uint64), vectors])
    outcomes = outcomes[np.lexsort(outcomes.T)]
    sample.append(outcomes[1:, 0][(outcomes[1:] == outcomes[:-1]).all(axis=1)].astype(np.int32))

    if len(distributions := effects.filter(effects["probability"].is_valid())):
        chances = distributions.group_by(["rule_no", "attribute", "symbol"], use_threads=False).aggregate(
            [("probability", "last")]
        )
        sums = chances.group_by(["rule_no", "attribute"]).aggregate([("probability_last", "sum")])
        is_off = np.abs(sums["probability_last_sum"].to_numpy() - 1) > CHANCES_OFF_BY / 2
        sample.append(sums["rule_no"].to_numpy()[is_off])
    return np.concatenate(sample)


def checked_population(population: Population) -> Population:
    with naming("These rules cannot be stored"):
        try:
            tables = {name: in_order(conforming(population.tables[name], schema)) for name, schema in SCHEMAS.items()}
        except pa.ArrowException as error:
            raise InputError(f"{error}.") from None
        population = replace(population, **tables)
        if problem := problem_of(population):
            raise InputError(f"{problem}.")
        # The JSON form is slow, so of many rules with effects only those are tried that could have a fault.
        can_sample = population.kind.has_effects and len(population) > 0
        try:
            from_document(to_document(population.keep(_sample_of_rules(population)) if can_sample else population))
        except InputError:
            from_document(to_document(population))  # so that the message counts among all the rules
            raise
    return population
