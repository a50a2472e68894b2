"""Trials that go into choosing a policy. They are counted, and never repeat those of training or of evaluation."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random

import numpy as np
import pyarrow as pa

from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.evaluation.players import Actor, first_allowed
from alcs_db.inference.record import Floats, View
from alcs_db.learners.engine.memory import BEGIN, END
from alcs_db.learners.playing import Limit, call_simulator, short_seed, simulate
from alcs_db.progress import Work
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Behaviour = Callable[
    [Perception], Sequence[Act]
]  # of playing: the acts at a perception, of which the first allowed is taken
Histories = Counter[tuple[Perception | None, Perception, int, Perception | None]]  # origin, perception, action, next

CLEARLY = 2.5  # standard errors

_BEYOND_DOUBT = 6
_LEAST_TO_STOP = 8  # trials
_FIRST_TRIAL = 3 * 2**29
_STEPS_TO_BEGIN = 4  # that a trial is charged, which is about what its start costs
_MOST_TRIALS = 2000  # of one candidate
_LONGEST_TRIAL = 10_000  # steps, so that a trial without an end cannot outrun the budget


@dataclass
class Trial:
    observations: list[Observation] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    decisions: list[tuple[int, Act]] = field(default_factory=list)  # each with its step
    terminated: bool = False

    def returns(self, gamma: float) -> list[float]:
        """From each step on."""
        ahead = 0.0
        return [ahead := reward + gamma * ahead for reward in reversed(self.rewards)][::-1]


class Arena:
    def __init__(self, environment: Environment, gamma: float, seed: int, steps: int) -> None:
        """The budget is so many `steps`."""
        self.environment = replace(environment, max_steps=min(environment.max_steps, _LONGEST_TRIAL))
        self.gamma, self.seed, self.budget = gamma, seed, steps
        self.trials, self._work = 0, Work("Playing", steps)
        self.perception_of = cache(environment.symbols_of)
        self.met = set[Perception]()  # where any way that was followed has decided
        self._chance, self._next = Random(), _FIRST_TRIAL
        self._simulator = environment.simulator(self._chance.random)
        self.look_through(View())

    def look_through(self, view: View) -> None:
        """From now on, what is counted by perception is counted through this `view`."""
        self.view, self.seen = view, cache(lambda observation: view(self.perception_of(observation)))

    def explore(self, ways: Sequence[Behaviour], share: float) -> pa.Table:
        """The TRANSITIONS of trials in which each decision follows one of the `ways`, drawn at random."""
        pick, experience = Random(self.seed).choice, Experience(self.environment.alphabets)

        def decide(observation: Observation, allowed: list[int] | None) -> Act:
            return first_allowed(pick(ways)(self.perception_of(observation)), allowed)

        for trial in self.play(decide, self.fresh(), share):
            steps = zip(trial.observations, trial.actions, trial.observations[1:], strict=False)
            for number, (step, reward) in enumerate(zip(steps, trial.rewards, strict=True), 1):
                experience.add(step, reward, trial.terminated and number == len(trial.rewards), number == 1)
        return experience.table()

    def fresh(self) -> int:
        """The number of a trial from which none has been played."""
        self._next += 100 * _MOST_TRIALS
        return self._next

    def play(
        self, decide: Callable[[Observation, list[int] | None], Act], first: int, share: float, most: int = _MOST_TRIALS
    ) -> list[Trial]:
        """From trial `first`, until this `share` of the budget is spent. Trials of one number meet the same chances."""
        trials: list[Trial] = []

        def seeds() -> Iterator[int]:
            spent = 0
            for number in range(first, first + most):
                self._chance.seed(seed := short_seed(self.seed, number))
                trials.append(Trial())
                yield seed
                self._work.advance(len(trials[-1].actions))
                if (spent := spent + _STEPS_TO_BEGIN + len(trials[-1].actions)) >= share * self.budget:
                    return

        def noted(observation: Observation, allowed: list[int] | None) -> Act:
            trial, act = trials[-1], decide(observation, allowed)
            trial.decisions.append((len(trial.actions), act))
            return act

        def step(observation: Observation, reward: float, phase: int) -> int:
            trial, action = trials[-1], actor.step(observation, reward, phase)
            trial.observations.append(observation)
            if phase != BEGIN:
                trial.rewards.append(reward)
            if phase < END:
                trial.actions.append(action)
            trial.terminated = phase == END
            return action

        actor = Actor(self.environment, noted, Random(first).random)
        played = simulate(self.environment, self._simulator, step, seeds(), Limit())
        self.trials += played.trials
        return trials[: played.trials]

    def starts(self) -> Counter[Perception]:
        numbers = range(first := self.fresh(), first + min(_MOST_TRIALS, 1 + self.budget // 100))
        self.trials += len(numbers)
        seeds = (short_seed(self.seed, number) for number in numbers)
        self._chance.seed(self.seed)
        return Counter(
            self.perception_of(call_simulator(self.environment, self._simulator.reset, seed)) for seed in seeds
        )

    def follow(self, way: Behaviour, first: int, share: float, most: int = _MOST_TRIALS) -> list[Trial]:
        @cache
        def acts(observation: Observation) -> Sequence[Act]:
            self.met.add(perception := self.perception_of(observation))
            return way(perception)

        return self.play(lambda observation, allowed: first_allowed(acts(observation), allowed), first, share, most)

    def scores(self, trials: Sequence[Trial]) -> Floats:
        """The total reward tells long trials apart, and the discounted one tells a quick success from a slow one."""
        return np.array([sum(trial.rewards) + trial.returns(self.gamma)[0] for trial in trials])

    def decisions(self, trials: Sequence[Trial]) -> Counter[Perception]:
        return Counter(self.seen(trial.observations[at]) for trial in trials for at, _ in trial.decisions)

    def histories(self, trials: Sequence[Trial]) -> Histories:
        counted: Histories = Counter()
        for trial in trials:
            seen, origin = list(map(self.seen, trial.observations)), None
            arrivals = [*seen[1:-1], None if trial.terminated else seen[-1]]
            for here, action, following in zip(seen, trial.actions, arrivals, strict=False):
                counted[origin, here, action, following] += 1
                origin = origin if following == here else here
        return counted


def lag(own: Floats, other: Floats) -> float:
    """How many standard errors `own` is behind, over the trials that both have played."""
    if (size := min(len(own), len(other))) < 2:
        return 0.0
    gaps = other[:size] - own[:size]
    error = gaps.std(ddof=1) / math.sqrt(size)
    return float(gaps.mean() / max(error, 1e-9 * np.abs(other).max(), 1e-300))


def behind(player: Arena, own: Behaviour, other: Behaviour, share: float, rounds: int = 3) -> float:
    """How many standard errors `own` is behind on the same fresh trials, in total reward or in the score of a race.

    Play stops early once the difference is beyond doubt.
    """
    ours, theirs, first, found = list[Trial](), list[Trial](), player.fresh(), 0.0
    for number in range(rounds):
        each, most = share * 2**number / (2**rounds - 1) / 2, _MOST_TRIALS // 2 ** (rounds - number)
        more = player.follow(own, first + len(ours), each, most)
        theirs += (others := player.follow(other, first + len(ours), each, len(more)))
        ours += more[: len(others)]
        totals = (np.array([sum(trial.rewards) for trial in trials]) for trials in (ours, theirs))
        by_total, by_score = lag(*totals), lag(player.scores(ours), player.scores(theirs))
        found = by_total if by_total > max(by_score, CLEARLY) else by_score
        if abs(found) > _BEYOND_DOUBT and len(ours) >= _LEAST_TO_STOP:
            break
    return found


def race(player: Arena, ways: Sequence[Behaviour], share: float, rounds: int = 4) -> list[float]:
    """Each one's lag behind the best. All play the same trials, and those that fall clearly behind drop out."""
    scores, lags = [np.zeros(0) for _ in ways], [0.0] * len(ways)
    running, first = list(range(len(ways))), player.fresh()
    for number in range(rounds):
        each = share * 2**number / (2**rounds - 1) / len(running)
        for at in running if len(running) > 1 else ():
            more = player.follow(ways[at], first + len(scores[at]), each, _MOST_TRIALS // 2 ** (rounds - 1 - number))
            scores[at] = np.append(scores[at], player.scores(more))
        best = running[0]
        for at in running[1:]:
            best = at if lag(scores[best], scores[at]) > 0 else best
        for at in running:
            lags[at] = max(0.0, lag(scores[at], scores[best]))
        for at in (dropped := [at for at in running if lags[at] > CLEARLY]):
            lags[at] += 100 * (rounds - 1 - number)
        running = [at for at in running if at not in dropped]
    return lags
