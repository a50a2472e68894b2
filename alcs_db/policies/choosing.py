"""Choosing a population's policy: what to plan over, and whether play or the record alone decides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.inference.estimate import support_of
from alcs_db.inference.record import Record, View
from alcs_db.inference.relevance import irrelevant_attributes, shows_chance
from alcs_db.policies import teachers
from alcs_db.policies.by_play import ByPlay
from alcs_db.policies.by_record import lists_without_play, steps_to_plan_over
from alcs_db.policies.candidates import PLAN, RULES, Candidate, Lists
from alcs_db.policies.caveats import caveats
from alcs_db.policies.horizon import suited_to_limit
from alcs_db.policies.learning import Openings, from_record, from_rules
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.playing import Arena
from alcs_db.policies.search import Search
from alcs_db.policies.source_rules import SourceRules, evenly
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.decision_list import POLICY, DecisionList
from alcs_db.rules.parameters import Count
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_GAMMA = (0.99, 0.999)  # the rules' own is used if it lies between
_PLAY_STEPS = 300_000
_EXPLORING = 0.15  # the share of play that stands in for a record, where rules have none
_PLAY_CELLS = 8_000_000  # steps times attributes, since wide observations are slow


class PolicyOptions(Checked):
    max_rules: Annotated[Count, Field(ge=1)] | None = None
    gamma: Annotated[float, Field(ge=0, le=0.9999)] | None = None
    play: Count | None = None
    seed: Count | None = None


def _view_of(record: Record, rules: SourceRules, can_play: bool) -> tuple[View, Openings]:
    """Which attributes to leave out, and the actions that are open at the perceptions that remain."""
    whole = View(), Openings(rules.actions, rules.open_at)
    if can_play and record.has_single_steps and not shows_chance(record):
        return whole  # Questions that never recur may still have exact answers, which a list can find and play confirm.
    view, opened = View(irrelevant_attributes(record, with_action=not can_play)), dict[Perception, tuple[int, ...]]()
    for perception in record.perceptions if view.ignored else ():
        # An action stays open only if it is so whatever the attributes that are left out may show.
        seen, actions = view(perception), rules.open_at(perception)
        opened[seen] = tuple(action for action in opened.get(seen, actions) if action in actions)
        if not opened[seen]:
            return whole
    return (view, Openings(rules.actions, opened.__getitem__)) if view.ignored else whole


class _Evidence(NamedTuple):
    """The steps that a policy is planned over."""

    origin: str  # as a policy's record names it: "steps" of training, of "play" since, or none but the "rules"
    whole: Record | None
    view: View
    openings: Openings


def _evidence(steps: pa.Table, rules: SourceRules, player: Arena | None, can_play: bool) -> _Evidence:
    """Rules without a record are planned over as they are, unless play shows that they tell noise apart."""
    if len(steps):
        trained = Record.of(steps)
        return _Evidence("steps", trained, *_view_of(trained, rules, can_play))
    if player:
        played = Record.of(player.explore([rules, lambda seen: [evenly(rules.open_at(seen))]], _EXPLORING))
        if (found := _Evidence("play", played, *_view_of(played, rules, can_play))).view.ignored:
            return found
    return _Evidence("rules", None, View(), Openings(rules.actions, rules.open_at))


class Chooser:
    def __init__(
        self,
        source: Population,
        steps: pa.Table,
        place: Environment | None,
        options: PolicyOptions,
        is_edited: bool = False,
    ) -> None:
        """`steps` are the run's TRANSITIONS, without those held out. `is_edited` is as `SourceRules` takes it."""
        if is_edited and not len(source):
            raise InputError("it has no rules, so no action is left for a policy to take.")
        self.source, self.options, self._place, self._seed = source, options, place, options.seed or 0
        self.gamma = float(np.clip(source.settings.gamma, *_GAMMA)) if options.gamma is None else options.gamma
        on_record = int(steps["action"].to_numpy().max(initial=0)) + 1
        self._actions = place.actions if place else max(source.action_span, on_record)
        self._rules, self._playable = SourceRules(source, self._actions, is_edited), bool(place and place.playable)
        budget = min(_PLAY_STEPS, _PLAY_CELLS // max(1, source.attributes)) if options.play is None else options.play
        player = Arena(place, self.gamma, self._seed, budget) if place and self._playable and budget else None

        rewarded = steps.filter(steps["reward"].is_valid())
        planned_over, self._uses_held_out, self._notice = steps_to_plan_over(
            rewarded, place.dynamics.held_out if place else None
        )
        self._evidence = evidence = _evidence(planned_over, self._rules, player, self._playable)
        self._record = evidence.whole and evidence.whole.seen_through(evidence.view)

        self._by_play: ByPlay | None = None
        if self._record and not self._playable:
            self._lists = self._lists_from(self._record)
        else:
            model = self._model(steps, player)
            self._lists = Lists(PLAN, Search(model, ordered := self._ordered(model), self._seed), place)
            if player:
                player.gamma = model.gamma
                player.look_through(evidence.view)
                self._by_play = ByPlay(self._lists, self._rules, self._record, self._met(model), player, ordered)
        self.gamma = self._lists.search.model.gamma or self.gamma

    def _model(self, steps: pa.Table, player: Arena | None) -> LearnedModel:
        (_, _, view, openings), source, record = self._evidence, self.source, self._record
        if not record:
            return from_rules(source, _starts(steps, player, self._playable), openings, self.gamma)
        # Rules cannot speak for a perception with attributes left out, or for an action that a mask may forbid.
        with_discount = partial(from_record, None if source.masked or view.ignored else source, record, openings)
        if self._place and self.options.gamma is None and not record.has_single_steps:
            return suited_to_limit(with_discount(self.gamma), self._place.max_steps, with_discount)
        return with_discount(self.gamma)

    def _ordered(self, model: LearnedModel) -> list[bool]:
        return ordered_attributes(model, self._place, bool(self.source.environment and self.source.environment.bins))

    def _met(self, model: LearnedModel) -> dict[Perception, float]:
        """The steps at each whole perception that is known."""
        whole, view = self._evidence.whole, self._evidence.view
        met = dict(zip(whole.perceptions, whole.visits.tolist(), strict=True)) if whole else {}
        return met if view.ignored else dict.fromkeys(model.perceptions, 1.0) | met

    def _lists_from(self, record: Record) -> Lists:
        """Where no trial can be played."""
        (_, _, view, openings), place, suits_limit = self._evidence, self._place, self.options.gamma is None
        if lists := lists_without_play(record, self.source, openings, place, self.gamma, suits_limit, self._seed):
            return lists
        # The record's values mislead and nothing can check them, so the rules' own choices stand.
        model = from_record(None, record, openings, self.gamma)
        teacher = teachers.own_choices(self._rules, self._met(model), view)
        visits = dict(zip(record.perceptions, record.visits.tolist(), strict=True))
        return Lists(RULES, Search(teachers.imitation(model, teacher, visits), self._ordered(model), self._seed), place)

    def best(self) -> Candidate:
        most_rules = self.options.max_rules
        chosen = self._by_play.best(most_rules) if self._by_play else self._lists.best(most_rules)
        lacks: list[str | None] = [chosen.lacks] if self._by_play else [*caveats(chosen, self._record, self.source)]
        lacks.append(self._notice)
        if chosen.found and (breaches := chosen.found.score.breaches.bit_count()):
            lacks.append(
                f"At {breaches:,} known perceptions it takes an action that the rules or the log do not have there. "
                "More rules are needed to avoid that."
            )
        return replace(chosen, lacks=" ".join(filter(None, lacks)) or None)

    def shorter_than(self, best: Candidate, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, found with this share of the usual `effort`."""
        if self._by_play and self._by_play.misled:
            shorter = self._by_play.shorter_than(best, effort)
        else:
            by_length = {len(found): found for found in reversed(self._lists.shorter_than(len(best), effort))}
            shorter = [by_length[length] for length in sorted(by_length)]
        lacks = f"It is cut down from a list of {len(best)} rules, and may do worse than what it came from, or chance."
        return [replace(found, lacks=lacks) for found in shorter]

    @property
    def _chosen_by(self) -> str:
        if self._by_play and self._by_play.misled:
            return "play"
        return "model" if self._lists.teacher == PLAN else "imitation"

    def _with_figures(self, chosen: Candidate) -> DecisionList:
        """Each rule's share of the decisions, its support in a log, and by a model that holds, the loss without it."""
        losses: list[float | None] = [None] * len(chosen)
        if self._by_play and self._by_play.misled:
            usage = self._by_play.usage(chosen)
        else:
            assert chosen.found
            usage = list(self._lists.search.scorer.usage(chosen.found.drafts))
            if self._chosen_by == "model":
                losses = list(self._lists.search.scorer.losses_without(chosen.found.drafts))
        supports: Sequence[int | None] = [None] * len(chosen)
        if self._evidence.whole and self.source.environment and self.source.environment.log:
            supports = support_of(chosen.rules, self._evidence.whole)
        figures = zip(chosen.rules.rules, usage, losses, supports, strict=True)
        return DecisionList(
            [replace(rule, usage=share, loss=loss, support=support) for rule, share, loss, support in figures]
        )

    def population(self, chosen: Candidate, source: str, **otherwise: float) -> Population:
        """With the record of how it was chosen from the population with that label, and what was done `otherwise`."""
        tables = self._with_figures(chosen).tables()
        record = {"source": source, **self.options.model_dump(), **otherwise, "discount": self.gamma}
        record |= {"model": self._evidence.origin, "teacher": chosen.teacher}
        record |= {"chosen_by": self._chosen_by, "play_trials": self._by_play.player.trials if self._by_play else 0}
        record |= {"ignored": sorted(self._evidence.view.ignored), "lacks": chosen.lacks}
        record |= {"used_held_out": True} if self._uses_held_out else {}
        return replace(self.source, **tables, learner=POLICY, parameters={POLICY: record}, action_count=self._actions)


def _starts(steps: pa.Table, player: Arena | None, playable: bool) -> Counter[Perception]:
    if starts := player.starts() if player else Counter(map(tuple, steps["perception"].to_pylist())):
        return starts
    remedy = "Leave out --play 0." if playable else "Give them their environment with `alcs set-env`."
    raise InputError(f"no steps are on record, so only play can show where the rules begin a trial. {remedy}")
