"""Choosing a list where no trial can be played. What the record shows to have worked is then all that is safe."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.inference.estimate import FEWEST_EPISODES
from alcs_db.inference.log_order import hides_state, time_limit, without_time_limit
from alcs_db.inference.record import Record
from alcs_db.policies.candidates import LOG, PLAN, Lists
from alcs_db.policies.guards import guards_of
from alcs_db.policies.horizon import suited_to_limit
from alcs_db.policies.learning import Openings
from alcs_db.policies.log_imitation import log_imitation
from alcs_db.policies.log_plan import OFTEN_NEW, log_plan
from alcs_db.policies.search import TOLERANCES_LOST, Search
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS

_LEAD_FOR_BREVITY = 0.25  # the share of the plan's lead over the log that may be given up for a shorter list
_DOUBT = 4  # That lead counts only beyond so many times what a plan gains from luck.


def _logged_only(openings: Openings, record: Record) -> Openings:
    logged = tuple(np.intersect1d(openings.actions, record.action).tolist()) or openings.actions
    return Openings(logged, lambda seen: tuple(action for action in openings.at(seen) if action in logged) or logged)


class StepsToPlanOver(NamedTuple):
    steps: pa.Table
    uses_held_out: bool = False
    notice: str | None = None


def _reward_bounds(steps: pa.Table) -> tuple[float, float]:
    means, variances = (steps[name].fill_null(0).to_numpy() for name in ("reward", "reward_variance"))
    return float((means - 2 * np.sqrt(variances)).min()), float((means + 2 * np.sqrt(variances)).max())


def steps_to_plan_over(learned: pa.Table, held_out: pa.Table | None) -> StepsToPlanOver:
    """The held-out steps join if they are too few to give an estimate, or show a loss that is too much to overlook."""
    if not (held_out and len(learned)):
        return StepsToPlanOver(learned)
    together = pa.concat_tables([learned, held_out := conforming(held_out, TRANSITIONS)])
    low, high = _reward_bounds(learned)
    if _reward_bounds(held_out)[0] < low - (high - low):
        notice = "The held-out episodes show a loss that the others do not, so it was planned over them too."
        return StepsToPlanOver(together, True, notice)
    if 0 < len(Record.of(held_out).first_steps) < FEWEST_EPISODES:
        return StepsToPlanOver(together, True)
    return StepsToPlanOver(learned)


def lists_without_play(
    record: Record,
    source: Population,
    openings: Openings,
    place: Environment | None,
    gamma: float,
    suits_limit: bool,
    seed: int,
) -> Lists | None:
    """Planned where the record's values hold, and else imitating the log. With `suits_limit`, `gamma` may give way.

    A run's own exploring is not worth imitating, so for that there is then nothing.
    """
    spec, record, openings = source.environment, without_time_limit(record), _logged_only(openings, record)
    plan_with, has_bins = cache(partial(log_plan, record, openings)), bool(spec and spec.bins)
    model, limit = plan_with(gamma).model, time_limit(record) or (spec and spec.max_steps)
    ordered = ordered_attributes(model, place, has_bins)
    if not hides_state(record, has_bins):
        if limit and suits_limit:
            model = suited_to_limit(model, limit, lambda discount: plan_with(discount).model)
        luck, lead = model.tolerance(seed), plan_with(model.gamma).lead
        tolerance = min(luck, _LEAD_FOR_BREVITY * max(0, lead - _DOUBT * luck) / TOLERANCES_LOST)
        # Where a perception is one name, a rule for each action says it all, and nothing carries over to a new one.
        is_one_name = len(record.varying) == 1 and not ordered[record.varying[0]]
        search = Search(model, ordered, seed, tolerance=0 if is_one_name else tolerance)
        draws = is_one_name and record.share_of_new >= OFTEN_NEW
        return Lists(PLAN, search, place, guards_of(model, search.conditions), draws_where_new=draws)
    if not (spec and spec.log):
        return None
    imitation, tolerance = log_imitation(record, openings, gamma, has_bins)
    return Lists(LOG, Search(imitation, ordered, seed, tolerance=tolerance), place)
