"""Choosing a list where trials can be played. The plan's list stands if play bears it out, and else play chooses."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from alcs_db.inference.record import ENDED, Record
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.policies import teachers
from alcs_db.policies.candidates import CHANCE, RULES, Candidate, Lists
from alcs_db.policies.playing import Trial
from alcs_db.policies.referee import CLEAR_LAG, Referee
from alcs_db.policies.same_task import check_same_task
from alcs_db.policies.search import Search
from alcs_db.policies.source_rules import SourceRules
from alcs_db.policies.teachers import Teacher
from alcs_db.rules.decision_list import DecisionList, ListRule
from alcs_db.rules.transitions import Perception


class _Share:
    """The share of the budget of play that each stage may take. Most choices need only the first two."""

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
    WATCHING_THE_CHOSEN_LIST = 0.02


_MOST_TRIALS_WATCHED = 300
_LAG_PER_DOUBLING = 0.5  # A list may lag so far behind the leader, and as much again for each doubling of its rules.
_SUSPECT_LAG = 2  # A list that lags further behind the rules or chance is no longer taken on trust.
_MOST_RULES_OF_A_THIN_PLAN = 40
_TEACHERS_IMITATED = 2
_IMITATION_EFFORT = 0.25  # the share of the usual effort of a search
_NEARLY_WHOLE_LISTS = 3  # So many of a teacher's longest lists go straight to the last race.
_SHORTEST_LISTS = 4  # So many of its shortest have a race of their own.
_STEPS_OF_A_FORECAST = 100  # A rule's outcomes are scaled up so many times, to be compared with those of play.


class _Lags(NamedTuple):
    """How many standard errors a list is behind what the user had."""

    behind_rules: float
    behind_chance: float


class ByPlay:
    def __init__(
        self,
        plan: Lists,
        rules: SourceRules,
        record: Record | None,
        visits: Mapping[Perception, float],
        referee: Referee,
        ordered: Sequence[bool],
    ) -> None:
        """The `record` has the model's perceptions, while `visits` has the steps at each whole perception."""
        self._plan = plan
        self._model = plan.search.model
        self._rules = rules
        self._record = record
        self._visits = visits
        self._referee = referee
        self._arena = referee.arena
        self._ordered = ordered
        self._chance = teachers.of_chance(self._model, referee.view)

    def _contradicts_the_model(self, trials: Sequence[Trial]) -> bool:
        """Whether play met other outcomes than the model has, or outcomes that depend on the step before."""
        model, outcomes = self._model, self._model.outcomes
        played = self._referee.histories(trials)
        # The test for aliasing also compares two samples, if each step's sample stands where its origin would.
        both_samples = Counter[tuple[Any, Perception, int, Perception | None]]()
        for (_, perception, action, arrival), count in played.items():
            both_samples["play", perception, action, arrival] += count
        tried = {(perception, action) for _, perception, action, _ in played}
        columns = outcomes.pair.tolist(), outcomes.following.tolist(), outcomes.count.tolist()
        for pair, following, count in zip(*columns, strict=True):
            position, choice = divmod(pair, len(model.acts))
            perception, action = model.perceptions[position], model.acts[choice].actions[0]
            if (perception, action) in tried:
                arrival = None if following == ENDED else model.perceptions[following]
                steps = count if count >= 1 else count * _STEPS_OF_A_FORECAST
                both_samples["training", perception, action, arrival] += round(steps)
        return any(perceptions_hiding_state(both_samples)) or any(perceptions_hiding_state(played))

    @cached_property
    def model_misleads(self) -> bool:
        """Whether play shows that the model's values cannot choose among lists. `best` may find that out later."""
        if self._record is None:
            return True
        first_trial = self._arena.new_series()
        trials = []
        for behaviour in (self._plan.candidate(self._plan.search.covered), self._rules):
            trials += self._arena.follow(behaviour, first_trial, _Share.CHECKING_THE_MODEL, _MOST_TRIALS_WATCHED)
        check_same_task(self._record, self._referee, trials, self._rules.population)
        return self._contradicts_the_model(trials)

    def _ranked(self, rivals: Sequence[Teacher], share: float) -> list[tuple[Teacher, float]]:
        """The distinct teachers with their lags in a race, best first."""
        distinct: list[Teacher] = []
        for teacher in rivals:
            if all(teacher.acts != other.acts for other in distinct):
                distinct.append(teacher)
        lags = self._referee.race(distinct, share)
        return [(distinct[position], lags[position]) for position in np.argsort(lags, kind="stable")]

    def _first_teachers(self) -> list[Teacher]:
        """The plan, the rules as they are and as they settle in play, sums over attributes, and chance."""
        view = self._referee.view
        settled = teachers.settled_populations(self._rules.population, self._arena, _Share.SETTLING_THE_RULES)
        versions = [self._rules, *map(self._rules.with_rewards_of, settled)]
        first_teachers = [teachers.of_plan(self._model, view)]
        first_teachers += [teachers.of_rules(rules, self._visits, view) for rules in versions]
        if sums := teachers.of_sums(self._model, view):
            first_teachers.append(sums)
        return [*first_teachers, self._chance]

    def _lists_imitating(self, teacher: Teacher) -> Lists:
        trials = self._arena.follow(teacher, self._arena.new_series(), _Share.WATCHING_A_TEACHER)
        task = teachers.imitation(self._model, teacher, self._referee.decisions(trials))
        search = Search(task, self._ordered, self._arena.seed, _IMITATION_EFFORT)
        return Lists(teacher.name, search, self._plan.environment)

    @cached_property
    def _imitations(self) -> list[Lists]:
        """The lists of the teachers that play best, best first."""
        best_first = [teacher for teacher, _ in self._ranked(self._first_teachers(), _Share.FIRST_RACE_OF_TEACHERS)]
        improved = teachers.improved_in_play(self._model, self._rules, best_first, self._referee, _Share.IMPROVING)
        finalists = self._ranked([*best_first[:_TEACHERS_IMITATED], *improved], _Share.SECOND_RACE_OF_TEACHERS)
        return [self._lists_imitating(teacher) for teacher, lag in finalists[:_TEACHERS_IMITATED] if lag < CLEAR_LAG]

    def _winner(self, candidates: Sequence[Candidate], share: float) -> Candidate:
        """The shortest list that plays as well as the best. One that makes barred choices takes part only if all do."""
        eligible = [candidate for candidate in candidates if not candidate.breaches] or candidates
        by_rules = {repr(candidate.rules): candidate for candidate in reversed(eligible)}
        shortest_first = sorted(by_rules.values(), key=len)
        lags = self._referee.race(shortest_first, share)
        leader = shortest_first[int(np.argmin(lags))]
        for candidate, lag in zip(shortest_first, lags, strict=True):
            # The more rules the leader spends, the more clearly it must lead.
            doublings = math.log2(len(leader) / len(candidate))
            if candidate is leader or lag <= min(_SUSPECT_LAG, _LAG_PER_DOUBLING * (1 + doublings)):
                break
        return candidate

    def _chosen_by_play(self, most_rules: int | None) -> Candidate:
        finalists = [self._plan.best(most_rules, quickly=True)]
        shortest: list[Candidate] = []  # These can do better than their teacher, by leaving out its noise.
        for lists in self._imitations:
            longest = lists.best(most_rules)
            shorter = lists.unpruned_shorter_than(len(longest))
            much_shorter, nearly_whole = shorter[:-_NEARLY_WHOLE_LISTS], shorter[-_NEARLY_WHOLE_LISTS:]
            finalists += [longest, *map(lists.candidate, nearly_whole)]
            of_several_rules = much_shorter[1:]
            shortest += map(lists.candidate, of_several_rules[:_SHORTEST_LISTS])
        if shortest:
            finalists.append(self._winner(shortest, _Share.RACE_OF_THE_SHORTEST))
        return self._winner(finalists, _Share.RACE_OF_LISTS)

    def _what_the_user_had(self, most_rules: int | None) -> list[Candidate]:
        """The rules themselves as a list, and chance if one rule can say it, as far as they fit in `most_rules`."""
        rules_as_list = self._rules.as_list([*self._visits, *self._arena.perceptions_met])
        candidates = [Candidate(RULES, rules_as_list, is_the_source=True)]
        if not self._model.is_barred.any():
            candidates.append(Candidate(CHANCE, DecisionList([ListRule(1, {}, self._chance.otherwise)])))
        return [candidate for candidate in candidates if most_rules is None or len(candidate) <= most_rules]

    def _lags(self, chosen: Candidate) -> _Lags:
        return _Lags(
            behind_rules=self._referee.duel(chosen, self._rules, _Share.VERDICT),
            behind_chance=self._referee.duel(chosen, self._chance, _Share.VERDICT),
        )

    def _trusted_plan(self, most_rules: int | None) -> tuple[Candidate, _Lags] | None:
        """The plan's list and its lags, unless play or its length shows that the model misleads."""
        if self.model_misleads:
            return None
        if self._model.is_thin and len(self._plan.best(None, quickly=True)) > _MOST_RULES_OF_A_THIN_PLAN:
            return None  # It has learned by heart which actions happened to be tried.
        planned = self._plan.best(most_rules)
        lags = self._lags(planned)
        # A list that is held to a few rules is expected to fall behind the source, which says nothing of the model.
        is_held_short = most_rules is not None and len(self._plan.search.covered.drafts) > most_rules
        if lags.behind_chance > _SUSPECT_LAG or (lags.behind_rules > _SUSPECT_LAG and not is_held_short):
            return None
        return planned, lags

    def best(self, most_rules: int | None) -> Candidate:
        """The plan's list, or else the one that play chooses, or else what the user had.

        Each of those is tried only if the one before may be worse than the rules or than chance.
        """
        if trusted := self._trusted_plan(most_rules):
            chosen, lags = trusted
        else:
            self.model_misleads = True
            chosen = self._chosen_by_play(most_rules)
            lags = self._lags(chosen)
        if max(lags) > _SUSPECT_LAG:
            winner = self._winner([chosen, *self._what_the_user_had(most_rules)], _Share.RACE_WITH_WHAT_THE_USER_HAD)
            if winner is not chosen:
                self.model_misleads = True
                chosen = winner
                lags = self._lags(chosen)

        lacks = _what_it_lacks(chosen, lags, most_rules)
        if stuck := self._why_it_seems_stuck(chosen):
            cause = "The rules may not know the way." if most_rules is None else "It may need more rules."
            lacks = f"{stuck} {lacks or cause}"
        return replace(chosen, lacks=lacks)

    def _watch(self, chosen: Candidate) -> list[Trial]:
        first_trial = self._arena.new_series()
        return self._arena.follow(chosen, first_trial, _Share.WATCHING_THE_CHOSEN_LIST, _MOST_TRIALS_WATCHED)

    def _why_it_seems_stuck(self, chosen: Candidate) -> str | None:
        """A warning if all the list's trials run into their limit at one reward a step, which may still beat chance."""
        trials = self._watch(chosen)
        reward, *other_rewards = {reward for trial in trials for reward in trial.rewards}
        if other_rewards or reward > 0 or any(trial.terminated for trial in trials):
            return None
        recorded = self._model.outcomes.recorded()
        if recorded.reward.max(initial=0) > 0 or (reward == 0 and not recorded.reward.any()):
            return "It fails: in play it came to no end, and earned nothing."
        if reward == 0 or (recorded.following == ENDED).any():
            return None  # It avoids every cost, or the only ends that are known cost more.
        return f"No trial came to an end, and each of its steps paid {reward:g}. If the task has a goal, it fails."

    def shorter_than(self, best: Candidate, effort: float) -> list[Candidate]:
        """For each shorter length, the list that plays best among the plan's and the teachers'."""
        by_length: dict[int, list[Candidate]] = {}
        for lists in [self._plan, *self._imitations]:
            for candidate in lists.shorter_than(len(best), effort):
                by_length.setdefault(len(candidate), []).append(candidate)
        share = _Share.RACES_OF_EACH_LENGTH * effort / max(1, len(by_length))
        return [self._winner(rivals, share) for _, rivals in sorted(by_length.items())]

    def usage(self, chosen: Candidate) -> list[float]:
        """Each rule's share of the decisions in play."""
        decisions = Counter[int]()
        for trial in self._watch(chosen):
            perceptions = (self._arena.perception_of(trial.observations[step]) for step, _ in trial.decisions)
            decisions.update(chosen.rules.matching(perception)[0].rule_no for perception in perceptions)
        return [decisions[rule.rule_no] / decisions.total() for rule in chosen.rules.rules]


def _what_it_lacks(chosen: Candidate, lags: _Lags, most_rules: int | None) -> str | None:
    within = "" if most_rules is None else f" within --max-rules {most_rules}"
    if lags.behind_chance > CLEAR_LAG:
        return f"It plays worse than random actions, and no better list was found{within}."
    if lags.behind_rules > CLEAR_LAG:
        return f"It plays worse than the rules that it was made from, and no list that keeps up was found{within}."
    if chosen.teacher == CHANCE or lags.behind_chance > -_SUSPECT_LAG:
        return "It does not play clearly better than random actions. The rules may not have learned the task yet."
    if chosen.is_the_source:
        return "No short list played as well as the rules, so it is their own choices, in order of fitness."
    return None
