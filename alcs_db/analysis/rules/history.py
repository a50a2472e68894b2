"""Where a rule came from, and how it fared."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from alcs_db.analysis.stored import StoredPopulation
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.errors import InputError, NotFoundError, naming
from alcs_db.formats.json_form import FORMAT, from_document
from alcs_db.rows import Rows
from alcs_db.rules.history import OPERATORS
from alcs_db.rules.population import Population
from alcs_db.rules.text_parsing import parse_condition, parse_effects
from alcs_db.store.base import Store, on_store
from alcs_db.store.scripts import script

_BIRTH_COLUMNS = ("generation", "rule_id", "born_trial", "operator", "second_parent_id", "label", "rule_no")


@dataclass(frozen=True, repr=False)
class History:
    summary: str
    descent: Rows  # the rule, its parent, and so on. One that no population has is without label and rule_no.
    checkpoints: Rows  # the rule in each of its run's populations, compactions too

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{self.descent!r}\n\n{self.checkpoints!r}"


def _normalised(cell: Any) -> Any:
    """A cell of an effect. A distribution is scaled to add up to 1, since its text has rounded chances."""
    if not isinstance(cell, dict):
        return cell
    total = sum(cell.values()) or 1
    return {symbol: chance / total for symbol, chance in cell.items()}


def _rule_of_descent(row: Mapping[str, Any], like: Population) -> dict[str, Any]:
    """One row of a descent as a rule in the JSON form."""
    rule: dict[str, Any] = {"condition": parse_condition(row["condition"], like.attributes)}
    if not like.kind.has_effects:
        return rule | like.kind.from_spreadsheet(row)
    effects = parse_effects(row["effect"] or "", like.attributes)
    return rule | {
        "actions": [int(action) for action in re.findall("[0-9]{1,9}", row["actions"] or "")],
        "effects": [effect | {"symbols": list(map(_normalised, effect["symbols"]))} for effect in effects],
    }


def rules_of_descent(rows: Iterable[Mapping[str, Any]], like: Population) -> Population:
    """The rows of a descent as a population `like` this one. They are checked, since any archive can bring them."""
    with naming("The record of ancestors is damaged"):
        header = {"format": FORMAT, "attributes": like.attributes, "action_count": like.action_count}
        ancestors = from_document(header | {"rules": [_rule_of_descent(row, like) for row in rows]})
    return replace(like, **ancestors.tables)


def _birth(row: Mapping[str, Any], origin: str | None) -> str:
    if row["operator"] is not None and row["born_trial"] is not None:
        return f"was born in trial {row['born_trial']:,} by {OPERATORS[row['operator']]}"
    return f"came with the rules of {origin}" if origin else "is older than the record of births"


def _summary(name: str, descent: Rows, origin: str | None) -> str:
    rule, oldest = descent[0], descent[-1]
    generations = len(descent) - 1
    sentences = [f"{name} has the rule_id {rule['rule_id']}.", f"It {_birth(rule, origin)}."]
    if generations == 1:
        sentences.append(f"Its parent {_birth(oldest, origin)}.")
    elif generations:
        sentences.append(f"Its line goes back {generations:,} generations, to a rule that {_birth(oldest, origin)}.")
    if oldest["parent_id"] is not None:
        sentences.append("The rules before that were not stored.")
    return " ".join(sentences)


def _identity(stored: StoredPopulation, rule: int) -> dict[str, Any]:
    """The `rule_id` and `born_step` of a rule, and the `origin` of its run."""
    if not stored.kind.is_learned:
        raise InputError(
            f"{stored.reference} is {stored.kind.description}, whose rules have no parents. "
            "`alcs why` says what each is for."
        )
    rows = stored.store.sql(script("analysis/identity_of_rule"), {"population": stored.row["parts_id"], "rule": rule})
    if not len(rows):
        raise NotFoundError(f"{stored.reference} has no rule {rule}.")
    if rows[0]["rule_id"] is None:
        raise NotFoundError(
            f"{stored.reference} has no history. That is kept for rules which an Agent learns, "
            "from schema alcs0008 on, and no file but an archive carries it."
        )
    return dict(rows[0])


def history_of(stored: StoredPopulation, rule: int, words: bool = False) -> History:
    """What `history` gives, for a population that has been looked up."""
    identity = _identity(stored, rule)
    the_rule = {"run": stored.run_name, "rule": identity["rule_id"]}
    shown_from = {"population": stored.row["population_id"], "source": stored.row["parts_id"]}
    descent = stored.store.sql(script("descent"), the_rule | shown_from)
    life = stored.store.sql(script("life_of_rule"), the_rule | {"born": identity["born_step"]})
    summary = _summary(f"Rule {rule} of {stored.reference}", descent, identity["origin"])

    descent = descent.select(*_BIRTH_COLUMNS, *stored.kind.text_columns)
    if words:
        sentences = rules_of_descent(descent, stored.rules).kind.sentences(words_for(stored.rules))
        descent = Rows(descent.select(*_BIRTH_COLUMNS).arrow.append_column("rule", [sentences]))
    if not stored.kind.has_effects:
        life = Rows(life.arrow.drop_columns("quality"))
    if len(set(life["condition"]) - {None}) <= 1:  # Only pyalcs's u_max changes the condition of a living rule.
        life = Rows(life.arrow.drop_columns("condition"))
    return History(summary, descent, life)


@on_store
def history(store: Store, population: str, rule: int, *, words: bool = False) -> History:
    """A rule's descent, back to the covering that began it, and its figures in each population of its run.

    Args:
        store: The store that holds the population.
        population: RUN or RUN:LABEL. In a compaction, the rule may be one that it removed.
        rule: The number of the rule in that population.
        words: Read the descent out in words.
    """
    return history_of(StoredPopulation.named(store, population), int(rule), words)
