"""The trials that go into choosing a policy. They are counted, and never repeat those of training or of evaluation."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random

import pyarrow as pa

from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.evaluation.players import Actor, first_allowed
from alcs_db.learners.engine.memory import BEGIN, TERMINATED
from alcs_db.learners.playing import Limit, call_simulator, short_seed, simulate
from alcs_db.progress import Work
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

# A behaviour gives the acts at a perception. The first of them that a mask allows is taken.
Behaviour = Callable[[Perception], Sequence[Act]]
# A decider gives the act for an observation. Under a mask, it is also given the allowed actions.
Decider = Callable[[Observation, list[int] | None], Act]

MOST_TRIALS = 2000  # of one candidate at a time

_FIRST_TRIAL = 3 * 2**29  # The numbers of these trials lie far beyond those of training and of evaluation.
_NUMBERS_PER_SERIES = 100 * MOST_TRIALS  # No series of trials reaches the numbers of the next.
_STEPS_TO_BEGIN = 4  # A trial is charged so many steps more, which is about what its start costs.
_STEPS_PER_START = 100  # One start is sampled for so many steps of the budget.
_LONGEST_TRIAL = 10_000  # Trials are cut at so many steps, so that one without an end cannot outrun the budget.


@dataclass
class Trial:
    observations: list[Observation] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    decisions: list[tuple[int, Act]] = field(default_factory=list)  # each with the step at which it was made
    terminated: bool = False

    def returns(self, gamma: float) -> list[float]:
        """The discounted return from each step on."""
        backwards = []
        ahead = 0.0
        for reward in reversed(self.rewards):
            ahead = reward + gamma * ahead
            backwards.append(ahead)
        return backwards[::-1]


class Arena:
    """Plays trials in an environment, within a budget of steps. Trials of the same number meet the same chances."""

    def __init__(self, environment: Environment, seed: int, budget: int) -> None:
        self.environment = replace(environment, max_steps=min(environment.max_steps, _LONGEST_TRIAL))
        self.seed = seed
        self.budget = budget
        self.perception_of = cache(environment.symbols_of)
        self.trials_played = 0
        self.perceptions_met: set[Perception] = set()  # those at which any behaviour has decided
        self._work = Work("Playing", budget)
        self._chance = Random()
        self._simulator = environment.simulator(self._chance.random)
        self._latest_series = _FIRST_TRIAL

    def new_series(self) -> int:
        """The number of the first trial in a series of which none has been played."""
        self._latest_series += _NUMBERS_PER_SERIES
        return self._latest_series

    def play(self, decide: Decider, first_trial: int, share: float, most_trials: int = MOST_TRIALS) -> list[Trial]:
        """The trials from that number on, until this `share` of the budget is spent."""
        trials: list[Trial] = []

        def seeds() -> Iterator[int]:
            spent = 0
            for number in range(first_trial, first_trial + most_trials):
                seed = short_seed(self.seed, number)
                self._chance.seed(seed)
                trials.append(Trial())
                yield seed
                steps = len(trials[-1].actions)
                self._work.advance(steps)
                spent += _STEPS_TO_BEGIN + steps
                if spent >= share * self.budget:
                    return

        def decide_and_note(observation: Observation, allowed: list[int] | None) -> Act:
            trial = trials[-1]
            act = decide(observation, allowed)
            trial.decisions.append((len(trial.actions), act))
            return act

        actor = Actor(self.environment, decide_and_note, Random(first_trial).random)

        def step_and_note(observation: Observation, reward: float, phase: int) -> int:
            action = actor.step(observation, reward, phase)
            trial = trials[-1]
            trial.observations.append(observation)
            if phase != BEGIN:
                trial.rewards.append(reward)
            if phase < TERMINATED:
                trial.actions.append(action)
            trial.terminated = phase == TERMINATED
            return action

        played = simulate(self.environment, self._simulator, step_and_note, seeds(), Limit())
        self.trials_played += played.trials
        return trials[: played.trials]

    def follow(
        self, behaviour: Behaviour, first_trial: int, share: float, most_trials: int = MOST_TRIALS
    ) -> list[Trial]:
        """The trials that `play` gives for a behaviour."""

        @cache
        def acts_at(observation: Observation) -> Sequence[Act]:
            perception = self.perception_of(observation)
            self.perceptions_met.add(perception)
            return behaviour(perception)

        def decide(observation: Observation, allowed: list[int] | None) -> Act:
            return first_allowed(acts_at(observation), allowed)

        return self.play(decide, first_trial, share, most_trials)

    def explore(self, behaviours: Sequence[Behaviour], share: float) -> pa.Table:
        """The TRANSITIONS of trials in which each decision follows one of the behaviours, drawn at random."""
        random = Random(self.seed)

        def decide(observation: Observation, allowed: list[int] | None) -> Act:
            behaviour = random.choice(behaviours)
            return first_allowed(behaviour(self.perception_of(observation)), allowed)

        experience = Experience(self.environment.alphabets)
        for trial in self.play(decide, self.new_series(), share):
            steps = zip(trial.observations, trial.actions, trial.observations[1:], strict=False)
            for number, (step, reward) in enumerate(zip(steps, trial.rewards, strict=True), 1):
                experience.add(step, reward, trial.terminated and number == len(trial.rewards), number == 1)
        return experience.table()

    def starts(self) -> Counter[Perception]:
        """How often each perception began a trial, in a sample of resets."""
        first_trial = self.new_series()
        sample_size = min(MOST_TRIALS, 1 + self.budget // _STEPS_PER_START)
        self.trials_played += sample_size
        self._chance.seed(self.seed)
        starts = Counter[Perception]()
        for number in range(first_trial, first_trial + sample_size):
            observation = call_simulator(self.environment, self._simulator.reset, short_seed(self.seed, number))
            starts[self.perception_of(observation)] += 1
        return starts
