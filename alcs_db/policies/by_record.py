"""Choosing a list where no trial can be played. What the record shows to have worked is then all that is safe."""

from functools import cache, partial

import numpy as np
import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.inference.log_order import hides_state, time_limit, without_time_limit
from alcs_db.inference.record import Record
from alcs_db.policies.candidates import LOG, PLAN, Lists
from alcs_db.policies.guards import guards_of
from alcs_db.policies.horizon import suited_to_limit
from alcs_db.policies.learning import Openings
from alcs_db.policies.log_imitation import log_imitation
from alcs_db.policies.log_plan import log_plan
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


def with_warnings_from(steps: pa.Table, held_out: pa.Table | None) -> pa.Table:
    """The steps to plan over. A loss unlike any among them is too much to overlook, so the held-out ones then join."""
    if not (held_out and len(steps)):
        return steps

    def bounds(table: pa.Table) -> tuple[float, float]:
        means, variances = (table[name].fill_null(0).to_numpy() for name in ("reward", "reward_variance"))
        return float((means - 2 * np.sqrt(variances)).min()), float((means + 2 * np.sqrt(variances)).max())

    (low, high), lowest_held_out = bounds(steps), bounds(held_out)[0]
    is_alarming = lowest_held_out < low - (high - low)
    return pa.concat_tables([steps, conforming(held_out, TRANSITIONS)]) if is_alarming else steps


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
        search = Search(model, ordered, seed, tolerance=tolerance)
        return Lists(PLAN, search, place, guards_of(model, search.conditions))
    if not (spec and spec.log):
        return None
    imitation, tolerance = log_imitation(record, openings, gamma, has_bins)
    return Lists(LOG, Search(imitation, ordered, seed, tolerance=tolerance), place)
