"""Learned rules as a Python module, with their greedy choice and their predictions as a world model."""

from collections.abc import Iterator, Sequence
from typing import Any

from alcs_db.analysis.rules.forecasts import recorded_outcomes
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.readers import ValueReader
from alcs_db.environments.symbols import value_text
from alcs_db.formats.json_form import rule_documents
from alcs_db.policies.exports.interface import Interface
from alcs_db.policies.exports.python_module import module, rendered
from alcs_db.rules.matching import MatchSets, greedy_scores
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD


def _symbol(value: str, reader: ValueReader) -> str:
    """The Python that gives an attribute's symbol, from its value as `_values` has read it."""
    if reader.edges is not None:
        return f"{list(reader.symbols)!r}[bisect.bisect_right({list(reader.edges)!r}, {value})]"
    plain = f"str({value}).lower()" if reader.takes_truths else f"str({value})"
    spellings = {meaning: value_text(symbol) for meaning, symbol in reader.spellings.items()}
    unusual_spellings = {meaning: text for meaning, text in spellings.items() if text != reader.plain_text(meaning)}
    return f"{unusual_spellings!r}.get({value}, {plain})" if unusual_spellings else plain


def _specified(cells: Sequence[Any]) -> dict[int, Any]:
    """The cells of a condition or an effect that are not wildcards, by attribute."""
    return {attribute: cell for attribute, cell in enumerate(cells) if cell != WILDCARD}


def _outcomes(effects: Sequence[dict[str, Any]]) -> Iterator[tuple[float, dict[int, dict[str, float]]]]:
    """Each effect's probability, and the chances of the new symbols of each attribute that it changes."""
    total = sum(effect.get("count", 1) for effect in effects)
    for effect in effects:
        changes = {}
        for attribute, cell in _specified(effect["symbols"]).items():
            chances = cell if isinstance(cell, dict) else {cell: 1.0}
            changes[attribute] = {value_text(symbol): chance for symbol, chance in chances.items()}
        yield effect.get("count", 1) / total, changes


def _rule_lines(population: Population) -> Iterator[str]:
    """A line for each rule, with the fields of `Rule` in model.py.jinja."""
    kind = population.kind
    match_sets = MatchSets(population, [], population.action_span)
    figures = (greedy_scores(population), match_sets.choosable, match_sets.reliable, match_sets.expertise)
    for rule, act, fitness, is_choosable, is_reliable, expertise in zip(
        rule_documents(population), kind.acts(), *(column.tolist() for column in figures), strict=True
    ):
        condition = {attribute: value_text(symbol) for attribute, symbol in _specified(rule["condition"]).items()}
        actions = act.actions if act.shares is None else act.chances
        fields = [rule["rule_no"], condition, actions, fitness if is_choosable else None]
        if kind.has_effects:
            trust = (is_reliable, expertise)
            fields += [trust, rule["quality"], tuple(_outcomes(rule["effects"]))]
        yield f"    Rule{tuple(fields)!r},\n"


def _record_lines(population: Population) -> Iterator[str]:
    for (perception, action), outcomes in sorted(recorded_outcomes(population).items()):
        counts = {tuple(map(value_text, following)): count for following, count in sorted(outcomes.items())}
        yield f"    {(tuple(map(value_text, perception)), action)!r}: {counts!r},\n"


def model_module(population: Population, interface: Interface, about: Sequence[str]) -> str:
    code = rendered(
        "model",
        names=list(words_for(population).attribute_names),
        actions=interface.actions,
        part_values=interface.part_values,
        symbols=[
            _symbol(f"values[{position}]", reader)
            for position, reader in zip(interface.order, interface.readers, strict=True)
        ],
        has_effects=population.kind.has_effects,
        draws_actions=not population.kind.names_actions,
        voting=isinstance(interface.actions[0], dict),
        masked=population.masked,
    )
    data = f"RULES = [\n{''.join(_rule_lines(population))}]\n"
    if population.kind.has_effects:
        data += "\n# What followed each perception and action in training, and how often.\n"
        data += f"RECORD = {{\n{''.join(_record_lines(population))}}}\n"
    return module(about, interface, code, data)
