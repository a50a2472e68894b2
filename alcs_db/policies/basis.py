"""What a policy is planned over: which steps, which of their attributes, and which actions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from alcs_db.inference.estimate import FEWEST_EPISODES
from alcs_db.inference.record import Record, View
from alcs_db.inference.relevance import irrelevant_attributes, shows_chance
from alcs_db.policies.learning import OpenActions
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.playing import Arena
from alcs_db.policies.source_rules import SourceRules, evenly
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS, Perception

_EXPLORING_SHARE = 0.15  # This share of the budget of play stands in for a record, where rules have none.
_REWARD_SPREAD = 2  # A transition's rewards are taken to lie within so many standard deviations of their mean.


class StepsToPlanOver(NamedTuple):
    steps: pa.Table
    uses_held_out: bool = False
    notice: str | None = None  # a sentence for the user


def _reward_bounds(steps: pa.Table) -> tuple[float, float]:
    means = steps["reward"].fill_null(0).to_numpy()
    spreads = _REWARD_SPREAD * np.sqrt(steps["reward_variance"].fill_null(0).to_numpy())
    return float((means - spreads).min()), float((means + spreads).max())


def steps_to_plan_over(steps: pa.Table, held_out: pa.Table | None) -> StepsToPlanOver:
    """The run's steps that have rewards.

    A log's held-out steps join them if they are too few to give an estimate, or show a loss too large to overlook.
    """
    learned = steps.filter(steps["reward"].is_valid())
    if not (held_out and len(learned)):
        return StepsToPlanOver(learned)
    held_out = conforming(held_out, TRANSITIONS)
    together = pa.concat_tables([learned, held_out])
    lowest, highest = _reward_bounds(learned)
    lowest_held_out, _ = _reward_bounds(held_out)
    if lowest_held_out < lowest - (highest - lowest):
        notice = "The held-out episodes show a loss that the others do not, so it was planned over them too."
        return StepsToPlanOver(together, uses_held_out=True, notice=notice)
    if 0 < len(Record.of(held_out).first_steps) < FEWEST_EPISODES:
        return StepsToPlanOver(together, uses_held_out=True)
    return StepsToPlanOver(learned)


@dataclass(frozen=True)
class Basis:
    origin: str  # as a policy's record names it: "steps" of training, of "play" since, or none but the "rules"
    whole_record: Record | None  # with all the attributes
    view: View
    open_actions: OpenActions  # at the perceptions of the view

    @cached_property
    def record(self) -> Record | None:
        """The record without the attributes that do not matter."""
        return self.whole_record.seen_through(self.view) if self.whole_record else None

    def visits(self, model: LearnedModel) -> dict[Perception, float]:
        """The steps at each whole perception that is known. One that only the model foresees counts as one step."""
        visits = {} if self.view.ignored else dict.fromkeys(model.perceptions, 1.0)
        if self.whole_record:
            visits.update(zip(self.whole_record.perceptions, self.whole_record.visits.tolist(), strict=True))
        return visits


def _with_all_attributes(origin: str, record: Record | None, rules: SourceRules) -> Basis:
    return Basis(origin, record, View(), OpenActions(rules.actions, rules.open_at))


def _with_relevant_attributes(origin: str, record: Record, rules: SourceRules, can_play: bool) -> Basis:
    whole = _with_all_attributes(origin, record, rules)
    if can_play and record.has_single_steps and not shows_chance(record):
        return whole  # Questions that never recur may still have exact answers, which a list can find and play confirm.
    view = View(irrelevant_attributes(record, with_action=not can_play))
    if not view.ignored:
        return whole
    # An action stays open only if it is so whatever the attributes that are left out may show.
    open_at: dict[Perception, tuple[int, ...]] = {}
    for perception in record.perceptions:
        merged = view(perception)
        actions = rules.open_at(perception)
        open_at[merged] = tuple(action for action in open_at.get(merged, actions) if action in actions)
        if not open_at[merged]:
            return whole
    return Basis(origin, record, view, OpenActions(rules.actions, open_at.__getitem__))


def basis_of(steps: pa.Table, rules: SourceRules, arena: Arena | None, can_play: bool) -> Basis:
    """The basis of a policy. Rules without steps serve as they are, unless play shows that they tell noise apart."""
    if len(steps):
        return _with_relevant_attributes("steps", Record.of(steps), rules, can_play)
    if arena:
        explored = arena.explore([rules, lambda perception: [evenly(rules.open_at(perception))]], _EXPLORING_SHARE)
        basis = _with_relevant_attributes("play", Record.of(explored), rules, can_play)
        if basis.view.ignored:
            return basis
    return _with_all_attributes("rules", None, rules)
