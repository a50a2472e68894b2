"""Choosing a list where trials can be played. The plan's list stands if play bears it out, and else play chooses."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from alcs_db.inference.record import Record
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.policies import teachers
from alcs_db.policies.candidates import CHANCE, RULES, Candidate, Lists
from alcs_db.policies.playing import CLEARLY, Arena, Behaviour, Trial, behind, race
from alcs_db.policies.same_task import check_same_task
from alcs_db.policies.search import Search
from alcs_db.policies.source_rules import SourceRules
from alcs_db.rules.decision_list import DecisionList, ListRule
from alcs_db.rules.transitions import Perception


class _Share:
    """Of the budget of play, for each stage. Most choices need only the first two."""

    CHECKING_THE_MODEL = 0.03  # for the plan, and again for the rules
    VERDICT = 0.05  # against the rules, and again against chance
    SETTLING_THE_RULES = 0.08
    FIRST_RACE_OF_TEACHERS = 0.08
    IMPROVING = 0.45
    SECOND_RACE_OF_TEACHERS = 0.12
    WATCHING_A_TEACHER = 0.015
    RACE_OF_THE_SHORTEST = 0.05
    RACE_OF_LISTS = 0.16
    RACE_WITH_WHAT_THE_USER_HAD = 0.08
    RACES_OF_EACH_LENGTH = 0.5
    USAGE = 0.02


_CHECKING_TRIALS = 300
_AS_WELL = 0.5  # standard errors
_SUSPECT = 2  # standard errors behind the rules or chance, at which a list is no longer taken on trust
_LEARNED_BY_HEART = 40  # rules
_TEACHERS_IMITATED = 2
_IMITATION_EFFORT = 0.25
_NEARLY_WHOLE = 3  # How many of a teacher's longest lists go straight to the last race.
_SHORTEST = slice(1, 5)  # Its shortest have a race of their own, in which a single rule has no part.
_STEPS_OF_A_FORECAST = 100  # that a rule's outcomes count for, against those of play


class ByPlay:
    def __init__(
        self,
        plan: Lists,
        rules: SourceRules,
        record: Record | None,
        met: Mapping[Perception, float],
        player: Arena,
        ordered: Sequence[bool],
    ) -> None:
        """The `record` is seen as the model is, while `met` has the steps at each whole perception."""
        self._plan, self._rules, self._record, self._met = plan, rules, record, met
        self._model, self.player, self._ordered = plan.search.model, player, ordered
        self._chance = teachers.by_chance(self._model, player.view)

    def _belies_the_model(self, trials: Sequence[Trial]) -> bool:
        """Whether play met other outcomes than the model has, or ones that depend on the way there."""
        model, played = self._model, self.player.histories(trials)
        seen: list[Perception | None] = [*model.perceptions, None]
        rows, pooled = model.outcomes, Counter[tuple[Any, Perception, int, Perception | None]]()
        for (_, perception, action, arrival), count in played.items():
            pooled["play", perception, action, arrival] += count
        tried = {key[1:3] for key in played}
        for pair, following, count in zip(
            *(one.tolist() for one in (rows.pair, rows.following, rows.count)), strict=True
        ):
            at, choice = divmod(pair, model.shape[1])
            if (here := (model.perceptions[at], model.acts[choice].actions[0])) in tried:
                pooled["training", *here, seen[following]] += round(count * (1 if count >= 1 else _STEPS_OF_A_FORECAST))
        return any(perceptions_hiding_state(pooled)) or any(perceptions_hiding_state(played))

    @cached_property
    def misled(self) -> bool:
        """Whether play shows that the model's values cannot choose among lists."""
        if self._record is None:
            return True
        first, ways = self.player.fresh(), (self._plan.listed(self._plan.search.covered), self._rules)
        trials = [
            one for way in ways for one in self.player.follow(way, first, _Share.CHECKING_THE_MODEL, _CHECKING_TRIALS)
        ]
        check_same_task(self._record, self.player, trials, self._rules.population)
        return self._belies_the_model(trials)

    def _best_first(self, ways: Sequence[teachers.Teacher], share: float) -> tuple[list[teachers.Teacher], list[float]]:
        distinct = [way for at, way in enumerate(ways) if all(way.acts != other.acts for other in ways[:at])]
        lags = race(self.player, distinct, share)
        order = np.argsort(lags, kind="stable")
        return [distinct[at] for at in order], [lags[at] for at in order]

    @cached_property
    def _imitations(self) -> list[Lists]:
        """For the teachers that play best, best first."""
        player, model, rules = self.player, self._model, self._rules
        settled = teachers.settled(rules.population, player, _Share.SETTLING_THE_RULES)
        own = [rules, *(rules.with_rewards_of(population) for population in settled)]
        found = [
            teachers.planned(model, player.view),
            *(teachers.own_choices(one, self._met, player.view) for one in own),
        ]
        found, _ = self._best_first(
            [*found, *teachers.generalised(model, player.view), self._chance], _Share.FIRST_RACE_OF_TEACHERS
        )
        better = teachers.improved(model, rules, found, player, _Share.IMPROVING)
        found, lags = self._best_first([*found[:_TEACHERS_IMITATED], *better], _Share.SECOND_RACE_OF_TEACHERS)
        imitations = []
        for teacher, lag in list(zip(found, lags, strict=True))[:_TEACHERS_IMITATED]:
            if lag < CLEARLY:
                decisions = player.decisions(player.follow(teacher, player.fresh(), _Share.WATCHING_A_TEACHER))
                search = Search(
                    teachers.imitation(model, teacher, decisions), self._ordered, player.seed, _IMITATION_EFFORT
                )
                imitations.append(Lists(teacher.name, search, self._plan.environment))
        return imitations

    def _raced(self, candidates: Sequence[Candidate], share: float) -> Candidate:
        """The shortest that plays as well as the best. One that breaks a bar takes part only if all do."""
        candidates = [one for one in candidates if not (one.found and one.found.score.breaches)] or candidates
        distinct = sorted({repr(one.rules): one for one in reversed(candidates)}.values(), key=len)
        lags = race(self.player, distinct, share)
        leader = distinct[int(np.argmin(lags))]
        # The more rules the leader spends, the more clearly it must lead.
        allowed = (min(_SUSPECT, _AS_WELL * (1 + math.log2(len(leader) / len(one)))) for one in distinct)
        return next(one for one, lag, most in zip(distinct, lags, allowed, strict=True) if lag <= most or one is leader)

    def _chosen_by_play(self, most_rules: int | None) -> Candidate:
        candidates = [self._plan.best(most_rules, quickly=True)]
        shortest: list[Candidate] = []  # which can do better than their teacher, by leaving out its noise
        for lists in self._imitations:
            longest = lists.best(most_rules)
            shorter = lists.drafts_shorter_than(len(longest))
            candidates += [longest, *map(lists.listed, shorter[-_NEARLY_WHOLE:])]
            shortest += map(lists.listed, shorter[:-_NEARLY_WHOLE][_SHORTEST])
        if shortest:
            candidates.append(self._raced(shortest, _Share.RACE_OF_THE_SHORTEST))
        return self._raced(candidates, _Share.RACE_OF_LISTS)

    def _what_the_user_had(self) -> list[Candidate]:
        """The rules themselves as a list, and chance if one rule can say it."""
        had = [Candidate(RULES, self._rules.as_list([*self._met, *self.player.met]), is_the_source=True)]
        if not self._model.is_barred.any():
            had.append(Candidate(CHANCE, DecisionList([ListRule(1, {}, self._chance.otherwise)])))
        return had

    def _lags(self, chosen: Candidate) -> dict[str, float]:
        baselines: dict[str, Behaviour] = {RULES: self._rules, CHANCE: self._chance}
        return {name: behind(self.player, chosen, way, _Share.VERDICT) for name, way in baselines.items()}

    def best(self, most_rules: int | None) -> Candidate:
        """Each stage is reached only if the list of the last may be worse than the rules or than chance."""
        if not self.misled and self._model.is_thin:
            # A long plan over a thin record has learned by heart which actions happened to be tried.
            self.misled = len(self._plan.best(None, quickly=True)) > _LEARNED_BY_HEART
        if not self.misled:
            lags = self._lags(chosen := self._plan.best(most_rules))
            # A list that is held to a few rules is expected to fall behind them, which says nothing of the model.
            is_held = most_rules is not None and len(self._plan.search.covered.drafts) > most_rules
            self.misled = lags[CHANCE] > _SUSPECT or (lags[RULES] > _SUSPECT and not is_held)
        if self.misled:
            lags = self._lags(chosen := self._chosen_by_play(most_rules))
        if max(lags.values()) > _SUSPECT:
            fitting = [one for one in self._what_the_user_had() if most_rules is None or len(one) <= most_rules]
            if (winner := self._raced([chosen, *fitting], _Share.RACE_WITH_WHAT_THE_USER_HAD)) is not chosen:
                lags, self.misled = self._lags(chosen := winner), True
        lacks = _what_it_lacks(chosen, lags, most_rules)
        if stuck := self._why_it_seems_stuck(chosen):
            cause = "The rules may not know the way." if most_rules is None else "It may need more rules."
            lacks = f"{stuck} {lacks or cause}"
        return replace(chosen, lacks=lacks)

    def _why_it_seems_stuck(self, chosen: Candidate) -> str | None:
        """Its trials may all run into their limit at one reward a step, and still beat random actions."""
        trials = self.player.follow(chosen, self.player.fresh(), _Share.USAGE, _CHECKING_TRIALS)
        reward, *others = {reward for trial in trials for reward in trial.rewards}
        if others or reward > 0 or any(trial.terminated for trial in trials):
            return None
        outcomes = self._model.outcomes
        known = outcomes.only(outcomes.count >= 1)
        if known.reward.max(initial=0) > 0 or (reward == 0 and not known.reward.any()):
            return "It fails: in play it came to no end, and earned nothing."
        if reward == 0 or known.following.min(initial=0) < 0:
            return None  # It avoids every cost, or the only ends that are known cost more.
        return f"No trial came to an end, and each of its steps paid {reward:g}. If the task has a goal, it fails."

    def shorter_than(self, best: Candidate, effort: float) -> list[Candidate]:
        by_length: dict[int, list[Candidate]] = {}
        for lists in [self._plan, *(self._imitations if self.misled else ())]:
            for candidate in lists.shorter_than(len(best), effort):
                by_length.setdefault(len(candidate), []).append(candidate)
        share = _Share.RACES_OF_EACH_LENGTH * effort / max(1, len(by_length))
        return [self._raced(rivals, share) for _, rivals in sorted(by_length.items())]

    def usage(self, chosen: Candidate) -> list[float]:
        """Each rule's share of the decisions in play."""
        player, decisions = self.player, Counter[int]()
        for trial in player.follow(chosen, player.fresh(), _Share.USAGE, _CHECKING_TRIALS):
            perceptions = (player.perception_of(trial.observations[step]) for step, _ in trial.decisions)
            decisions.update(chosen.rules.matching(perception)[0].rule_no for perception in perceptions)
        return [decisions[rule.rule_no] / decisions.total() for rule in chosen.rules.rules]


def _what_it_lacks(chosen: Candidate, lags: Mapping[str, float], most_rules: int | None) -> str | None:
    within = "" if most_rules is None else f" within --max-rules {most_rules}"
    if lags[CHANCE] > CLEARLY:
        return f"It plays worse than random actions, and no better list was found{within}."
    if lags[RULES] > CLEARLY:
        return f"It plays worse than the rules that it was made from, and no list that keeps up was found{within}."
    if chosen.teacher == CHANCE or lags[CHANCE] > -_SUSPECT:
        return "It does not play clearly better than random actions. The rules may not have learned the task yet."
    if chosen.is_the_source:
        return "No short list played as well as the rules, so it is their own choices, in order of fitness."
    return None
