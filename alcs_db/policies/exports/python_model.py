"""Any other population as a Python module: its greedy choice, and its predictions as a world model."""

from collections.abc import Iterator, Sequence
from typing import Any

from alcs_db.analysis.words import Words
from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.environments.symbols import value_text
from alcs_db.errors import InputError
from alcs_db.formats.json_form import rule_documents
from alcs_db.learners.reading import Reading, greedy_scores
from alcs_db.policies.exports.interface import Interface
from alcs_db.policies.exports.python_module import module, rendered
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD


def _symbols(population: Population, place: Environment | None, interface: Interface) -> Iterator[str]:
    """For each attribute, the Python that gives its symbol."""
    bins = population.environment and population.environment.bins
    cuts_of = {tuple(interval_symbols(cuts)): cuts for cuts in bins or ()}
    alphabets = place.alphabets if place else list(map(interval_symbols, bins or ())) or [[]] * population.attributes
    if len(alphabets) != population.attributes:
        raise InputError("only its environment can tell which attributes its bins are for.")
    for value, text, alphabet in zip(interface.values, interface.texts, alphabets, strict=True):
        if (cuts := cuts_of.get(tuple(alphabet))) is not None:
            yield f"{list(alphabet)!r}[bisect.bisect_right({cuts!r}, float({value}))]"
        else:
            yield f"_text({value})" if text else f"str(int({value}))"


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
    reading, words = Reading(population, [], population.action_span), Words(population)
    figures = (greedy_scores(population), reading.choosable, reading.reliable, reading.trust)
    for rule, fitness, choosable, reliable, trust in zip(
        rule_documents(population), *(column.tolist() for column in figures), strict=True
    ):
        fields = [rule["rule_no"], {at: value_text(one) for at, one in _cells(rule["condition"]).items()}]
        fields += [words.chances(rule["genotype"]) if population.paired else tuple(rule["actions"])]
        fields += [fitness if choosable else None]
        if not population.paired:
            fields += [(reliable, trust), 1.0 if reliable else rule["quality"], tuple(_outcomes(rule["effects"]))]
        yield f"    Rule{tuple(fields)!r},\n"


def model_module(population: Population, place: Environment | None, interface: Interface, about: Sequence[str]) -> str:
    code = rendered(
        "model",
        names=list(Words(population).attribute_names),
        actions=interface.actions,
        columns=interface.columns,
        symbols=list(_symbols(population, place, interface)),
        paired=population.paired,
        voting=isinstance(interface.actions[0], dict),
        masked=population.masked,
    )
    return module(about, interface, code, f"RULES = [\n{''.join(_rules(population))}]\n")
