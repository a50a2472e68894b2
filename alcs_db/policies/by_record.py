"""Choosing a list where no trial can be played. What the record shows to have worked is then all that is safe."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from alcs_db.environments.environment import Environment
from alcs_db.inference.log_order import hides_state, time_limit, without_time_limit
from alcs_db.inference.record import Record
from alcs_db.policies import teachers
from alcs_db.policies.basis import Basis
from alcs_db.policies.candidates import LOG, PLAN, RULES, Lists
from alcs_db.policies.guards import guards_of
from alcs_db.policies.horizon import Discount
from alcs_db.policies.learning import OpenActions, from_record
from alcs_db.policies.log_imitation import log_imitation
from alcs_db.policies.log_plan import OFTEN_NEW, log_plan
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.search import TOLERANCES_LOST, Search
from alcs_db.policies.source_rules import SourceRules
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.transitions import Perception

_LEAD_FOR_BREVITY = 0.25  # the share of the plan's lead over the log that may be given up for a shorter list
_LUCK_MULTIPLE = 4  # That lead counts only beyond so many times what a plan gains from luck.


def _logged_only(open_actions: OpenActions, record: Record) -> OpenActions:
    """The open actions that the record has, wherever it has any of them."""
    logged = tuple(np.intersect1d(open_actions.actions, record.action).tolist()) or open_actions.actions

    def logged_at(perception: Perception) -> tuple[int, ...]:
        return tuple(action for action in open_actions.at(perception) if action in logged) or logged

    return OpenActions(logged, logged_at)


@dataclass(frozen=True)
class ByRecord:
    basis: Basis
    rules: SourceRules
    environment: Environment | None
    discount: Discount
    seed: int

    @property
    def _has_bins(self) -> bool:
        spec = self.rules.population.environment
        return bool(spec and spec.bins)

    def _ordered(self, model: LearnedModel) -> list[bool]:
        return ordered_attributes(model, self.environment, self._has_bins)

    def lists(self) -> Lists:
        """The plan's lists where the record's values hold. Where they mislead, lists that imitate the log.

        A run's own exploring is not worth imitating, so for a run that has no log the lists then imitate its rules.
        """
        assert self.basis.record
        record = without_time_limit(self.basis.record)
        open_actions = _logged_only(self.basis.open_actions, record)
        if not hides_state(record, self._has_bins):
            return self._planned(record, open_actions)
        spec = self.rules.population.environment
        if spec and spec.log:
            return self._imitating_the_log(record, open_actions)
        return self._imitating_the_rules(self.basis.record)

    def _planned(self, record: Record, open_actions: OpenActions) -> Lists:
        spec = self.rules.population.environment
        plan_with = cache(partial(log_plan, record, open_actions))
        limit = time_limit(record) or (spec.max_steps if spec else None)
        model = self.discount.best_model(lambda gamma: plan_with(gamma).model, limit)
        ordered = self._ordered(model)

        # Where a perception is one name, a rule for each action says it all, and nothing carries over to a new one.
        varying = record.varying_attributes
        is_one_name = len(varying) == 1 and not ordered[varying[0]]
        luck = model.lead_by_luck(self.seed)
        sure_lead = max(0, plan_with(model.gamma).lead - _LUCK_MULTIPLE * luck)
        tolerance = 0 if is_one_name else min(luck, _LEAD_FOR_BREVITY * sure_lead / TOLERANCES_LOST)
        search = Search(model, ordered, self.seed, tolerance=tolerance)
        draws_where_new = is_one_name and record.share_of_new >= OFTEN_NEW
        return Lists(PLAN, search, self.environment, guards_of(model, search.conditions), draws_where_new)

    def _imitating_the_log(self, record: Record, open_actions: OpenActions) -> Lists:
        # A task of one step has no moves to show which attributes are ordered, so the plan's model does that.
        ordered = self._ordered(log_plan(record, open_actions, self.discount.gamma).model)
        task, tolerance = log_imitation(record, open_actions, self.discount.gamma, self._has_bins)
        return Lists(LOG, Search(task, ordered, self.seed, tolerance=tolerance), self.environment)

    def _imitating_the_rules(self, record: Record) -> Lists:
        model = from_record(None, record, self.basis.open_actions, self.discount.gamma)
        teacher = teachers.of_rules(self.rules, self.basis.visits(model), self.basis.view)
        decisions = dict(zip(record.perceptions, record.visits.tolist(), strict=True))
        task = teachers.imitation(model, teacher, decisions)
        return Lists(RULES, Search(task, self._ordered(model), self.seed), self.environment)
