"""Where a rule came from, and how it fared."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.errors import InputError, NotFoundError, naming
from alcs_db.formats.json_form import FORMAT, from_document
from alcs_db.rows import Rows
from alcs_db.rules.history import OPERATORS
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.rules.text_parsing import parse_condition, parse_effects
from alcs_db.store.base import Store, on_store
from alcs_db.store.scripts import script

_BIRTH = ("generation", "rule_id", "born_trial", "operator", "second_parent_id", "label", "rule_no")


@dataclass(frozen=True, repr=False)
class History:
    summary: str
    descent: Rows  # the rule, its parent, and so on. One that no population has is without label and rule_no.
    checkpoints: Rows  # the rule in each of its run's populations, compactions too

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.descent!r}\n\n{self.checkpoints!r}"


def _scaled(cell: Any) -> Any:
    """The text has rounded a distribution's chances."""
    return {one: chance / (sum(cell.values()) or 1) for one, chance in cell.items()} if isinstance(cell, dict) else cell


def _rule_of_descent(row: Mapping[str, Any], like: Population) -> dict[str, Any]:
    rule: dict[str, Any] = {"condition": parse_condition(row["condition"], like.attributes)}
    if not like.kind.has_effects:
        return rule | like.kind.from_spreadsheet(row)
    effects = parse_effects(row["effect"] or "", like.attributes)
    return rule | {
        "actions": [int(action) for action in re.findall("[0-9]{1,9}", row["actions"] or "")],
        "effects": [effect | {"symbols": list(map(_scaled, effect["symbols"]))} for effect in effects],
    }


def rules_of_descent(rows: Iterable[Mapping[str, Any]], like: Population) -> Population:
    """Rows of a descent as rules `like` these. They may come from anyone's archive, so they are checked."""
    with naming("The record of ancestors is damaged"):
        header = {"format": FORMAT, "attributes": like.attributes, "action_count": like.action_count}
        ancestors = from_document(header | {"rules": [_rule_of_descent(row, like) for row in rows]})
    return replace(like, **ancestors.tables)


def _birth(row: Mapping[str, Any], origin: str | None) -> str:
    if row["operator"] is not None and row["born_trial"] is not None:
        return f"was born in trial {row['born_trial']:,} by {OPERATORS[row['operator']]}"
    return f"came with the rules of {origin}" if origin else "is older than the record of births"


def _summary(name: str, descent: Rows, origin: str | None) -> str:
    own, first, generations = descent[0], descent[-1], len(descent) - 1
    said = f"{name} has the rule_id {own['rule_id']}. It {_birth(own, origin)}."
    if generations:
        back = "Its parent" if generations == 1 else f"Its line goes back {generations:,} generations, to a rule that"
        said += f" {back} {_birth(first, origin)}."
    return said + " The rules before that were not stored." * (first["parent_id"] is not None)


@on_store
def history(store: Store, population: str, rule: int, *, words: bool = False) -> History:
    """A rule's descent, back to the covering that began it, and its figures in each population of its run.

    Args:
        store: Holds it.
        population: RUN or RUN:LABEL. In a compaction, the rule may be one that it removed.
        rule: Its number there.
        words: Read the descent out in words.
    """
    row, rule = store.one(population), int(rule)
    reference = f"{row['run']}:{row['label']}"
    kind = kind_of(row["learner"])
    if not kind.is_learned:
        raise InputError(
            f"{reference} is {kind.description}, whose rules have no parents. `alcs why` says what each is for."
        )
    query = "SELECT rule_id, born_step FROM rule WHERE population_id = ? AND rule_no = ?"
    if not len(found := store.sql(query, [row["parts_id"], rule])):
        raise NotFoundError(f"{reference} has no rule {rule}.")
    if found[0]["rule_id"] is None:
        raise NotFoundError(
            f"{reference} has no history. That is kept for rules which an Agent learns, from schema alcs0008 on, "
            "and no file but an archive carries it."
        )
    asked = {"run": row["run"], "rule": found[0]["rule_id"]}
    descent = store.sql(script("descent"), asked | {"population": row["population_id"], "source": row["parts_id"]})
    life = store.sql(script("life_of_rule"), asked | {"born": found[0]["born_step"]})
    summary = _summary(f"Rule {rule} of {reference}", descent, store.run(row["run"]).origin)

    descent = descent.select(*_BIRTH, *kind.text_columns)
    if words:
        rules = store.population(reference)
        sentences = rules_of_descent(descent, rules).kind.sentences(words_for(rules))
        descent = Rows(descent.select(*_BIRTH).arrow.append_column("rule", [sentences]))
    if not kind.has_effects:
        life = Rows(life.arrow.drop_columns("quality"))
    if len(set(life["condition"]) - {None}) <= 1:  # Only pyalcs's u_max changes the condition of a living rule.
        life = Rows(life.arrow.drop_columns("condition"))
    return History(summary, descent, life)
