"""Choosing a list where no trial can be played. What the record shows to have worked is then all that is safe."""

import numpy as np

from alcs_db.environments.environment import Environment
from alcs_db.policies.candidates import LOG, PLAN, Candidate, Lists
from alcs_db.policies.guards import guards_of
from alcs_db.policies.learning import Openings
from alcs_db.policies.log_imitation import log_imitation
from alcs_db.policies.log_order import outcomes_depend_on_the_way, without_time_limit
from alcs_db.policies.log_plan import log_plan
from alcs_db.policies.record import Record
from alcs_db.policies.search import TOLERANCES_LOST, Search
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.decision_list import is_bin
from alcs_db.rules.population import Population

_LEAD_FOR_BREVITY = 0.25  # the share of the plan's lead over the log that may be given up for a shorter list
_DOUBT = 4  # That lead counts only beyond so many times what a plan gains from luck.
_THIN = 0.05  # the share of decisions at perceptions that the record lacks, from which that is pointed out


def _moves_between_bins(record: Record) -> bool:
    """A bin hides where in it a value lies, and that decides where it goes next, however many steps there are."""
    going_on = record.terminated < record.count
    changing = (record.codes[record.here[going_on]] != record.codes[record.following[going_on]]).any(axis=0)
    return any(is_bin(symbol) for symbol, changes in zip(record.perceptions[0], changing, strict=True) if changes)


def _logged_only(openings: Openings, record: Record) -> Openings:
    logged = tuple(np.intersect1d(openings.actions, record.action).tolist()) or openings.actions
    return Openings(logged, lambda seen: tuple(action for action in openings.at(seen) if action in logged) or logged)


def lists_without_play(
    record: Record, source: Population, openings: Openings, place: Environment | None, gamma: float, seed: int
) -> Lists | None:
    """Planned where the record's values hold, and else imitating the log.

    A run's own exploring is not worth imitating, so for that there is then nothing.
    """
    spec, record, openings = source.environment, without_time_limit(record), _logged_only(openings, record)
    (model, lead), has_bins = log_plan(record, openings, gamma), bool(spec and spec.bins)
    ordered = ordered_attributes(model, place, has_bins)
    if not ((has_bins and _moves_between_bins(record)) or outcomes_depend_on_the_way(record)):
        luck = model.tolerance(seed)
        tolerance = min(luck, _LEAD_FOR_BREVITY * max(0, lead - _DOUBT * luck) / TOLERANCES_LOST)
        search = Search(model, ordered, seed, tolerance=tolerance)
        return Lists(PLAN, search, place, guards_of(model, search.conditions))
    if not (spec and spec.log):
        return None
    imitation, tolerance = log_imitation(record, openings, gamma, has_bins)
    return Lists(LOG, Search(imitation, ordered, seed, tolerance=tolerance), place)


def what_the_record_lacks(chosen: Candidate, record: Record | None, source: Population) -> str | None:
    is_log, lacks = bool(source.environment and source.environment.log), []
    if not is_log:
        lacks.append("No play has checked it.")
    if chosen.teacher == LOG:
        lacks.append(
            "Outcomes in the log depend on more than a perception shows, so it imitates the log. "
            "It cannot see all that the log's player saw, and only play can tell how near it comes."
        )
    # As many steps as were at a perception met only once will be at one that was never met (Good, 1953).
    if record and (unknown := np.count_nonzero(record.visits == 1) / record.visits.sum()) > _THIN:
        lacks.append(
            f"The record is thin: about {unknown:.0%} of steps come to new perceptions, where it can only guess."
        )
    return " ".join(lacks) or None
