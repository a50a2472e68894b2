"""How exported Python meets an environment: where it finds each attribute, and what it gives for each action."""

import logging
import math
from dataclasses import dataclass
from typing import Any

from alcs_db.analysis.words import Words
from alcs_db.environments.environment import Environment
from alcs_db.environments.lookups import lookups_in
from alcs_db.environments.phenotype_actions import PhenotypeActions
from alcs_db.environments.shipped import is_own
from alcs_db.environments.simulator import GymnasiumSimulator
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import InputError, abridged
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Interface:
    values: list[str]  # for each attribute, the Python that gives its value from `observation`
    texts: list[bool]  # whether that may be something other than a number
    actions: list[Any]  # as the environment takes each; a dictionary has the chance of each that a vote can give
    columns: list[str] | None  # where the layout of observations is unknown: their values in order, or by these names
    of_log: bool


def _digits(number: str, sizes: list[int]) -> list[str]:
    units = [math.prod(sizes[at + 1 :]) for at in range(len(sizes))]
    return [
        number + f" // {unit}" * (unit > 1) + f" % {size}" * (at > 0)
        for at, (unit, size) in enumerate(zip(units, sizes, strict=True))
    ]


def _actions(population: Population, place: Environment | None) -> list[Any]:
    spec, simulator = population.environment, place and place.simulator
    if isinstance(simulator, GymnasiumSimulator) and place:
        if isinstance(simulator.env, PhenotypeActions):
            return simulator.env.meanings()
        return [simulator.first_action + action for action in range(place.actions)]
    if spec and spec.phenotypes:
        raise InputError("its actions are phenotypes, which only its environment can resolve.")
    named = spec and spec.log and spec.log.action_names
    return list(named or range(place.actions if place else population.action_span))


def interface_of(population: Population, place: Environment | None) -> Interface:
    spec, simulator = population.environment, place and place.simulator
    values, columns, start = [f"observation[{at}]" for at in range(population.attributes)], None, 0
    if isinstance(simulator, GymnasiumSimulator) and spec:
        values = lookups_in(simulator.env, spec)
        start = int(getattr(simulator.env.observation_space, "start", 0)) if spec.split else 0
    elif spec and spec.split:
        values = ["observation"]
    elif spec and spec.log:
        columns = spec.log.columns or spec.log.attributes
        values = [values[columns.index(name)] for name in spec.log.attributes]
    elif not (spec and is_own(spec)):
        columns = list(Words(population).attribute_names)
        logger.warning("Without their environment, the rules take these values, in order: %s.", abridged(columns, 8))
    if spec and spec.split:
        values = _digits(f"(int({values[0]}) - {start})" if start else f"int({values[0]})", list(spec.split.values()))
        if spec.log:  # whose attributes the user may have put in another order
            values = [values[list(spec.split).index(name)] for name in spec.log.attributes]
    texts = [not (spec and spec.split)] * population.attributes
    if place and place.playable:
        texts = [isinstance(one, OpenAlphabet) and one.extent.text for one in place.alphabets]
    return Interface(values, texts, _actions(population, place), columns, bool(spec and spec.log))
