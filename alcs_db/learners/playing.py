"""Whole trials in a simulator that Python steps, with their seeds, their limit and their totals."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.dynamics import Ending, Simulator
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import AlcsError, SimulatorError, raised
from alcs_db.learners.engine.memory import BEGIN, CONTINUE, TERMINATED, TRUNCATED
from alcs_db.progress import stop_request, trials_under_way

FIRST_UNSEEN_TRIAL = 2**30  # A simulator is seeded by the trial's number, and evaluation must not repeat training.

_PHASES: dict[int, int] = {Ending.NO: CONTINUE, Ending.TERMINATED: TERMINATED, Ending.TRUNCATED: TRUNCATED}
_GOLDEN = 1_327_217_885  # 2^31 over the golden ratio, which sets the trials of nearby seeds far apart
_ROUNDING = 1e-12  # A spread below this share of the sum of squares is only rounding.


@dataclass(frozen=True)
class Trials:
    """Totals over some trials."""

    trials: int = 0
    steps: int = 0
    reward: float = 0.0
    squared_steps: float = field(default=0.0, repr=False, compare=False)  # the sum of each trial's square
    squared_reward: float = field(default=0.0, repr=False, compare=False)

    def __add__(self, other: "Trials") -> "Trials":
        return Trials(
            self.trials + other.trials,
            self.steps + other.steps,
            self.reward + other.reward,
            self.squared_steps + other.squared_steps,
            self.squared_reward + other.squared_reward,
        )

    def _standard_error(self, total: float, squares: float) -> float | None:
        if self.trials < 2:
            return None
        spread = squares - total * total / self.trials
        return math.sqrt(spread / (self.trials - 1) / self.trials) if spread > _ROUNDING * squares else 0.0

    def standard_errors(self) -> tuple[float | None, float | None]:
        """The standard errors of the mean steps and of the mean reward. One trial has none."""
        steps = self._standard_error(self.steps, self.squared_steps)
        return steps, self._standard_error(self.reward, self.squared_reward)


class Played(NamedTuple):
    """The totals of the exploring trials, and those of the exploiting ones."""

    explored: Trials = Trials()
    exploited: Trials = Trials()

    def plus(self, other: "Played") -> "Played":
        return Played(self.explored + other.explored, self.exploited + other.exploited)

    @property
    def total(self) -> Trials:
        return self.explored + self.exploited


@dataclass(frozen=True)
class Limit:
    """A number of steps in all, after which no further trial begins.

    If a single trial takes as many, play is given up and nothing counts, since the trials that did end would
    flatter.
    """

    steps: float = math.inf

    def reached(self, steps: int) -> bool:
        return steps >= self.steps


def phase_of(terminated: bool, truncated: bool) -> int:
    return TERMINATED if terminated else TRUNCATED if truncated else CONTINUE


def short_seed(seed: int, number: int) -> int:
    """The seed of a trial in 31 bits, since older random generators take no more."""
    return (seed * _GOLDEN + number) % 2**31


def trial_seeds(environment: Environment, seed: int, numbers: range) -> Iterator[int]:
    """A seed for each trial lets a checkpoint resume without holding the environment's own state.

    Our own environments take a seed of any length, so there no two runs share a trial.
    """
    if is_builtin(environment.spec):
        return ((seed << 32) + number for number in numbers)
    return (short_seed(seed, number) for number in numbers)


def unseen_seeds(environment: Environment, seed: int, trials: int) -> Iterator[int]:
    """The seeds of the trials on which everything is measured, as an agent draws them there."""
    return trial_seeds(environment, seed, range(FIRST_UNSEEN_TRIAL, FIRST_UNSEEN_TRIAL + trials))


def call_simulator(environment: Environment, method: Callable[[int], Any], argument: int) -> Any:
    """Call a simulator's `reset` or `step`. Whatever it raises becomes our error, without the environment's secrets."""
    try:
        return method(argument)
    except AlcsError:
        raise
    except Exception as error:  # it is someone else's code, which can fail in any way
        message = f"{environment.spec.id} {raised(error)}"
        raise SimulatorError(environment.spec.without_secrets(message)) from error


def simulate(
    environment: Environment,
    simulator: Simulator,
    step: Callable[[Observation, float, int], int],
    seeds: Iterable[int],
    limit: Limit,
) -> Trials:
    """Play a trial for each seed. `step` takes an observation, a reward and a phase, and gives the next action."""
    played, stop, work = Trials(), stop_request.get(), trials_under_way.get()
    for seed in seeds:
        action = step(call_simulator(environment, simulator.reset, seed), 0.0, BEGIN)
        steps, total, phase = 0, 0.0, CONTINUE
        while phase == CONTINUE:
            if steps >= limit.steps:
                return Trials()
            if stop and stop.overdue:
                raise KeyboardInterrupt
            observation, reward, ending = call_simulator(environment, simulator.step, action)
            steps += 1
            phase = _PHASES[ending or (Ending.TRUNCATED if steps >= environment.max_steps else Ending.NO)]
            action = step(observation, reward, phase)
            total += reward
        played += Trials(1, steps, total, steps * steps, total * total)
        if work:
            work.advance()
        if limit.reached(played.steps):
            break
    return played
