"""A learner on the compiled engine. It knows nothing of the store."""

from abc import ABCMeta
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, overload

import pyarrow as pa

from alcs_db.environments.environment import Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import LoggedStep
from alcs_db.errors import InputError
from alcs_db.learners import defaults
from alcs_db.learners.driver import Driver
from alcs_db.learners.engine.memory import BEGIN, CONTINUE
from alcs_db.learners.learner import Learner
from alcs_db.learners.mechanisms import check_can_learn_from, switched_on
from alcs_db.learners.playing import Limit, Played, Trials, phase_of
from alcs_db.learners.registry import learner_named
from alcs_db.learners.rule_views import MatchingRule, UsedRule
from alcs_db.learners.steppers import Overrides, PythonStepper, stepper_for
from alcs_db.rules.parameters import ACS2Parameters
from alcs_db.rules.population import Population


def _make_named(learner: Any, environment: Any, **options: Any) -> Learner:
    return learner_named(learner).make(environment, **options)


class _MadeByName(ABCMeta):
    """Lets `Agent("beacs", ...)` make the learner that is named. A subclass is made as any class is."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        if cls is Agent:
            return _make_named(*arguments, **options)
        return super().__call__(*arguments, **options)


class Agent(Learner, metaclass=_MadeByName):
    """A learner with its rules: `Agent("beacs", "Woods101")`.

    `explore` and `exploit` play whole trials, `begin` and `observe` go step by step, and `learn` takes any step.
    A subclass is ACS2 with whatever it overrides, usually `choose` or `learn`, and is made as `Mine("Woods101")`.
    """

    Parameters: ClassVar[Any] = ACS2Parameters
    mechanisms: ClassVar[tuple[str, ...]] = ()  # of the engine. A parameter of the same name can switch one off.

    _driver: Driver
    _stepper: PythonStepper
    _active_mechanisms: frozenset[str]
    _unchecked_shapes: set[str]  # of the rules that it started from, until it first learns

    @overload
    def __init__(
        self,
        learner: str | type[Learner],
        environment: Any,
        *,
        parameters: Mapping[str, Any] | None = None,
        seed: int = 0,
        population: Population | None = None,
        preset: str | None = None,
    ) -> None: ...

    @overload
    def __init__(self, environment: Any, **options: Any) -> None: ...

    def __init__(  # type: ignore[misc]
        self,
        environment: Any,
        *,
        parameters: Mapping[str, Any] | None = None,
        seed: int = 0,
        population: Population | None = None,
        preset: str | None = None,
    ) -> None:
        """Make an agent.

        Args:
            learner: The learner to make, as `alcs.train` takes it. Only Agent itself has this argument.
            environment: Anything that `alcs.environment` takes or gives.
            parameters: Values in place of the defaults.
            seed: The same seed gives the same rules.
            population: Rules to start from. Their parameters become the defaults.
            preset: "pyalcs" for that library's defaults, and its limit of steps in a maze.
        """
        super().__init__(environment, parameters=parameters, seed=seed, population=population, preset=preset)
        overrides = Overrides.of(type(self), Agent)
        self._active_mechanisms = switched_on(self.mechanisms, self.Parameters, self.parameters, overrides.learn)
        self._unchecked_shapes = population.needs() if population else set()
        if population and ("genotypes" in self._unchecked_shapes) != ("paired" in self.mechanisms):
            self.check_can_learn()  # which refuses them now, since the engine could not even play them
        recorded, genome = defaults.as_recorded(self.Parameters, self.parameters), self._genome(population)
        self._driver = Driver(self.environment, recorded, self._active_mechanisms, genome, seed, population)
        self._stepper = stepper_for(self._driver, self._experience, overrides)

    def _genome(self, population: Population | None) -> tuple[int, int]:
        """The channels of each rule, and the genes of each channel. Only paired-effector rules have any."""
        return 0, 0

    def check_can_learn(self) -> None:
        """Refuse to learn from rules of a shape that takes another mechanism. They can still be played."""
        super().check_can_learn()
        if self._unchecked_shapes:
            check_can_learn_from(self._unchecked_shapes, self.learner, self._active_mechanisms)
            self._unchecked_shapes = set()

    @property
    def exploring(self) -> bool:
        """Whether the trial under way explores. One that exploits learns only rewards, and never calls `learn`."""
        return self._driver.exploring

    @property
    def last_rule(self) -> UsedRule | None:
        """The rule behind the latest action: its `rule_no`, `rule_id` and `actions`. None if no rule gave it."""
        return self._driver.last_rule()

    @property
    def stepped_in_python(self) -> bool:
        """Whether every step passes through Python."""
        return self._stepper.in_python

    def explore(self, trials: int) -> Trials:
        """Learn rules and rewards for so many `trials`, or episodes of a log, and give their total steps and reward."""
        self.check_can_learn()
        self._driver.set_mode(exploring=True)
        return self._stepper.play(self, trials, Limit())

    def exploit(self, trials: int, epsilon: float = 0.0, *, limit: Limit | None = None) -> Trials:
        """Play by the rules, and learn only their rewards.

        Args:
            trials: How many to play.
            epsilon: The chance of an exploring choice.
            limit: The steps after which no further trial begins.
        """
        self._driver.set_mode(exploring=False, epsilon=epsilon)
        return self._stepper.play(self, trials, limit or Limit())

    def explore_exploit(self, trials: int) -> Played:
        """Alternate, for so many `trials` in all, and give the totals that were `explored` and `exploited`."""
        return self._stepper.alternate(self, trials)

    def play_frozen(self, trials: int, *, limit: Limit | None = None) -> Trials:
        """Play by the rules exactly as they stand. Between trials, this changes neither them nor later random draws.

        `trials` and `limit` are as for `exploit`.
        """
        trials_before = self.trials
        generator = deepcopy(vars(self).get("random"))  # `self.random` exists only once something has used it
        try:
            with self._driver.frozen():
                return self.exploit(trials, limit=limit)
        finally:
            self.trials = trials_before
            if generator is None:
                vars(self).pop("random", None)
            else:
                self.random = generator

    def begin(self, observation: Any, *, explore: bool = True, epsilon: float | None = None, mask: Any = None) -> int:
        """Start a trial of your own loop, and give the first action.

        Args:
            observation: As the environment gives it, or as a tuple of symbols.
            explore: Learn rules in this trial, and not just their rewards.
            epsilon: The chance of an exploring choice. Default: the parameter when exploring, and else 0.
            mask: For each action, whether it can be taken. The environment must have `action_mask`.
        """
        if explore:
            self.check_can_learn()
        self._driver.set_mode(explore, epsilon)
        return self._stepper.step(self, self._read(observation, mask), 0.0, BEGIN)

    def _read(self, observation: Any, mask: Any) -> Observation:
        positions = self.environment.read(observation)
        if mask is not None:
            if self.environment.masks is None:
                raise InputError("For masks, make the environment with alcs.environment(..., action_mask=True).")
            self.environment.masks.note(positions, mask)
        return positions

    def observe(
        self, observation: Any, reward: float, terminated: bool, truncated: bool = False, *, mask: Any = None
    ) -> int | None:
        """Learn from what the last action led to, and give the next one; None when the trial is over.

        Args:
            observation: As for `begin`.
            reward: Of the last action.
            terminated: The task has ended.
            truncated: A time limit has cut the trial.
            mask: As for `begin`.
        """
        if not self._stepper.in_trial:
            raise InputError("No trial is under way. Call begin first.")
        phase = phase_of(terminated, truncated)
        action = self._stepper.step(self, self._read(observation, mask), float(reward), phase)
        return action if phase == CONTINUE else None

    def match_set(self, observation: Any) -> list[MatchingRule]:
        """The rules that match an `observation`, oldest first; under a mask, those whose first action it allows."""
        return self._driver.match_set(self.environment.read(observation))

    def choose(self, observation: Any) -> Any:
        """The action to take at an `observation`: an exploring one with chance epsilon, and else the greedy one.

        In a guided trial it is the guide's. Your own may give an action, or a rule of `match_set`, all of whose
        actions are then run.
        """
        return self._stepper.choose(self.environment.read(observation))

    def learn(
        self, before: Any, action: int, reward: float, after: Any, terminated: bool = False, truncated: bool = False
    ) -> None:
        """Learn from one step, whoever chose it: ALP, reinforcement and the GA.

        While the agent plays, any step but the one just taken is a replay, and carries the present time.

        Args:
            before: The observation at which the action was taken, as for `begin`.
            action: Its number, from 0.
            reward: What it earned.
            after: The observation that followed.
            terminated: The task ended there, so nothing more is to come.
            truncated: A time limit cut the trial there.
        """
        read = self.environment.read
        step = read(before), self._checked_action(action, "learn"), read(after)
        self._stepper.learn(self, step, float(reward), phase_of(terminated, truncated))

    def _learn_logged(self, step: LoggedStep) -> None:
        self._stepper.learn_logged(self, step)

    def census(self) -> dict[str, float]:
        """The figures of a learning curve, as the rules stand between two trials. Add to them for more curves."""
        return self._driver.census(with_knowledge=not self._stepper.in_trial) | self._on_held_out()

    def experience(self) -> Experience:
        """The record of what exploring has met."""
        self._driver.hand_over_moves(self._experience)
        return self._experience

    def population(self) -> Population:
        """The rules as they stand."""
        return self._described(self._driver.population())

    def recorded_ancestors(self) -> pa.Table:
        """The deleted rules that the present ones descend from, as a store takes them."""
        return self._driver.ancestors()

    def recorded_population(self) -> Population:
        """What `population` gives. That is checked only if a user's class overrides it."""
        if type(self).population.__module__.startswith("alcs_db."):
            return self.population()
        return super().recorded_population()

    def checkpoint(self) -> dict[str, Any]:
        """What `restore` needs, besides the rules, to go on exactly. It is JSON. Take it between trials."""
        return super().checkpoint() | self._driver.checkpoint()

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Go on from a `checkpoint`, in an agent that was made with the rules of that moment."""
        self._driver.restore(checkpoint)
        super().restore(checkpoint)
