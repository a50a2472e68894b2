"""Noticing rules that were learned in another maze than they are said to come from, or with other bins."""

import logging

import numpy as np

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.builtin.maze import Maze, maze_of, shipped_mazes
from alcs_db.environments.builtin.shipped import builtin_environment
from alcs_db.environments.environment import Environment
from alcs_db.rules.bits import expand
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)

# A rule is born of a step that happened, so in their own maze nearly all rules describe one. These are shares of them.
_SHARE_AT_HOME = 0.9
_SHARE_ELSEWHERE = 0.5
_CLEARLY_MORE = 0.04
_FEWEST_RULES = 10  # Fewer say too little.


def _share_possible(population: Population, maze: Maze) -> float:
    """The share of the rules that anticipate some move of the maze. Since it may slip, their actions do not count."""
    transitions = maze.model.transitions
    match_sets, triples = MatchSets.over(population, transitions), transitions.triples
    perception, rule = match_sets.matches
    first, end = (np.searchsorted(triples[:, 0], perception, side) for side in ("left", "right"))
    match, move = expand(first, end - first)
    return len(np.unique(rule[match][match_sets.anticipates(triples, move, rule[match])])) / len(population)


def _rules_that_show_the_maze(population: Population) -> Population:
    """The rules of a single action that expect a change."""
    numbers = population.column("rule_no")
    wanted = np.isin(numbers, population.effects["rule_no"].to_numpy()) & (population.lengths("actions") == 1)
    if "distributions" in population.needs():  # PEPACS has many children that were never right.
        wanted &= population.kind.reliable()
    return population.keep(numbers[wanted])


def point_out_other_maze(population: Population, environment: Environment | None) -> None:
    """Warn if the rules do not fit their maze, and name the shipped one that they do fit, if there is one.

    The rules must be in the environment's symbols.
    """
    maze = maze_of(environment)
    if maze is None or not population.kind.has_effects or not len(population):
        return
    rules = _rules_that_show_the_maze(population)
    if len(rules) < _FEWEST_RULES or (share := _share_possible(rules, maze)) > 1 - _CLEARLY_MORE:
        return
    shipped = filter(None, (maze_of(builtin_environment(EnvironmentSpec(id=name))) for name in shipped_mazes()))
    smallest_first = sorted(shipped, key=lambda other: len(other.grid))
    shares = {other.name: _share_possible(rules, other) for other in smallest_first}
    best = max(shares, key=shares.__getitem__)
    finding = f"{1 - share:.0%} of the rules that expect a change describe no move of {maze.name}."
    if shares[best] >= max(_SHARE_AT_HOME, share + _CLEARLY_MORE):
        logger.warning("%s They fit %s, so that may be their maze.", finding, best)
    elif share < _SHARE_ELSEWHERE:
        logger.warning("%s They seem to come from another maze.", finding)


def _bin_symbols(spec: EnvironmentSpec) -> set[str]:
    return {symbol for cuts in spec.bins or () for symbol in interval_symbols(cuts)}


def point_out_other_bins(population: Population, environment: Environment | None) -> None:
    """Warn of the rules that test a bin which the environment lacks, since they can never match."""
    recorded = population.environment
    if not (environment and environment.spec.bins and recorded) or population.kind.has_ranges:
        return
    gone = _bin_symbols(recorded) - _bin_symbols(environment.spec)
    if gone and (stale := [row for row in population.conditions.to_pylist() if row["symbol"] in gone]):
        message = "%s of the %s rules will never match, since they test bins such as %s that are not among these."
        stale_rules = {row["rule_no"] for row in stale}
        logger.warning(message, f"{len(stale_rules):,}", f"{len(population):,}", stale[0]["symbol"])
