"""Noticing rules that were learned in another maze than they are said to come from, or with other bins."""

import logging

import numpy as np

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.builtin.maze import shipped_mazes
from alcs_db.environments.builtin.shipped import own_environment
from alcs_db.environments.environment import Environment
from alcs_db.rules.bits import expand
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)

# A rule is born of a step that happened, so at home nearly all describe one.
_AT_HOME, _FOREIGN, _CLEARLY_MORE = 0.9, 0.5, 0.04
_FEWEST = 10


def _share_possible(population: Population, place: Environment) -> float:
    """The share of the rules that anticipate some move of the maze. Since it may slip, their actions do not count."""
    assert place.transitions
    match_sets, triples = MatchSets.over(population, place.transitions), place.transitions.triples
    at, rule = match_sets.matches
    first, end = (np.searchsorted(triples[:, 0], at, side) for side in ("left", "right"))
    match, move = expand(first, end - first)
    return len(np.unique(rule[match][match_sets.anticipates(triples, move, rule[match])])) / len(population)


def point_out_other_maze(population: Population, place: Environment | None) -> None:
    """Warn, and name the shipped maze that fits, if there is one. The rules must be in the environment's symbols."""
    if not (place and place.grid) or not population.kind.has_effects or not len(population):
        return
    numbers = population.column("rule_no")
    changing = np.isin(numbers, population.effects["rule_no"].to_numpy())
    if "distributions" in population.needs():  # PEPACS has many children that were never right
        changing &= population.kind.reliable()
    telling = population.keep(numbers[changing & (population.lengths("actions") == 1)])
    if len(telling) < _FEWEST or (share := _share_possible(telling, place)) > 1 - _CLEARLY_MORE:
        return
    mazes = [own_environment(EnvironmentSpec(id=name)) for name in shipped_mazes()]
    shares = {one.spec.id: _share_possible(telling, one) for one in sorted(mazes, key=lambda one: len(one.grid or ()))}
    best = max(shares, key=shares.__getitem__)
    said = f"{1 - share:.0%} of the rules that expect a change describe no move of {place.spec.id}."
    if shares[best] >= max(_AT_HOME, share + _CLEARLY_MORE):
        logger.warning("%s They fit %s, so that may be their maze.", said, best)
    elif share < _FOREIGN:
        logger.warning("%s They seem to come from another maze.", said)


def point_out_other_bins(population: Population, place: Environment | None) -> None:
    """A rule that tests a bin which is gone can never match."""
    own = population.environment
    if not (place and place.spec.bins and own and own.bins) or population.kind.has_ranges:
        return
    before, now = ({one for cuts in bins for one in interval_symbols(cuts)} for bins in (own.bins, place.spec.bins))
    gone = before - now
    if gone and (stale := [row for row in population.conditions.to_pylist() if row["symbol"] in gone]):
        said = "%s of the %s rules will never match, since they test bins such as %s that are not among these."
        logger.warning(said, f"{len({row['rule_no'] for row in stale}):,}", f"{len(population):,}", stale[0]["symbol"])
