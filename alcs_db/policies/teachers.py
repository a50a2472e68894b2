"""What to do at each perception where values over perceptions mislead: as the rules do, or better, as play shows."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from alcs_db.analysis.words import Words
from alcs_db.environments.environment import Observation
from alcs_db.learners.evaluation import player_of
from alcs_db.learners.evidence import hiding_state
from alcs_db.learners.list_play import first_allowed
from alcs_db.learners.playing import Limit
from alcs_db.learners.reading import NO_RULE, Reading, greedy_scores
from alcs_db.policies.model import Floats, LearnedModel, Outcomes
from alcs_db.policies.playing import Player, Trial
from alcs_db.rules.decision_list import Act, at_random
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
    acts: Mapping[Perception, Sequence[Act]]  # each as good as the first
    otherwise: Act

    def __call__(self, perception: Perception) -> Sequence[Act]:
        return self.acts.get(perception) or [self.otherwise]


def in_shares(chances: Mapping[int, float], parts: int) -> Act:
    """Rounded to so many parts, by the largest remainder."""
    actions, exact = sorted(chances), np.array([chances[one] for one in sorted(chances)])
    exact *= parts / exact.sum()
    whole = np.floor(exact)
    whole[np.argsort(whole - exact, kind="stable")[: parts - int(whole.sum())]] += 1
    kept = {action: count / parts for action, count in zip(actions, whole.tolist(), strict=True) if count}
    return Act(tuple(kept), tuple(kept.values()) if len(kept) > 1 else None)


def planned(name: str, model: LearnedModel) -> Teacher:
    best = [[model.acts[choice] for choice in np.flatnonzero(row == 0).tolist()] for row in model.regrets]
    return Teacher(name, dict(zip(model.perceptions, best, strict=True)), at_random(len(model.acts)))


def own_choices(name: str, population: Population, perceptions: Sequence[Perception], actions: int) -> Teacher:
    best, words = Reading(population, perceptions, actions).greedy().tolist(), Words(population)
    acts = {
        at: in_shares(words.chances(rule["genotype"]), 100) if population.paired else Act(tuple(rule["actions"]))
        for at in set(best) - {NO_RULE}
        for rule in population.rules.slice(at, 1).to_pylist()
    }
    chosen = {perception: [acts[at]] for perception, at in zip(perceptions, best, strict=True) if at in acts}
    return Teacher(name, chosen, at_random(actions))


def settled(source: Population, player: Player, share: float) -> Iterator[Population]:
    """The rules as the CRACS paper plays them, which goes on learning their rewards."""
    if source.paired:
        return
    agent = player_of(source, player.environment, player.seed)
    agent.trials = player.fresh()
    for epsilon in (0.2, 0, 0):
        limit = Limit(share * player.budget / 3)
        player.trials += agent.exploit(_SETTLING_TRIALS, epsilon, limit=limit).trials
        if not epsilon:
            yield agent.population()


def _sequences(population: Population, perceptions: Sequence[Perception], actions: int) -> dict[Perception, list[Act]]:
    """The fittest few at each perception."""
    reading, found = Reading(population, perceptions, actions), dict[Perception, list[Act]]()
    at, rule = (side[(reading.length > 1)[reading.matches[1]]] for side in reading.matches)
    order, runs = np.argsort(-greedy_scores(population)[rule], kind="stable"), population.rules["actions"].to_pylist()
    for where, which in zip(at[order].tolist(), rule[order].tolist(), strict=True):
        own = found.setdefault(perceptions[where], [])
        own += [act for act in [Act(tuple(runs[which]))] if act not in own and len(own) < _SEQUENCES]
    return found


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


def _first_weights(
    model: LearnedModel, teachers: Sequence[Teacher], sequences: Mapping[Perception, Sequence[Act]]
) -> Iterator[dict[Act, float]]:
    """Most goes to the best teacher, and least to the actions that the plan thinks poor or has never tried."""
    for perception, regrets, counts in zip(model.perceptions, model.regrets, model.counts, strict=True):
        ranks = regrets.argsort(kind="stable").argsort()
        weights = Counter(
            {
                act: 0.1 / (1 + rank) ** 2 / (1 if count else 20)
                for act, rank, count in zip(model.acts, ranks, counts, strict=True)
            }
        )
        weights.update(dict.fromkeys(sequences.get(perception, ()), 0.05))
        for place, teacher in enumerate(teachers, 1):
            for act in teacher.acts.get(perception, ())[:1]:
                parts = {Act((one,)): share for one, share in act.chances.items()} if act.shares else {act: 1}
                weights.update({part: share / place**1.5 for part, share in parts.items()})
        yield dict(weights)


def improved(
    model: LearnedModel, source: Population, teachers: Sequence[Teacher], player: Player, share: float
) -> Iterator[Teacher]:
    """Begin with a mixture of the teachers, best first, and lean towards whatever returns more in play."""
    weights = _first_weights(model, teachers, _sequences(source, model.perceptions, len(model.acts)))
    options = dict(zip(model.perceptions, map(_Options, weights), strict=True))
    draw, anything, seen = Random(player.seed).random, at_random(len(model.acts)), player.perception_of

    def decide(observation: Observation, allowed: list[int] | None) -> Act:
        own = options.get(seen(observation))
        act = own.acts[bisect_right(own.until, draw())] if own else anything
        return act if allowed is None else first_allowed([act], allowed)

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
    aliased: Container[Perception] = set(hiding_state(player.histories(played[len(played) // 2 :])))
    for mixed in ((), aliased, options):
        yield Teacher("play", {one: own.rounded(one in mixed) for one, own in options.items()}, anything)


def imitation(model: LearnedModel, teacher: Teacher, decisions: Counter[Perception]) -> LearnedModel:
    """A task of one step: to choose as the teacher does, where it does, and else at least as the plan would."""
    met = [at for at, perception in enumerate(model.perceptions) if perception in teacher.acts or decisions[perception]]
    met = [at for at in met if decisions[model.perceptions[at]]] or met
    perceptions = [model.perceptions[at] for at in met]
    acts = list(dict.fromkeys([*model.acts, *(act for perception in perceptions for act in teacher(perception))]))
    firsts = np.array([[act.chances.get(action, 0) for act in acts] for action in range(len(model.acts))])
    regrets: Floats = model.regrets[met] @ firsts
    costs = (
        1
        + 3 * regrets / (regrets.max(axis=1, keepdims=True) + model.tie)
        + np.array([len(act.actions) > 1 for act in acts])
    )
    for row, perception in zip(costs, perceptions, strict=True):
        row[list(map(acts.index, teacher(perception)))] = 0
    weights, size = np.array([decisions[perception] or 1 for perception in perceptions], float), costs.size
    outcomes = Outcomes(np.arange(size), np.full(size, -1), np.ones(size), -costs.ravel(), np.zeros(size))
    return LearnedModel(perceptions, acts, weights / weights.sum(), outcomes, model.gamma, 0)
