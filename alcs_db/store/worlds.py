"""The environment of a stored population, and the transitions that can occur in it."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import Perception, Transitions
from alcs_db.errors import AlcsError
from alcs_db.rules.population import Population
from alcs_db.store.base import Store

logger = logging.getLogger(__name__)


def environment_of(
    population: Population, given: Any = None, slip: float | None = None, args: Mapping[str, Any] | None = None
) -> Environment | None:
    """The environment given, or else the population's own if it has one that can be made."""
    if given is not None:
        return make_environment(given, slip=slip, args=args)
    if population.environment is None:
        return None
    try:
        return make_environment(population.environment, slip=slip, args=args)
    except AlcsError as error:
        if slip is not None or args:
            raise
        logger.warning("%s", error)
        return None


def transitions_of(store: Store, run: str, environment: Environment | None) -> Transitions | None:
    """The environment's own, or where it exposes none, those that the run saw in training."""
    if environment and environment.model:
        return environment.model.transitions
    rows = store.sql("SELECT perception, action, next_perception FROM transitions WHERE run = ? ORDER BY ALL", [run])
    if not len(rows):
        return None
    numbers: dict[Perception, int] = {}
    before, after = (
        [numbers.setdefault(tuple(symbols), len(numbers)) for symbols in rows[column]]
        for column in ("perception", "next_perception")
    )
    triples = np.column_stack([before, rows["action"], after])
    return Transitions(list(numbers), np.unique(before), triples[triples[:, 0] != triples[:, 2]])
