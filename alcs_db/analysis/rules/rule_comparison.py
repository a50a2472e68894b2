"""The rules of two populations: in both, generalised by a rule of the other, or only in one.

The two are laid end to end, A's rules before B's, and a position is one in that joint population.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.analysis.stored import StoredPopulation
from alcs_db.compaction.inclusion import Effects
from alcs_db.rows import Rows
from alcs_db.rules.bits import BitRules, Layout, pack
from alcs_db.rules.matching import NO_RULE, Indices
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.rules.subsets import subset_pairs
from alcs_db.rules.text import rule_texts
from alcs_db.store.scripts import script

_RELATIONS = ("in both", "in A, generalised in B", "in B, generalised in A", "only in A", "only in B")
# These are positions in _RELATIONS. B's relation follows A's, so adding a rule's side gives its own.
_IN_BOTH, _GENERALISED, _ONLY_IN_ONE = 0, 1, 3
_A, _B = 0, 1  # the sides, as twins.sql numbers them
RELATIONS_OF_B = (_RELATIONS[_GENERALISED + _B], _RELATIONS[_ONLY_IN_ONE + _B])  # Their rows show a rule of B.
_BITS_PER_WORD = 64


def _end_to_end(a: Population, b: Population) -> Population:
    parts = a.renumbered(0), b.renumbered(len(a))
    tables = {name: pa.concat_tables(part.tables[name] for part in parts) for name in SCHEMAS}
    return replace(a, attributes=max(a.attributes, b.attributes), **tables)


def _effects_of(both: Population, bits: BitRules) -> Effects:
    changed = both.effects["attribute"].to_numpy().astype(np.intp)
    attributes = pack(both.outcome_rows(), changed, len(bits.outcome), both.attributes // _BITS_PER_WORD + 1)
    return Effects(bits.outcome_total, bits.outcome, attributes, np.zeros_like(attributes))


def _plain_families(bits: BitRules, layout: Layout, choice: NDArray[Any]) -> Indices:
    """A number for each rule, which it shares with the rules that have the same actions and the same plain effect."""
    no_outcome = np.zeros((1, layout.words), np.uint64)
    first_outcome = np.append(bits.outcome, no_outcome, axis=0)[bits.first_outcome]
    only_outcome = np.where((bits.outcome_total == 1)[:, None], first_outcome, no_outcome)
    keys = np.column_stack([choice.astype(np.uint64), only_outcome])
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel()


def _generalisers(both: Population, side: NDArray[Any], choice: NDArray[Any], lacks_twin: NDArray[Any]) -> Indices:
    """For each rule that lacks a twin, the rule of the other side that generalises it, or NO_RULE.

    Of several, the most general is taken, and then the one of highest quality. `choice` numbers each rule's actions.
    """
    layout = Layout.covering(both)
    bits = BitRules.of(both, layout)
    ranking = np.lexsort((-both.column("quality"), both.tested()))
    rank = np.argsort(ranking)
    best_rank = np.full(len(both), len(both))

    def find_among(may_generalise: Any, may_be_generalised: Any, family: Any, effects: Effects | None) -> None:
        """Pair rules of one family and opposite sides by their conditions, and then by their `effects` if given."""
        generals, specifics = np.flatnonzero(may_generalise), np.flatnonzero(may_be_generalised)
        general_keys = 2 * family[generals] + side[generals]
        specific_keys = 2 * family[specifics] + (1 - side[specifics])
        pairs = subset_pairs(bits.condition[generals], general_keys, bits.condition[specifics], specific_keys)
        for in_generals, in_specifics in pairs:
            general, specific = generals[in_generals], specifics[in_specifics]
            if effects is not None:
                is_included = effects.include(general, specific)
                general, specific = general[is_included], specific[is_included]
            np.minimum.at(best_rank, specific, rank[general])

    # A plain effect includes only its equal, so its family settles that. Enhanced effects must be tested.
    is_enhanced = (bits.outcome_total > 1) | bits.uncertain.any(axis=1)
    find_among(~is_enhanced, lacks_twin & (bits.outcome_total <= 1), _plain_families(bits, layout, choice), None)
    find_among(is_enhanced, lacks_twin, choice, _effects_of(both, bits))
    return np.asarray(np.append(ranking, NO_RULE)[best_rank])


def _table(a: Population, b: Population, relations: pa.Array, shown: Indices, positions: dict[str, Indices]) -> Rows:
    """A row with the text of each `shown` rule, and with the figures of the rules at each side's `positions`."""
    rules = pa.concat_tables([a.rules, b.rules])
    texts_a, texts_b = (rule_texts(replace(side, marks=side.marks[:0])) for side in (a, b))
    texts = {name: pa.concat_arrays([texts_a[name], texts_b[name]]).take(shown) for name in texts_a}

    def on_each_side(column: str, title: str) -> dict[str, Any]:
        return {
            f"{title}_{side}": rules[column].take(pa.array(of_side, mask=of_side == NO_RULE))
            for side, of_side in positions.items()
        }

    columns = {"relation": relations, **on_each_side("rule_no", "rule"), "condition": texts["condition"]}
    columns["actions"] = pc.coalesce(rules["genotype"].take(shown), texts["actions"])
    for name in ("quality", "reward", "experience"):
        columns |= on_each_side(name, name)
    return Rows(pa.table(columns | {"effect": texts["effect"]}))


def compared_rules(first: StoredPopulation, second: StoredPopulation) -> Rows:
    """A row for each rule, or pair of twins, with its relation to the other population."""
    a, b = first.rules, second.rules
    twins = first.store.sql(script("twins"), {"a": first.row["population_id"], "b": second.row["population_id"]}).arrow
    side = twins["side"].to_numpy()
    lacks_twin = twins["twin"].is_null().to_numpy()

    counterpart = np.full(len(side), NO_RULE)  # each rule's twin, or else the rule that generalises it
    # What a policy's rule means depends on those above it, so none generalises or is generalised.
    if len(a) and len(b) and not (a.kind.is_ordered or b.kind.is_ordered):
        counterpart = _generalisers(_end_to_end(a, b), side, twins["choice"].to_numpy(), lacks_twin)
    is_twin_in_a = ~lacks_twin & (side == _A)  # Twins share one row, which is that of A's.
    twin_numbers = twins["twin"].filter(is_twin_in_a).to_numpy()
    counterpart[is_twin_in_a] = len(a) + np.searchsorted(b.column("rule_no"), twin_numbers)

    relation = np.where(lacks_twin, np.where(counterpart == NO_RULE, _ONLY_IN_ONE, _GENERALISED) + side, _IN_BOTH)
    shown = np.flatnonzero(lacks_twin | is_twin_in_a)
    shown = shown[np.argsort(relation[shown], kind="stable")]
    positions = {
        "a": np.where(side[shown] == _A, shown, counterpart[shown]),
        "b": np.where(side[shown] == _B, shown, counterpart[shown]),
    }
    return _table(a, b, pa.array(_RELATIONS).take(relation[shown]), shown, positions)
