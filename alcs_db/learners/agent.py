"""A learner on the compiled engine. It knows nothing of the store."""

import inspect
from abc import ABCMeta
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, overload

import pyarrow as pa

from alcs_db.environments.environment import Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import LoggedStep
from alcs_db.errors import InputError
from alcs_db.learners import defaults, transfer
from alcs_db.learners.driver import Driver, MatchingRule, UsedRule
from alcs_db.learners.engine import step as engine
from alcs_db.learners.engine.compiler.entries import prepare
from alcs_db.learners.engine.memory import BEGIN, CONTINUE, END, NONE, TRUNCATED
from alcs_db.learners.learner import Learner
from alcs_db.learners.playing import Limit, Played, Trials, phase_of, play_model, trial_seed
from alcs_db.learners.quizzing import play_quiz
from alcs_db.learners.registry import learner_named
from alcs_db.rules.history import as_ancestors
from alcs_db.rules.parameters import LEARNERS, ACS2Parameters
from alcs_db.rules.population import Population

# The mechanisms that can go on from each shape of rule.
_LEARNED_BY = {
    "action sequences": {"bacs_sequences", "behavioural_sequences"},
    "distributions": {"pep"},
    "outcome lists": {"epe"},
    "genotypes": {"paired"},
}


class _ByName(ABCMeta):
    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        """Agent itself makes whichever learner is named."""

        def named(learner: Any, environment: Any, **options: Any) -> Learner:
            return learner_named(learner).make(environment, **options)

        return named(*arguments, **options) if cls is Agent else super().__call__(*arguments, **options)


@dataclass
class _Standing:
    """Where an agent stands."""

    own_steps: bool  # its class has its own `choose` or `learn`
    own_learn: bool
    own_trials: bool  # or its own `begin` or `observe`
    takes_truncated: bool
    unchecked: Population | None  # the rules that it was given, until it first learns
    exploring: bool = True
    guided: bool = False  # the trial under way follows the guide
    last: tuple[Observation, int] | None = None  # the perception, and the action under way
    first: bool = True  # whether that is the first of its trial
    unlearned: tuple[tuple[Observation, int, Observation], int] | None = None  # the step just taken, and its phase
    logged: tuple[Observation, int, Observation] | None = None  # the step of a log that `learn` has yet to pass on
    chosen: MatchingRule | None = None  # by the last call of our `choose`
    playing: int = 0  # calls under way in which a step given to `learn` is one replayed, and not one lived
    lived: Observation | None = None  # where the last of the steps lived ended


class Agent(Learner, metaclass=_ByName):
    """A learner with its rules: `Agent("beacs", "Woods101")`.

    `explore` and `exploit` play whole trials, `begin` and `observe` go step by step, and `learn` takes any step.
    A subclass is ACS2 with whatever it overrides, usually `choose` or `learn`, and is made as `Mine("Woods101")`.
    """

    Parameters: ClassVar[Any] = ACS2Parameters
    mechanisms: ClassVar[tuple[str, ...]] = ()  # of the engine. A parameter of the same name can switch one off.

    _driver: Driver
    _standing: _Standing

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
        """Make one.

        Args:
            learner: For Agent itself, as `alcs.train` takes it. A subclass is not given one.
            environment: Anything that `alcs.environment` takes or gives.
            parameters: Values in place of the defaults.
            seed: The same one gives the same rules.
            population: Rules to start from. Their parameters become the defaults.
            preset: "pyalcs" for that library's defaults, and its limit of steps in a maze.
        """
        super().__init__(environment, parameters=parameters, seed=seed, population=population, preset=preset)
        kind, recorded = type(self), defaults.as_recorded(self.Parameters, self.parameters)
        self._standing = _Standing(
            own_steps=kind.choose is not Agent.choose or kind.learn is not Agent.learn,
            own_learn=kind.learn is not Agent.learn,
            own_trials=kind.begin is not Agent.begin or kind.observe is not Agent.observe,
            takes_truncated=any(
                one.name == "truncated" or one.kind == one.VAR_KEYWORD
                for one in inspect.signature(kind.learn).parameters.values()
            ),
            unchecked=population,
        )
        if population and population.paired != ("paired" in self.mechanisms):
            self.check_can_learn()
        genome = self._genome(population)
        self._driver = Driver(self.environment, recorded, self._switched_on(), genome, seed, population)
        if self.stepped_in_python and (self._standing.own_steps or not self.environment.simulator):
            self._driver.stepwise()
        if not self.environment.log and not self._standing.own_steps:
            prepare(self._driver.memory, engine.play if self._plays_compiled else engine.step)

    def _genome(self, population: Population | None) -> tuple[int, int]:
        return 0, 0

    def _switched_on(self) -> set[str]:
        """`replays` switches replay on, unless it is the parameter of a user's class that replays for itself."""
        found = {name for name in self.mechanisms if self.parameters.get(name, True)}
        users_own = "replays" in defaults.declared_by(self.Parameters, ours=False) and self._standing.own_learn
        ours = "replays" in defaults.declared_by(self.Parameters, ours=True) and not users_own
        return found | ({"replay"} if ours and self.parameters["replays"] else set())

    def check_can_learn(self) -> None:
        """Refuse to learn from rules of a shape that takes another mechanism. They can still be played."""
        super().check_can_learn()
        if (start := self._standing.unchecked) is None:
            return

        def lacking(mechanisms: set[str]) -> list[str]:
            found = [shape for shape, able in _LEARNED_BY.items() if shape in needs and not able & mechanisms]
            return found + ["effects"] * ("effects" in needs and "paired" in mechanisms)

        needs = start.needs()
        if lacks := lacking(self._switched_on()):
            kinds: Any = (learner_named(name).kind for name in LEARNERS)
            able = " or ".join(kind.name for kind in kinds if not lacking(set(kind.mechanisms)))
            advice = f" Use {able}{', with its switches on' * (self.learner == able)}." if able else ""
            raise InputError(f"These rules have {' and '.join(lacks)}, which {self.learner} cannot learn from.{advice}")
        self._standing.unchecked = None

    @property
    def exploring(self) -> bool:
        """Whether the trial under way explores. One that exploits learns only rewards, and never calls `learn`."""
        return self._standing.exploring

    @property
    def last_rule(self) -> UsedRule | None:
        """The rule behind the latest action: its `rule_no`, `rule_id` and `actions`. None if no rule gave it."""
        return self._driver.last_rule()

    @property
    def stepped_in_python(self) -> bool:
        """Whether every step passes through Python."""
        place, standing, driver = self.environment, self._standing, self._driver
        in_python = (place.simulator and not place.quiz) or place.log or driver.evidence or driver.guide
        return bool(in_python or standing.own_steps or standing.own_trials)

    def _set_mode(self, exploring: bool, epsilon: float | None) -> None:
        if exploring:
            self.check_can_learn()
        if epsilon is None:
            epsilon = self._driver.parameters.get("epsilon", 0) if exploring else 0
        elif not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must be from 0 to 1, not {epsilon}.")
        settings = self._driver.memory.settings
        self._standing.exploring, settings["exploring"], settings["epsilon"] = exploring, exploring, epsilon

    def _note(
        self, before: Observation, action: int, reward: float, after: Observation, phase: int, first: bool
    ) -> None:
        self._experience.add((before, action, after), reward, phase == END, first)
        if evidence := self._driver.evidence:
            evidence.note(before, action, reward, after, phase == END)
        if guide := self._driver.guide:
            guide.note(before, action, reward, after, phase == END)

    def _own_choice(self, observation: Observation) -> MatchingRule | int:
        standing = self._standing
        standing.chosen = None
        choice: Any = self.choose(self.environment.symbols_of(observation))
        if isinstance(choice, MatchingRule):
            if not self._driver.is_current(choice, observation):
                raise InputError(f"{self.learner}'s choose gave a rule of an earlier match set, or of another.")
            return choice
        action, rule = self._checked_action(choice, "choose"), standing.chosen
        return rule if rule and rule.actions[0] == action and self._driver.is_current(rule, observation) else action

    def _call_learn(self, before: Observation, action: int, reward: float, after: Observation, phase: int) -> None:
        symbols = self.environment.symbols_of
        truncated = {"truncated": phase == TRUNCATED} if self._standing.takes_truncated else {}
        self.learn(symbols(before), action, reward, symbols(after), terminated=phase == END, **truncated)

    def _learn_logged(self, step: LoggedStep) -> None:
        before, action, reward, after, terminated, truncated, first = step
        driver, phase = self._driver, phase_of(terminated, truncated)
        if first:
            driver.settle()
        driver.memory.state["time"] += 1
        driver.memory.state["trials_before"] = self.trials
        if self._standing.own_learn:
            self._standing.logged = before, action, after
            self._call_learn(before, action, reward, after, phase)
            self._standing.logged = None
        else:
            driver.learn((before, action), reward, after, phase)
        if driver.evidence and self.environment.log and self.trials < len(self.environment.log.trials):
            driver.evidence.note(before, action, reward, after, terminated)

    def _own_step(self, observation: Observation, reward: float, phase: int) -> int:
        standing, driver = self._standing, self._driver
        driver.arrive(observation, reward, phase)
        standing.playing += 1
        try:
            if standing.last and phase != BEGIN and standing.exploring:
                standing.unlearned = (*standing.last, observation), phase
                self._call_learn(*standing.last, reward, observation, phase)
            elif phase != BEGIN:
                driver.learn(None, reward, observation, phase)
            standing.unlearned = None
            if phase >= END:
                return NONE
            return (
                driver.act(observation)
                if driver.in_sequence(observation)
                else driver.act(observation, self._own_choice(observation))
            )
        finally:
            standing.playing, standing.unlearned = standing.playing - 1, None

    def _step(self, observation: Observation, reward: float, phase: int) -> int:
        standing, guide = self._standing, self._driver.guide
        if phase == BEGIN:
            self._driver.memory.state["trials_before"] = self.trials
            standing.guided = bool(guide and standing.exploring and guide.begin())
        if standing.own_steps:
            action = self._own_step(observation, reward, phase)
        else:
            action = self._driver.step(observation, reward, phase, standing.guided)
        if standing.last and phase != BEGIN and standing.exploring:
            self._note(*standing.last, reward, observation, phase, standing.first)
        standing.last, standing.first = (observation, action), phase == BEGIN
        if phase >= END:
            standing.last, standing.guided = None, False
            self.trials += 1
            if standing.exploring:
                self._driver.check_rho()
        return action

    @property
    def _plays_compiled(self) -> bool:
        return self.environment.playable and not self.stepped_in_python

    def _play_compiled(self, trials: int, limit: Limit) -> Played:
        memory, numbers, wide = self._driver.memory, self._next_trials(trials), self.parameters["wide_seeds"]
        memory.state["trials_before"] = self.trials
        if quiz := self.environment.quiz:
            seeds = (trial_seed(self.seed, number, wide) for number in numbers)
            played = play_quiz(memory, quiz, seeds, limit, self._experience)
        else:
            played = play_model(memory, trials, limit)
        self.trials += played.total.trials
        if played.explored.trials:
            self._driver.check_rho()
        return played

    def _play(self, trials: int, exploring: bool, epsilon: float | None, limit: Limit) -> Trials:
        self._set_mode(exploring, epsilon)
        standing = self._standing
        standing.last = None
        if self._plays_compiled:
            return self._play_compiled(trials, limit).total
        mode: dict[str, Any] = {} if exploring else {"explore": False, "epsilon": epsilon}
        step = partial(self._public_step, **mode) if standing.own_trials else self._step
        standing.playing += 1
        try:
            if exploring and self.environment.log:
                played = self._go_through(self.environment.log, trials)
                self._driver.check_rho()
                return played
            return self._simulate(trials, step, self._driver.draw, limit)
        finally:
            standing.playing -= 1

    def explore(self, trials: int) -> Trials:
        """Learn rules and rewards for so many `trials`, or episodes of a log, and give their total steps and reward."""
        return self._play(trials, True, None, Limit())

    def exploit(self, trials: int, epsilon: float = 0.0, *, limit: Limit | None = None) -> Trials:
        """Use the rules. Only their rewards are learned.

        Args:
            trials: How many to play.
            epsilon: The chance of an exploring choice.
            limit: The steps after which no further trial begins.
        """
        return self._play(trials, False, epsilon, limit or Limit())

    def explore_exploit(self, trials: int) -> Played:
        """Alternate, for so many `trials` in all, and give the totals that were `explored` and `exploited`."""
        kind = type(self)
        if not self._plays_compiled or (kind.explore, kind.exploit) != (Agent.explore, Agent.exploit):
            return super().explore_exploit(trials)
        exploring, settings = bool(self.trials % 2), self._driver.memory.settings
        self._set_mode(not exploring, None)
        settings["other_epsilon"], self._standing.last = settings["epsilon"], None
        self._set_mode(exploring, None)
        settings["alternating"] = True
        try:
            return self._play_compiled(trials, Limit())
        finally:
            settings["alternating"] = False

    def play_frozen(self, trials: int, *, limit: Limit | None = None) -> Trials:
        """Use the rules exactly as they stand. Between trials, this leaves no trace on them or on later chances.

        `trials` and `limit` are as for `exploit`.
        """
        settings, state = self._driver.memory.settings, self._driver.memory.state
        done, random = self.trials, deepcopy(vars(self).get("random"))
        before = {name: state[name] for name in ("random", "time", "visit_count")}
        settings["beta_rl"] = 0
        try:
            return self.exploit(trials, limit=limit)
        finally:
            settings["beta_rl"], self.trials = self.parameters["beta_rl"], done
            for name, value in before.items():
                state[name] = value
            vars(self).pop("random", None)
            vars(self).update({"random": random} if random else {})

    def begin(self, observation: Any, *, explore: bool = True, epsilon: float | None = None, mask: Any = None) -> int:
        """Start a trial of your own loop, and give the first action.

        Args:
            observation: As the environment gives it, or as a tuple of symbols.
            explore: Learn rules in this trial, and not just their rewards.
            epsilon: The chance of an exploring choice. Default: the parameter when exploring, and else 0.
            mask: For each action, whether it can be taken. The environment must have `action_mask`.
        """
        self._set_mode(explore, epsilon)
        return self._step(self._read(observation, mask), 0.0, BEGIN)

    def _read(self, observation: Any, mask: Any) -> Observation:
        seen = self.environment.read(observation)
        if mask is not None:
            if self.environment.masks is None:
                raise InputError("For masks, make the environment with alcs.environment(..., action_mask=True).")
            self.environment.masks.note(seen, mask)
        return seen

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
        if self._standing.last is None:
            raise InputError("No trial is under way. Call begin first.")
        phase = phase_of(terminated, truncated)
        action = self._step(self._read(observation, mask), float(reward), phase)
        return action if phase == CONTINUE else None

    def match_set(self, observation: Any) -> list[MatchingRule]:
        """The rules that match an `observation`, oldest first; under a mask, those whose first action it allows."""
        return self._driver.match_set(self.environment.read(observation))

    def choose(self, observation: Any) -> Any:
        """The action to take at an `observation`: an exploring one with chance epsilon, and else the greedy one.

        In a guided trial it is the guide's. Your own may give an action, or a rule of `match_set`, all of whose
        actions are then run.
        """
        driver, seen = self._driver, self.environment.read(observation)
        if driver.guide and self._standing.guided:
            best = driver.guide.best(seen)
            return best[int(driver.draw() * len(best))]
        choice = driver.choose(seen)
        self._standing.chosen = choice if isinstance(choice, MatchingRule) else None
        return choice.actions[0] if isinstance(choice, MatchingRule) else choice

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
        standing, driver, read = self._standing, self._driver, self.environment.read
        step = read(before), self._checked_action(action, "learn"), read(after)
        reward, phase = float(reward), phase_of(terminated, truncated)
        if standing.unlearned and standing.unlearned[0] == step:
            phase, standing.unlearned = phase_of(terminated, truncated or standing.unlearned[1] == TRUNCATED), None
            driver.learn(None, reward, step[2], phase)
        elif standing.playing:
            if lived := step == standing.logged:
                standing.logged = None
            if standing.exploring:
                driver.learn(step[:2], reward, step[2], phase, lived)
        else:
            self._live(*step[:2], reward, step[2], phase)

    def _live(self, before: Observation, action: int, reward: float, after: Observation, phase: int) -> None:
        """A step from outside counts as one of our own: time passes, and it is on record."""
        standing, driver = self._standing, self._driver
        self.check_can_learn()
        driver.check_reward(reward)
        memory = driver.stepwise()
        first = standing.lived is None
        if before != standing.lived:
            driver.settle()
        memory.state["time"] += 1
        memory.state["trials_before"], memory.settings["exploring"] = self.trials, True
        driver.learn((before, action), reward, after, phase)
        memory.settings["exploring"], standing.lived = standing.exploring, after if phase == CONTINUE else None
        self._note(before, action, reward, after, phase, first)

    def census(self) -> dict[str, float]:
        """The figures of a learning curve, as the rules stand between two trials. Add to them for more curves."""
        memory = self._driver.memory
        slots = transfer.living(memory)
        reliable = slots[memory.rules["quality"][slots] > memory.settings["theta_r"]]
        figures = {"rules": float(len(slots)), "reliable": float(len(reliable))} | self._driver.progress()
        if len(reliable):
            figures["specificity"] = float(memory.rules["specified"][reliable].mean()) / len(memory.attribute_bits)
        if len(memory.transitions) and self._standing.last is None:
            figures["knowledge"] = 100 * engine.count_known(memory) / len(memory.transitions)
        return figures | self._on_held_out()

    def experience(self) -> Experience:
        """The record of what exploring has met."""
        if self.environment.model:
            transfer.take_moves(self._driver.memory, self.environment.model, self._experience)
        return self._experience

    def population(self) -> Population:
        """The rules as they stand."""
        driver, (slots, numbers) = self._driver, self._driver.numbered()
        rules = Population(
            attributes=driver.layout.attributes,
            **transfer.read_rules(driver.memory, driver.layout, slots),
            parameters=driver.learned_parameters(),
            time=int(driver.memory.state["time"]),
        )
        return self._described(rules.numbered_as(numbers))

    def recorded_ancestors(self) -> pa.Table:
        """The deleted rules that the present ones descend from, as a store takes them."""
        memory, layout = self._driver.memory, self._driver.layout
        if not len(slots := transfer.ancestors(memory)):
            return super().recorded_ancestors()
        return as_ancestors(Population(attributes=layout.attributes, **transfer.read_rules(memory, layout, slots)))

    def recorded_population(self) -> Population:
        """What `population` gives. The engine's own rules need no checking."""
        return (
            self.population()
            if type(self).population.__module__.startswith("alcs_db.")
            else super().recorded_population()
        )

    def checkpoint(self) -> dict[str, Any]:
        """What `restore` needs, besides the rules, to go on exactly. It is JSON. Take it between trials."""
        return super().checkpoint() | self._driver.checkpoint()

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Go on from a `checkpoint`, in an agent that was made with the rules of that moment."""
        self._driver.restore(checkpoint)
        super().restore(checkpoint)
