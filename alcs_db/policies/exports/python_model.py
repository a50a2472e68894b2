"""Any other population as a Python module: its greedy choice, and its predictions as a world model."""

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
    others = {meaning: text for meaning, text in spellings.items() if text != reader.plain_text(meaning)}
    return f"{others!r}.get({value}, {plain})" if others else plain


def _cells(cells: Sequence[Any]) -> dict[int, Any]:
    return {at: cell for at, cell in enumerate(cells) if cell != WILDCARD}


def _outcomes(effects: Sequence[dict[str, Any]]) -> Iterator[tuple[float, dict[int, dict[str, float]]]]:
    total = sum(effect.get("count", 1) for effect in effects)
    for effect in effects:
        changes = {
            at: cell if isinstance(cell, dict) else {cell: 1.0} for at, cell in _cells(effect["symbols"]).items()
        }
        changes = {at: {value_text(symbol): p for symbol, p in cell.items()} for at, cell in changes.items()}
        yield effect.get("count", 1) / total, changes


def _rules(population: Population) -> Iterator[str]:
    kind, match_sets = population.kind, MatchSets(population, [], population.action_span)
    figures = (greedy_scores(population), match_sets.choosable, match_sets.reliable, match_sets.expertise)
    for rule, act, fitness, choosable, reliable, expertise in zip(
        rule_documents(population), kind.acts(), *(column.tolist() for column in figures), strict=True
    ):
        condition = {attribute: value_text(symbol) for attribute, symbol in _cells(rule["condition"]).items()}
        actions = act.actions if act.shares is None else act.chances
        fields = [rule["rule_no"], condition, actions, fitness if choosable else None]
        if kind.has_effects:
            fields += [(reliable, expertise), rule["quality"], tuple(_outcomes(rule["effects"]))]
        yield f"    Rule{tuple(fields)!r},\n"


def _record(population: Population) -> Iterator[str]:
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
            _symbol(f"values[{at}]", reader) for at, reader in zip(interface.order, interface.readers, strict=True)
        ],
        has_effects=population.kind.has_effects,
        draws_actions=not population.kind.names_actions,
        voting=isinstance(interface.actions[0], dict),
        masked=population.masked,
    )
    data = f"RULES = [\n{''.join(_rules(population))}]\n"
    if population.kind.has_effects:
        data += "\n# What followed each perception and action in training, and how often.\n"
        data += f"RECORD = {{\n{''.join(_record(population))}}}\n"
    return module(about, interface, code, data)
