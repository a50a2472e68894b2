"""The rules of two populations: in both, generalised by a rule of the other, or only in one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.compaction.inclusion import Effects
from alcs_db.rows import Rows
from alcs_db.rules.bits import BitRules, Layout, pack
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.rules.subsets import subset_pairs
from alcs_db.rules.text import rule_texts
from alcs_db.store.base import Store
from alcs_db.store.scripts import script

_RELATIONS = ("in both", "in A, generalised in B", "in B, generalised in A", "only in A", "only in B")
_NONE = -1


def _end_to_end(a: Population, b: Population) -> Population:
    parts = a.renumbered(0), b.renumbered(len(a))
    tables = {name: pa.concat_tables(part.tables[name] for part in parts) for name in SCHEMAS}
    return replace(a, attributes=max(a.attributes, b.attributes), **tables)


def _generalisers(both: Population, side: NDArray[Any], choice: NDArray[Any], alone: NDArray[Any]) -> NDArray[np.intp]:
    """For each rule that is `alone`, the most general of the other side's that generalise it; then the best."""
    layout = Layout.covering(both)
    bits, tested = BitRules.of(both, layout), both.effects["attribute"].to_numpy().astype(np.intp)
    attributes = pack(both.outcome_rows(), tested, len(bits.outcome), both.attributes // 64 + 1)
    effects = Effects(bits.outcome_total, bits.outcome, attributes, np.zeros_like(attributes))

    # A plain effect includes only its equal, so plain rules form a family for each. Enhanced ones are tested.
    enhanced = (bits.outcome_total > 1) | bits.uncertain.any(axis=1)
    first_outcome = np.append(bits.outcome, np.zeros((1, layout.words), np.uint64), axis=0)[bits.first_outcome]
    keys = np.column_stack([choice.astype(np.uint64), first_outcome * (bits.outcome_total == 1)[:, None]])
    plain_family = np.unique(keys, axis=0, return_inverse=True)[1].ravel()

    ranking = np.lexsort((-both.column("quality"), both.tested()))
    rank, best = np.argsort(ranking), np.full(len(both), len(both))
    for kind, family, tested_first in ((~enhanced, plain_family, False), (enhanced, choice, True)):
        generals = np.flatnonzero(kind)
        specifics = np.flatnonzero(alone & (tested_first | (bits.outcome_total <= 1)))
        inner = bits.condition[generals], 2 * family[generals] + side[generals]
        for g, s in subset_pairs(*inner, bits.condition[specifics], 2 * family[specifics] + 1 - side[specifics]):
            general, specific = generals[g], specifics[s]
            included = effects.include(general, specific) if tested_first else slice(None)
            np.minimum.at(best, specific[included], rank[general[included]])
    return np.asarray(np.append(ranking, _NONE)[best])


def compared_rules(store: Store, pair: Sequence[Population], ids: Sequence[int]) -> Rows:
    """Of two populations as they are stored, with their `population_id`."""
    found, (a, b) = store.sql(script("twins"), dict(zip("ab", ids, strict=True))).arrow, pair
    side, choice, alone = (one.to_numpy() for one in (found["side"], found["choice"], found["twin"].is_null()))
    both, own = _end_to_end(a, b), np.arange(len(side))
    other = np.full(len(both), _NONE)
    # What a policy's rule means depends on those above it, so none generalises or is generalised.
    if len(a) and len(b) and not (a.kind.is_ordered or b.kind.is_ordered):
        other = _generalisers(both, side, choice, alone)
    shared = ~alone & (side == 0)
    other[shared] = len(a) + np.searchsorted(b.column("rule_no"), found["twin"].filter(shared).to_numpy())

    relation = np.where(alone, 1 + side + 2 * (other == _NONE), 0)
    shown = own[alone | shared][np.argsort(relation[alone | shared], kind="stable")]
    rules, texts = pa.concat_tables([a.rules, b.rules]), [rule_texts(replace(one, marks=one.marks[:0])) for one in pair]
    text = {name: pa.concat_arrays([one[name] for one in texts]).take(shown) for name in texts[0]}
    at = {name: np.where(side == n, own, other)[shown] for n, name in enumerate("ab")}

    def of_each(column: str, title: str) -> dict[str, Any]:
        return {f"{title}_{name}": rules[column].take(pa.array(one, mask=one == _NONE)) for name, one in at.items()}

    columns = {"relation": pa.array(_RELATIONS).take(relation[shown]), **of_each("rule_no", "rule")}
    columns |= {"condition": text["condition"], "actions": pc.coalesce(rules["genotype"].take(shown), text["actions"])}
    for name in ("quality", "reward", "experience"):
        columns |= of_each(name, name)
    return Rows(pa.table(columns | {"effect": text["effect"]}))
