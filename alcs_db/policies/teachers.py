"""Teachers, which are tables of what to do at each perception, for a list to imitate.

Where values over perceptions mislead, a list cannot be planned. It then imitates whichever teacher plays best: the
plan, the rules, chance, or a mixture of those that has been improved in play.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from alcs_db.environments.environment import Observation
from alcs_db.evaluation.players import PAPERS_EPSILONS, agent_for, first_allowed
from alcs_db.inference.record import Floats, View
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.learners.playing import Limit
from alcs_db.policies.additive import additive_advantages
from alcs_db.policies.candidates import CHANCE, PLAN, PLAY, RULES, SUMS
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.playing import Arena, Trial
from alcs_db.policies.referee import Referee
from alcs_db.policies.source_rules import SourceRules, evenly, in_shares
from alcs_db.rules.decision_list import Act
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_SETTLING_TRIALS = 300  # in each round of the CRACS paper's evaluation

# The weights with which acts enter the mixture that play improves. The best teacher's act has a weight of 1.
_TEACHER_FALLOFF = 1.5  # A teacher's weight is 1 over its rank to this power.
_PLAN_WEIGHT = 0.1  # for the plan's best action, and for the others over the square of their rank
_UNTRIED_DIVISOR = 20  # An action that was never tried weighs so many times less.
_SEQUENCE_WEIGHT = 0.05
_MOST_SEQUENCES = 4  # of the rules', at each perception

_IMPROVING_ROUNDS = 12
_STEP_SIZE = 4.0  # of a round, in log odds for each standard deviation of the return
_NEUTRAL_TRIES = 20  # An act's gain is averaged with so many tries that gained nothing, so that a few move it little.
_CURIOSITY = 0.08  # the share of decisions that try any act
_LEAST_SPREAD = 1e-12  # of returns, so that equal ones can be divided by it

_NEAR_BEST_RATIO = 3  # An act counts as one of the best unless the likeliest has so many times its chance.
_LEAST_CHANCE_IN_A_DRAW = 0.1
_PARTS_OF_A_DRAW = 10

# The costs of an act that the teacher does not take.
_DEPARTURE_COST = 1
_WORST_REGRET_COST = 3  # This is added for the act that the plan likes least, and less for the others.
_COMPOUND_COST = 1  # This is added for a sequence or a draw.


@dataclass(frozen=True)
class Teacher:
    name: str
    acts: Mapping[Perception, Sequence[Act]]  # by the model's perceptions; each act is as good as the first
    otherwise: Act
    view: View

    def __call__(self, perception: Perception) -> Sequence[Act]:
        return self.acts.get(self.view(perception)) or [self.otherwise]


def _any_action(model: LearnedModel) -> Act:
    return evenly([act.actions[0] for act in model.acts])


def of_plan(model: LearnedModel, view: View) -> Teacher:
    """The teacher that takes the model's best choices."""
    best = [[model.acts[choice] for choice in np.flatnonzero(regrets == 0).tolist()] for regrets in model.regrets]
    return Teacher(PLAN, dict(zip(model.perceptions, best, strict=True)), _any_action(model), view)


def of_sums(model: LearnedModel, view: View) -> Teacher | None:
    """The teacher that takes the action with the best sum over attributes. There is one only for a thin model."""
    advantages = additive_advantages(model) if model.is_thin else None
    if advantages is None:
        return None
    best = np.where(model.is_barred, -np.inf, advantages).argmax(axis=1).tolist()
    acts = {perception: [model.acts[choice]] for perception, choice in zip(model.perceptions, best, strict=True)}
    return Teacher(SUMS, acts, _any_action(model), view)


def of_chance(model: LearnedModel, view: View) -> Teacher:
    """The teacher that draws any of the actions that are open."""
    actions = np.array([act.actions[0] for act in model.acts])
    draws = [[evenly(actions[~is_barred].tolist())] for is_barred in model.is_barred]
    return Teacher(CHANCE, dict(zip(model.perceptions, draws, strict=True)), _any_action(model), view)


def of_rules(rules: SourceRules, visits: Mapping[Perception, float], view: View) -> Teacher:
    """The teacher that does what the rules do most, by their `visits`, at perceptions that look alike in the view."""
    votes = defaultdict[Perception, dict[Act, float]](lambda: defaultdict(float))
    for perception, steps in visits.items():
        *acts_of_rules, _random_act = rules(perception)
        if acts_of_rules:
            votes[view(perception)][acts_of_rules[0]] += steps
    winners = {perception: [max(by_act, key=by_act.__getitem__)] for perception, by_act in votes.items()}
    return Teacher(RULES, winners, evenly(rules.actions), view)


def settled_populations(source: Population, arena: Arena, share: float) -> Iterator[Population]:
    """The rules after each greedy round of the CRACS paper's evaluation, in which their rewards go on being learned."""
    if not source.kind.has_effects:
        return
    agent = agent_for(source, arena.environment, arena.seed)
    agent.trials = arena.new_series()
    for epsilon in PAPERS_EPSILONS:
        limit = Limit(share * arena.budget / len(PAPERS_EPSILONS))
        arena.trials_played += agent.exploit(_SETTLING_TRIALS, epsilon, limit=limit).trials
        if epsilon == 0:
            yield agent.population()


class _Mixture:
    """The acts that play tries at one perception, and the chances that they have earned."""

    def __init__(self, weights: Mapping[Act, float]) -> None:
        self._acts = list(weights)
        self._position_of = {act: position for position, act in enumerate(weights)}
        self._chances = np.array(list(weights.values())) / sum(weights.values())
        self._curiosity = _CURIOSITY * np.sqrt(self._chances) / np.sqrt(self._chances).sum()
        self._begin_round()

    def _begin_round(self) -> None:
        self._tries: list[tuple[int, float]] = []  # each an act's position, and the return that followed
        self._bounds = np.cumsum((1 - _CURIOSITY) * self._chances + self._curiosity)[:-1].tolist()

    def act_for(self, draw: float) -> Act:
        """The act that a random number from 0 to 1 picks."""
        return self._acts[bisect_right(self._bounds, draw)]

    def note(self, act: Act, its_return: float) -> None:
        """Remember what an act returned, unless a mask put it in the stead of one of these."""
        if act in self._position_of:
            self._tries.append((self._position_of[act], its_return))

    def learn(self) -> None:
        """End a round with a step of the natural policy gradient (Kakade, 2001)."""
        if len(self._tries) > 1:
            positions, returns = np.array(self._tries).T
            gains = (returns - returns.mean()) / (returns.std() + _LEAST_SPREAD)
            total_gains = np.bincount(positions.astype(int), gains, len(self._acts))
            counts = np.bincount(positions.astype(int), minlength=len(self._acts))
            self._chances = self._chances * np.exp(_STEP_SIZE * total_gains / (counts + _NEUTRAL_TRIES))
            self._chances /= self._chances.sum()
        self._begin_round()

    def best_acts(self, may_draw: bool) -> list[Act]:
        """The likeliest acts in order. Where it `may_draw` and several single actions are likely, one draw of those."""
        near_best = self._chances.max() / _NEAR_BEST_RATIO
        likeliest_first = np.argsort(-self._chances, kind="stable")
        ranked = [self._acts[position] for position in likeliest_first if self._chances[position] > near_best]
        likely_actions = {
            act.actions[0]: chance
            for act, chance in zip(self._acts, self._chances, strict=True)
            if len(act.actions) == 1 and chance > _LEAST_CHANCE_IN_A_DRAW
        }
        if may_draw and len(likely_actions) > 1 and len(ranked[0].actions) == 1:
            return [in_shares(likely_actions, _PARTS_OF_A_DRAW)]
        return ranked


def _first_mixture(model: LearnedModel, position: int, teachers: Sequence[Teacher], rules: SourceRules) -> _Mixture:
    """The mixture with which play begins at the model's perception of that `position`.

    Most goes to the best teacher, and least to the actions that the plan thinks poor or has never tried.
    """
    perception = model.perceptions[position]
    weights = defaultdict[Act, float](float)
    ranks = 1 + model.regrets[position].argsort(kind="stable").argsort()
    for choice, act in enumerate(model.acts):
        if not model.is_barred[position, choice]:
            divisor = 1 if model.counts[position, choice] else _UNTRIED_DIVISOR
            weights[act] = _PLAN_WEIGHT / ranks[choice] ** 2 / divisor
    for sequence in rules.sequences(perception)[:_MOST_SEQUENCES]:
        weights[sequence] += _SEQUENCE_WEIGHT
    for rank, teacher in enumerate(teachers, 1):
        if acts := teacher.acts.get(perception):
            act = acts[0]
            parts = {Act((action,)): share for action, share in act.chances.items()} if act.shares else {act: 1}
            for part, share in parts.items():
                weights[part] += share / rank**_TEACHER_FALLOFF
    return _Mixture(weights)


def improved_in_play(
    model: LearnedModel, rules: SourceRules, teachers: Sequence[Teacher], referee: Referee, share: float
) -> Iterator[Teacher]:
    """Teachers that begin as a mixture of these, which come best first, and lean to whatever returns more in play.

    The first never draws an action at random, the second may do so in aliased states, and the third anywhere.
    """
    arena, perceive = referee.arena, referee.perceive
    mixtures = {
        perception: _first_mixture(model, position, teachers, rules)
        for position, perception in enumerate(model.perceptions)
    }
    draw = Random(arena.seed).random
    any_action = _any_action(model)

    def decide(observation: Observation, allowed: list[int] | None) -> Act:
        mixture = mixtures.get(perceive(observation))
        act = mixture.act_for(draw()) if mixture else any_action
        return act if allowed is None else first_allowed([act, any_action], allowed)

    all_trials: list[Trial] = []
    for _ in range(_IMPROVING_ROUNDS):
        for trial in arena.play(decide, arena.new_series(), share / _IMPROVING_ROUNDS):
            all_trials.append(trial)
            returns = trial.returns(referee.gamma)
            for step, act in trial.decisions:
                if mixture := mixtures.get(perceive(trial.observations[step])):
                    mixture.note(act, returns[step])
        for mixture in mixtures.values():
            mixture.learn()

    later_trials = all_trials[len(all_trials) // 2 :]
    aliased: Container[Perception] = set(perceptions_hiding_state(referee.histories(later_trials)))
    for drawing in ((), aliased, mixtures):
        acts = {perception: mixture.best_acts(perception in drawing) for perception, mixture in mixtures.items()}
        yield Teacher(PLAY, acts, any_action, referee.view)


def imitation(model: LearnedModel, teacher: Teacher, decisions: Mapping[Perception, float]) -> LearnedModel:
    """A task of one step, which is to choose as the teacher does, and failing that as the plan would.

    A perception weighs as much as the teacher has `decisions` there.
    """
    weights = np.array([decisions.get(perception, 0) for perception in model.perceptions], float)
    if not weights.any():
        weights = np.ones(len(weights))
    kept = np.flatnonzero((weights > 0) | model.is_barred.any(axis=1))
    perceptions = [model.perceptions[position] for position in kept.tolist()]
    taught_acts = [act for perception in perceptions for act in teacher(perception)]
    acts = list(dict.fromkeys([*model.acts, *taught_acts]))

    # [the model's choice, act]: the chance that the act begins with that action
    first_actions = np.array([[act.chances.get(choice.actions[0], 0) for act in acts] for choice in model.acts])
    regrets: Floats = np.where(model.is_barred, 0, model.regrets)[kept] @ first_actions
    costs = _DEPARTURE_COST + _WORST_REGRET_COST * regrets / (regrets.max(axis=1, keepdims=True) + model.tie)
    costs += [_COMPOUND_COST if len(act.actions) > 1 else 0 for act in acts]
    for costs_here, perception in zip(costs, perceptions, strict=True):
        costs_here[[acts.index(act) for act in teacher(perception)]] = 0
    is_barred = model.is_barred[kept] @ first_actions > 0
    return LearnedModel.of_one_step(perceptions, acts, weights[kept], costs, is_barred)
