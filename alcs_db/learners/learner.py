"""What every learner is, ours or a user's: a name, parameters, and a way to go through a trial."""

import inspect
import logging
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
import pyarrow as pa
from pydantic import ConfigDict, Field

from alcs_db.checking import Checked
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.catalogue import under_preset
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import Log, LoggedStep
from alcs_db.errors import InputError, naming
from alcs_db.formats.peers.objects import population_of
from alcs_db.learners import attributes, defaults
from alcs_db.learners.engine.memory import BEGIN, NONE, TERMINATED, TRUNCATED
from alcs_db.learners.playing import Limit, Played, Trials, simulate, trial_seeds
from alcs_db.metrics.measuring import measure, on_steps
from alcs_db.rules.history import ANCESTORS
from alcs_db.rules.parameters import Count, LearnerParameters, check_seed
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)

_CURVES = ("rules", "reliable", "specificity", "knowledge")
_CURVE_SAMPLE = 1000  # A curve is measured on at most so many of a log's held-out transitions.


class _Checkpoint(Checked):
    model_config = ConfigDict(extra="ignore")

    trials: Count
    attributes: dict[str, Any] = Field(default_factory=dict)
    left_out: list[str] = Field(default_factory=list)


class Learner(ABC):
    """Subclass this for a learner that has its own rules. It needs `begin`, `observe` and `population`.

    To build on ours, subclass `Agent`. Either way, an inner class `Parameters` declares parameters.
    """

    name: ClassVar[str]  # of its runs; the class's own, unless it gives another
    Parameters: ClassVar[Any] = LearnerParameters
    default_trials: ClassVar[int] = 5000
    anticipates_chance: ClassVar[bool] = False

    # What is annotated here or in Agent is ours. Any other attribute is the user's, and goes into checkpoints.
    learner: str
    environment: Environment
    parameters: dict[str, Any]
    seed: int
    trials: int
    _experience: Experience

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        if declared := vars(cls).get("Parameters"):
            inherited = next(base for base in cls.__mro__[1:] if issubclass(base, Learner)).Parameters
            cls.Parameters = defaults.extended(inherited, declared)

    def __init__(
        self,
        environment: Any,
        *,
        parameters: Mapping[str, Any] | None = None,
        seed: int = 0,
        population: Population | None = None,
        preset: str | None = None,
    ) -> None:
        """Make a learner.

        Args:
            environment: Anything that `alcs.environment` takes or gives.
            parameters: Values in place of the defaults.
            seed: The seed of `self.random`, and of the environment.
            population: Rules to go on from, which a subclass must take in. A resumed run comes with them.
            preset: "pyalcs" for that library's defaults, and its limit of steps in a maze.
        """
        self.learner, self.seed = self.name, check_seed(seed)
        self.environment = under_preset(make_environment(environment), preset)
        if population is not None:
            population.kind.require_learned("to learn from")
        self.parameters = self.starting_parameters(self.environment, parameters, population, preset)
        self.trials, self._experience = 0, Experience(self.environment.alphabets)

    @classmethod
    def starting_parameters(
        cls,
        environment: Environment,
        chosen: Mapping[str, Any] | None,
        start: Population | None,
        preset: str | None = None,
    ) -> dict[str, Any]:
        """Every parameter's value in this `environment`, given those `chosen`, rules to `start` from and a `preset`."""
        return defaults.starting_parameters(
            cls.name, cls.Parameters, environment, chosen or {}, start, cls.anticipates_chance, preset
        )

    @cached_property
    def random(self) -> np.random.Generator:
        """Draw from this, so that a seed repeats a run."""
        return np.random.default_rng(self.seed)

    @abstractmethod
    def begin(self, observation: Any) -> int:
        """Start a trial at this `observation`, and give the first action."""

    @abstractmethod
    def observe(self, observation: Any, reward: float, terminated: bool, truncated: bool = False) -> int | None:
        """Learn from what the last action led to, and give the next one; None when the trial is over.

        Args:
            observation: What is seen now. `explore` gives it as a tuple of symbols.
            reward: What the last action earned.
            terminated: The task has ended.
            truncated: A time limit has cut the trial.
        """

    @abstractmethod
    def population(self) -> Population:
        """The rules as they stand."""

    @property
    def stepped_in_python(self) -> bool:
        """Whether every step passes through Python."""
        return True

    def _checked_action(self, action: Any, method: str) -> int:
        with suppress(TypeError):
            if 0 <= (number := operator.index(action)) < self.environment.actions:
                return number
        raise InputError(
            f"{self.learner}'s {method} has the action {action!r}, "
            f"but those of {self.environment.spec.id} are 0 to {self.environment.actions - 1}."
        )

    def _step_through_methods(self, observation: Observation, reward: float, phase: int, **mode: Any) -> int:
        """A step through `begin` or `observe`, which a user's class may have overridden."""
        perception = self.environment.symbols_of(observation)
        if phase == BEGIN:
            return self._checked_action(self.begin(perception, **mode), "begin")
        action = self.observe(perception, reward, phase == TERMINATED, phase == TRUNCATED)
        return NONE if phase >= TERMINATED else self._checked_action(action, "observe")

    def _next_trial_numbers(self, trials: int) -> range:
        if trials < 0:
            raise InputError(f"The number of trials cannot be negative: {trials}.")
        return range(self.trials, self.trials + trials)

    def _play_simulated(
        self, trials: int, step: Callable[[Observation, float, int], int], draw: Callable[[], float], limit: Limit
    ) -> Trials:
        first, numbers = self.trials, self._next_trial_numbers(trials)

        def seeds() -> Iterator[int]:
            for number, seed in zip(numbers, trial_seeds(self.environment, self.seed, numbers), strict=True):
                self.trials = number
                yield seed

        played = simulate(self.environment, self.environment.simulator(draw), step, seeds(), limit)
        self.trials = first + played.trials
        return played

    def _learn_logged(self, step: LoggedStep) -> None:
        before, action, reward, after, terminated, truncated, _ = step
        symbols, learn = self.environment.symbols_of, cast(Any, self).learn
        learn(symbols(before), action, reward, symbols(after), terminated=terminated, truncated=truncated)

    def check_can_learn(self) -> None:
        """Refuse, before any time is spent, what this learner cannot learn from."""
        if self.environment.spec.log and not self.environment.dynamics.log:
            raise InputError(f"The steps of {self.environment.spec.id} are not stored. Name its file again.")
        if self.environment.dynamics.log and not hasattr(self, "learn"):
            raise InputError(
                f"A log's actions are chosen already, so {self.learner} needs a method "
                "learn(before, action, reward, after, terminated, truncated)."
            )

    def _learn_from_log(self, log: Log, trials: int) -> Trials:
        """Learn from so many episodes of a log. Only the first pass goes on record, since others add nothing."""
        steps, total = 0, 0.0
        for _ in range(trials):
            for position, step in enumerate(log.trial(self.trials), log.first_position(self.trials)):
                self._learn_logged(step)
                before, action, reward, after, terminated, _, first = step
                if self.trials < len(log.trials):
                    self._experience.add((before, action, after), reward, terminated, first)
                    self._experience.add_position((before, action, after), position, reward)
                steps, total = steps + 1, total + reward
            self.trials += 1
        return Trials(trials, steps, total)

    def explore(self, trials: int) -> Trials:
        """Learn for so many `trials`, and give their total steps and reward. In a log, a trial is an episode."""
        self.check_can_learn()
        if self.environment.dynamics.log:
            return self._learn_from_log(self.environment.dynamics.log, trials)
        last: tuple[Observation, int, bool]

        def step(observation: Observation, reward: float, phase: int) -> int:
            nonlocal last
            if phase != BEGIN:
                self._experience.add((*last[:2], observation), reward, phase == TERMINATED, last[2])
            last = observation, self._step_through_methods(observation, reward, phase), phase == BEGIN
            return last[1]

        return self._play_simulated(trials, step, lambda: float(self.random.random()), Limit())

    def check_can_alternate(self) -> None:
        """Refuse, before any time is spent, where no trial can exploit."""
        if self.environment.spec.log:
            raise InputError(f"Trials cannot alternate in {self.environment.spec.id}, which is a log.")
        if not hasattr(self, "exploit"):
            raise InputError(f"For trials that alternate, {self.learner} needs a method exploit(trials).")

    def explore_exploit(self, trials: int) -> Played:
        """Alternate, for so many `trials` in all, and give the totals that were `explored` and `exploited`.

        The learner's first trial exploits, and every second one from there.
        """
        self.check_can_alternate()
        played, exploit = Played(), cast(Any, self).exploit
        for number in self._next_trial_numbers(trials):
            played = played.plus(Played(self.explore(1)) if number % 2 else Played(exploited=exploit(1)))
            self.trials = number + 1
        return played

    def census(self) -> dict[str, float]:
        """The figures of a learning curve, as the rules stand between two trials. Add to them for more curves."""
        # A log's held-out steps are many, so the curve is measured on a sample of them.
        environment = None if self.environment.dynamics.held_out else self.environment
        metrics = measure(self.recorded_population(), environment)
        return {name: value for name in _CURVES if (value := metrics[name]) is not None} | self._on_held_out()

    def _on_held_out(self) -> dict[str, float]:
        if not (steps := self.environment.dynamics.held_out):
            return {}
        sample = steps.take(np.arange(0, len(steps), math.ceil(len(steps) / _CURVE_SAMPLE)))
        return {
            name: value for name, value in on_steps(self.recorded_population(), sample).items() if value is not None
        }

    def _described(self, population: Population) -> Population:
        """The population with its learner, environment, parameters and names filled in."""
        environment = self.environment
        return replace(
            population,
            learner=population.learner if population.kind.learner_name else self.learner,
            environment=environment.spec,
            parameters=defaults.as_recorded(self.Parameters, self.parameters, population),
            attribute_names=environment.attribute_names,
            action_names=environment.action_names,
        )

    def recorded_population(self) -> Population:
        """What `population` gives, checked, and with where it came from."""
        with naming(f"{self.learner}'s population"):
            self.environment.check_fits(population := population_of(self.population()))
        return self._described(replace(population, attributes=len(self.environment.alphabets)))

    def experience(self) -> Experience:
        """The record of what exploring has met."""
        return self._experience

    def recorded_transitions(self) -> pa.Table:
        """What exploring has met, as a store takes it; with a log's held-out steps."""
        return pa.concat_tables([self.experience().table(), *filter(None, [self.environment.dynamics.held_out])])

    def recorded_ancestors(self) -> pa.Table:
        """The deleted rules that the present ones descend from. Only an Agent keeps them."""
        return ANCESTORS.empty_table()

    def _own_attributes(self) -> dict[str, Any]:
        shipped = (kind for kind in type(self).__mro__ if kind.__module__.startswith("alcs_db."))
        ours = {name for kind in shipped for name in inspect.get_annotations(kind)}
        return {name: value for name, value in vars(self).items() if name not in ours}

    def checkpoint(self) -> dict[str, Any]:
        """What `restore` needs, besides the rules, to go on exactly. It is JSON. Take it between trials."""
        saved, left_out = {}, []
        for name, value in self._own_attributes().items():
            try:
                saved[name] = attributes.encoded(value)
            except (TypeError, RecursionError):
                left_out.append(name)
        return _Checkpoint(trials=self.trials, attributes=saved, left_out=left_out).model_dump(exclude_defaults=True)

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Go on from a `checkpoint`, in a learner that was made with the rules of that moment."""
        with naming("The checkpoint"):
            saved = _Checkpoint.checked(checkpoint)
        self.trials, left_out, records = saved.trials, list(saved.left_out), attributes.record_types(type(self))
        ours = vars(self).keys() - self._own_attributes().keys()
        for name in saved.attributes.keys() - ours:
            try:
                vars(self)[name] = attributes.decoded(saved.attributes[name], records, vars(self).get(name))
            except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
                left_out.append(name)
        if left_out and type(self).restore.__module__.startswith("alcs_db."):
            message = (
                "A checkpoint cannot hold %s's %s, which starts afresh. To keep it, extend checkpoint and restore."
            )
            logger.warning(message, self.learner, " and ".join(left_out))
