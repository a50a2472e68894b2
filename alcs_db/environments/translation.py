"""Rules that another library wrote in its own symbols, put into an environment's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.rules.bits import Layout
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import STATES, in_order


def _synonyms(place: Environment, used: Sequence[Sequence[str | None]]) -> list[Mapping[str, str]]:
    """For each attribute. Without bins of their own, rules can only have the numbers of the bins, from 0."""
    cut = {tuple(interval_symbols(cuts)) for cuts in place.spec.bins or ()}
    found: list[Mapping[str, str]] = []
    for attribute, (alphabet, symbols) in enumerate(zip(place.alphabets, used, strict=True)):
        if tuple(alphabet) in cut and all(str(symbol).isdecimal() for symbol in symbols):
            found.append({str(number): symbol for number, symbol in enumerate(alphabet)})
            if beyond := set(map(str, symbols)) - found[-1].keys():
                raise InputError(
                    f"the rules have bin {max(beyond, key=int)} at attribute {attribute}, "
                    f"where these bins are numbered from 0 to {len(alphabet) - 1}."
                )
        else:
            found.append(place.synonyms if set(symbols) <= place.synonyms.keys() else {})
    return found


def translated(population: Population, place: Environment) -> Population:
    """The same population if there is nothing to translate. Either way, it is checked to fit."""
    if len(population) and population.attributes == len(place.alphabets) and (place.spec.bins or place.synonyms):
        used = Layout.covering(population).alphabets
        synonyms = _synonyms(place, used)
        if any(symbol in known for known, symbols in zip(synonyms, used, strict=True) for symbol in symbols):
            population = _renamed(population, synonyms)
    place.check_fits(population)
    return population


def _renamed(population: Population, synonyms: Sequence[Mapping[str, str]]) -> Population:
    tables = population.tables
    for name in ("conditions", "effects", "marks"):
        placed = zip(tables[name]["attribute"].to_pylist(), tables[name]["symbol"].to_pylist(), strict=True)
        symbols = pa.array([synonyms[attribute].get(symbol, symbol) for attribute, symbol in placed], pa.string())
        tables[name] = in_order(tables[name].set_column(tables[name].column_names.index("symbol"), "symbol", symbols))
    for name in STATES:
        old = tables["rules"][name]
        new = [
            state and [known.get(s, s) for known, s in zip(synonyms, state, strict=True)] for state in old.to_pylist()
        ]
        tables["rules"] = tables["rules"].set_column(
            tables["rules"].column_names.index(name), name, pa.array(new, old.type)
        )
    return replace(population, **tables)
