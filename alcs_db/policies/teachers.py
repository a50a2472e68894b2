"""What to do at each perception where values over perceptions mislead: as the rules do, or better, as play shows."""

from bisect import bisect_right
from collections import Counter, defaultdict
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
from alcs_db.policies.source_rules import SourceRules, evenly, in_shares
from alcs_db.rules.decision_list import Act
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_SETTLING_TRIALS = 300
_SEQUENCES = 4  # of the rules' at each perception, that play may try
_ROUNDS = 12
_STRIDE = 4.0  # of a round, in log odds for each standard deviation of the return
_CURIOSITY = 0.08  # the share of decisions that try any option


@dataclass(frozen=True)
class Teacher:
    name: str
    acts: Mapping[Perception, Sequence[Act]]  # by the model's perceptions; each act is as good as the first
    otherwise: Act
    view: View

    def __call__(self, perception: Perception) -> Sequence[Act]:
        return self.acts.get(self.view(perception)) or [self.otherwise]


def _anything(model: LearnedModel) -> Act:
    return evenly([act.actions[0] for act in model.acts])


def planned(model: LearnedModel, view: View) -> Teacher:
    best = [[model.acts[choice] for choice in np.flatnonzero(row == 0).tolist()] for row in model.regrets]
    return Teacher(PLAN, dict(zip(model.perceptions, best, strict=True)), _anything(model), view)


def generalised(model: LearnedModel, view: View) -> Iterator[Teacher]:
    """Where the record is thin, one that takes the action with the best sum over attributes."""
    if model.is_thin and (advantages := additive_advantages(model)) is not None:
        best = np.where(model.is_barred, -np.inf, advantages).argmax(axis=1).tolist()
        acts = {perception: [model.acts[choice]] for perception, choice in zip(model.perceptions, best, strict=True)}
        yield Teacher(SUMS, acts, _anything(model), view)


def by_chance(model: LearnedModel, view: View) -> Teacher:
    """Any of the actions that are open."""
    actions = np.array([act.actions[0] for act in model.acts])
    acts = ([evenly(actions[~barred].tolist())] for barred in model.is_barred)
    return Teacher(CHANCE, dict(zip(model.perceptions, acts, strict=True)), _anything(model), view)


def own_choices(rules: SourceRules, met: Mapping[Perception, float], view: View) -> Teacher:
    """What the rules do most at the perceptions that look the same through the view, by how often each was `met`."""
    votes = defaultdict[Perception, dict[Act, float]](lambda: defaultdict(float))
    for perception, steps in met.items():
        if (acts := rules(perception))[1:]:  # the last is what chance does where no rule can be chosen
            votes[view(perception)][acts[0]] += steps
    chosen = {seen: [max(own, key=own.__getitem__)] for seen, own in votes.items()}
    return Teacher(RULES, chosen, evenly(rules.actions), view)


def settled(source: Population, player: Arena, share: float) -> Iterator[Population]:
    """The rules as the CRACS paper plays them, which goes on learning their rewards."""
    if not source.kind.has_effects:
        return
    agent = agent_for(source, player.environment, player.seed)
    agent.trials = player.fresh()
    for epsilon in PAPERS_EPSILONS:
        limit = Limit(share * player.budget / len(PAPERS_EPSILONS))
        player.trials += agent.exploit(_SETTLING_TRIALS, epsilon, limit=limit).trials
        if not epsilon:
            yield agent.population()


class _Options:
    """The acts that play tries at one perception, and the odds that they have earned."""

    def __init__(self, weights: Mapping[Act, float]) -> None:
        self.acts, self.number = list(weights), {act: at for at, act in enumerate(weights)}
        self.odds = np.array(list(weights.values())) / sum(weights.values())
        self._curiosity = _CURIOSITY * np.sqrt(self.odds) / np.sqrt(self.odds).sum()
        self.returns: list[tuple[int, float]] = []
        self.learn()

    def learn(self) -> None:
        """A step of the natural policy gradient (Kakade, 2001)."""
        if len(self.returns) > 1:
            tried, returns = np.array(self.returns).T
            gains = (returns - returns.mean()) / (returns.std() + 1e-12)
            sums, counts = (np.bincount(tried.astype(int), one, len(self.acts)) for one in (gains, None))
            self.odds = self.odds * np.exp(_STRIDE * sums / (counts + 20))
            self.odds /= self.odds.sum()
        self.returns, self.until = [], np.cumsum((1 - _CURIOSITY) * self.odds + self._curiosity)[:-1].tolist()

    def rounded(self, mixing: bool) -> list[Act]:
        ranked = [self.acts[at] for at in np.argsort(-self.odds, kind="stable") if self.odds[at] > self.odds.max() / 3]
        chances = {
            act.actions[0]: odds
            for act, odds in zip(self.acts, self.odds, strict=True)
            if not act.actions[1:] and odds > 0.1
        }
        return [in_shares(chances, 10)] if mixing and len(chances) > 1 and not ranked[0].actions[1:] else ranked


def _first_weights(model: LearnedModel, teachers: Sequence[Teacher], rules: SourceRules) -> Iterator[dict[Act, float]]:
    """Most goes to the best teacher, and least to the actions that the plan thinks poor or has never tried."""
    for perception, regrets, counts, barred in zip(
        model.perceptions, model.regrets, model.counts, model.is_barred, strict=True
    ):
        ranks = regrets.argsort(kind="stable").argsort()
        weights = Counter(
            {
                act: 0.1 / (1 + rank) ** 2 / (1 if count else 20)
                for act, rank, count, is_barred in zip(model.acts, ranks, counts, barred, strict=True)
                if not is_barred
            }
        )
        weights.update(dict.fromkeys(rules.sequences(perception)[:_SEQUENCES], 0.05))
        for place, teacher in enumerate(teachers, 1):
            for act in teacher.acts.get(perception, ())[:1]:
                parts = {Act((one,)): share for one, share in act.chances.items()} if act.shares else {act: 1}
                weights.update({part: share / place**1.5 for part, share in parts.items()})
        yield dict(weights)


def improved(
    model: LearnedModel, rules: SourceRules, teachers: Sequence[Teacher], player: Arena, share: float
) -> Iterator[Teacher]:
    """Begin with a mixture of the teachers, best first, and lean towards whatever returns more in play."""
    options = dict(zip(model.perceptions, map(_Options, _first_weights(model, teachers, rules)), strict=True))
    draw, anything, seen = Random(player.seed).random, _anything(model), player.seen

    def decide(observation: Observation, allowed: list[int] | None) -> Act:
        own = options.get(seen(observation))
        act = own.acts[bisect_right(own.until, draw())] if own else anything
        return act if allowed is None else first_allowed([act, anything], allowed)

    played: list[Trial] = []
    for _ in range(_ROUNDS):
        played += (trials := player.play(decide, player.fresh(), share / _ROUNDS))
        for trial in trials:
            returns = trial.returns(player.gamma)
            for step, act in trial.decisions:
                if (own := options.get(seen(trial.observations[step]))) and act in own.number:
                    own.returns.append((own.number[act], returns[step]))
        for own in options.values():
            own.learn()
    aliased: Container[Perception] = set(perceptions_hiding_state(player.histories(played[len(played) // 2 :])))
    for mixed in ((), aliased, options):
        yield Teacher(PLAY, {one: own.rounded(one in mixed) for one, own in options.items()}, anything, player.view)


def imitation(model: LearnedModel, teacher: Teacher, decisions: Mapping[Perception, float]) -> LearnedModel:
    """A task of one step: to choose as the teacher does, where it does, and else at least as the plan would."""
    weights = np.array([decisions.get(perception, 0) for perception in model.perceptions], float)
    weights = weights if weights.any() else np.ones(len(weights))
    kept = np.flatnonzero((weights > 0) | model.is_barred.any(axis=1))
    perceptions = [model.perceptions[at] for at in kept.tolist()]
    acts = list(dict.fromkeys([*model.acts, *(act for perception in perceptions for act in teacher(perception))]))
    firsts = np.array([[act.chances.get(own.actions[0], 0) for act in acts] for own in model.acts])
    regrets: Floats = np.where(model.is_barred, 0, model.regrets)[kept] @ firsts
    costs = 1 + 3 * regrets / (regrets.max(axis=1, keepdims=True) + model.tie)
    costs += [len(act.actions) > 1 for act in acts]
    for row, perception in zip(costs, perceptions, strict=True):
        row[list(map(acts.index, teacher(perception)))] = 0
    return LearnedModel.of_one_step(perceptions, acts, weights[kept], costs, model.is_barred[kept] @ firsts > 0)
