"""The three ways in which an agent goes through its trials. `stepper_for` chooses one when the agent is made.

| Stepper           | When                                            | A step of a trial                          |
|-------------------|-------------------------------------------------|--------------------------------------------|
| `CompiledStepper` | The engine can play the environment by itself   | Never leaves compiled code                 |
| `PythonStepper`   | Python steps the environment, or must see steps | Is one call into the engine                |
| `HookedStepper`   | A user's class overrides a part of the step     | Passes through the user's methods          |

All three give the same rules for a seed. A stepper is handed its agent with each call and keeps no reference to it.
With a circle of references, the engine's arrays would stay in memory until Python next collects garbage.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Observation
from alcs_db.environments.experience import Experience, Step
from alcs_db.environments.log import LoggedStep
from alcs_db.errors import InputError
from alcs_db.learners.driver import Driver
from alcs_db.learners.engine.memory import BEGIN, CONTINUE, NONE, TERMINATED, TRUNCATED
from alcs_db.learners.learner import Learner
from alcs_db.learners.playing import Limit, Played, Trials, phase_of, trial_seeds
from alcs_db.learners.rule_views import Choice, MatchingRule


class Overrides(NamedTuple):
    """Which methods of `Agent` a user's class replaces."""

    choose: bool
    learn: bool
    begin_or_observe: bool
    explore_or_exploit: bool

    @classmethod
    def of(cls, subclass: type, base: type) -> "Overrides":
        def replaces(*methods: str) -> bool:
            return any(getattr(subclass, method) is not getattr(base, method) for method in methods)

        return cls(replaces("choose"), replaces("learn"), replaces("begin", "observe"), replaces("explore", "exploit"))

    @property
    def splits_step(self) -> bool:
        """Whether learning and choosing must be separate calls into the engine."""
        return self.choose or self.learn


class PythonStepper:
    """Steps the environment from Python, and has the engine learn and choose in one call for each step."""

    in_python = True  # whether every step of `play` passes through Python

    def __init__(self, driver: Driver, experience: Experience, overrides: Overrides) -> None:
        self._driver, self._experience, self._overrides = driver, experience, overrides
        # The last perception, the action taken there, and whether that began the trial. None between trials.
        self._under_way: tuple[Observation, int, bool] | None = None
        # Where the last step from outside ended, unless it ended its trial.
        self._outside_trial_at: Observation | None = None

    def prepare(self) -> None:
        """Refuse now what the engine cannot do here, and load or compile the code that trials will run."""
        dynamics = self._driver.environment.dynamics
        if dynamics.log or isinstance(dynamics, Tabulated):
            self._driver.allow_split_steps()  # a log's steps are given to the engine, and a model's chances drawn by it
        if not dynamics.log:
            self._driver.load_step()

    @property
    def in_trial(self) -> bool:
        return self._under_way is not None

    def play(self, agent: Learner, trials: int, limit: Limit) -> Trials:
        """Play whole trials in the driver's present mode. To explore a log is to go through its episodes."""
        self._under_way = None
        log = agent.environment.dynamics.log
        if log and self._driver.exploring:
            totals = agent._learn_from_log(log, trials)
            self._driver.check_rho()
            return totals
        return agent._play_simulated(trials, self._step_function(agent), self._driver.draw, limit)

    def _step_function(self, agent: Learner) -> Callable[[Observation, float, int], int]:
        return partial(self.step, agent)

    def alternate(self, agent: Learner, trials: int) -> Played:
        """Play trials that take turns to exploit and to explore."""
        return Learner.explore_exploit(agent, trials)

    def step(self, agent: Learner, observation: Observation, reward: float, phase: int) -> int:
        """Take in what the last action led to, or a trial's first observation. Give the next action, or NONE."""
        driver = self._driver
        if phase == BEGIN:
            driver.begin_trial(agent.trials)
        action = self._learn_and_choose(agent, observation, reward, phase)
        if self._under_way and phase != BEGIN and driver.exploring:
            before, last_action, began_trial = self._under_way
            self._record((before, last_action, observation), reward, phase == TERMINATED, began_trial)
        if phase < TERMINATED:
            self._under_way = observation, action, phase == BEGIN
        else:
            self._under_way = None
            agent.trials += 1
            driver.end_trial()
        return action

    def _learn_and_choose(self, agent: Learner, observation: Observation, reward: float, phase: int) -> int:
        return self._driver.step(observation, reward, phase)

    def _record(self, step: Step, reward: float, terminated: bool, began_trial: bool) -> None:
        self._experience.add(step, reward, terminated, began_trial)
        self._driver.note_explored(step, reward, terminated)

    def choose(self, observation: Observation) -> int:
        """The action that the engine would take."""
        return _first_action(self._driver.choose(observation))

    def learn(self, agent: Learner, step: Step, reward: float, phase: int) -> None:
        """Learn from a step that was taken outside. It counts as the agent's own: time passes, and it is on record."""
        agent.check_can_learn()
        before, _, after = step
        began_trial, follows_on = self._outside_trial_at is None, before == self._outside_trial_at
        self._driver.learn_from_outside(step, reward, phase, agent.trials, follows_on)
        self._outside_trial_at = after if phase == CONTINUE else None
        self._record(step, reward, phase == TERMINATED, began_trial)

    def learn_logged(self, agent: Learner, logged: LoggedStep) -> None:
        """Learn from a step of a log. Only the first pass is evidence, since the later ones show nothing new."""
        before, action, reward, after, terminated, truncated, began_trial = logged
        step, log = (before, action, after), agent.environment.dynamics.log
        self._driver.count_given_step(agent.trials, follows_on=not began_trial)
        self._learn_logged(agent, step, reward, phase_of(terminated, truncated))
        if log and agent.trials < len(log.trials):
            self._driver.note_evidence(step, reward, terminated)

    def _learn_logged(self, agent: Learner, step: Step, reward: float, phase: int) -> None:
        self._driver.learn_from_given(step, reward, phase)


class CompiledStepper(PythonStepper):
    """Has the engine play whole trials in a model or a quiz. A user's own loop still takes its steps from Python."""

    in_python = False

    def prepare(self) -> None:
        self._driver.load_play()

    def play(self, agent: Learner, trials: int, limit: Limit) -> Trials:
        return self._play(agent, trials, limit).total

    def alternate(self, agent: Learner, trials: int) -> Played:
        if self._overrides.explore_or_exploit:
            return super().alternate(agent, trials)
        agent.check_can_learn()
        with self._driver.alternating(first_explores=agent.trials % 2 == 1):
            return self._play(agent, trials, Limit())

    def _play(self, agent: Learner, trials: int, limit: Limit) -> Played:
        self._under_way = None
        numbers = agent._next_trial_numbers(trials)
        if quiz := agent.environment.dynamics.quiz:
            seeds = trial_seeds(agent.environment, agent.seed, numbers)
            played = self._driver.play_quiz(quiz, agent.trials, seeds, limit, self._experience)
        else:
            played = self._driver.play_model(agent.trials, trials, limit)
        agent.trials += played.total.trials
        if played.explored.trials:
            self._driver.check_rho()
        return played


class HookedStepper(PythonStepper):
    """Passes each step through the methods that a user's class overrides.

    Those methods call back into `Agent.choose` and `Agent.learn`, and so into this class. It keeps what it needs to
    tell the step just taken from a replay, and to find the rule behind an action that the user passes on.
    """

    def __init__(self, driver: Driver, experience: Experience, overrides: Overrides) -> None:
        super().__init__(driver, experience, overrides)
        self._playing = False  # whether the agent itself is calling the user's methods
        self._step_taken: tuple[Step, int] | None = None  # with its phase, until the user's `learn` passes it on
        self._step_logged: Step | None = None  # likewise, for the step of a log
        self._rule_chosen: MatchingRule | None = None  # by the engine, during this call of the user's `choose`

    def prepare(self) -> None:
        if self._overrides.splits_step:
            self._driver.allow_split_steps()
        else:
            super().prepare()

    def play(self, agent: Learner, trials: int, limit: Limit) -> Trials:
        was_playing, self._playing = self._playing, True
        try:
            return super().play(agent, trials, limit)
        finally:
            self._playing = was_playing

    def _step_function(self, agent: Learner) -> Callable[[Observation, float, int], int]:
        if not self._overrides.begin_or_observe:
            return super()._step_function(agent)
        if self._driver.exploring:
            return agent._step_through_methods
        return partial(agent._step_through_methods, explore=False, epsilon=self._driver.epsilon)

    def _learn_and_choose(self, agent: Learner, observation: Observation, reward: float, phase: int) -> int:
        driver = self._driver
        if not self._overrides.splits_step:
            return driver.step(observation, reward, phase)
        driver.arrive(observation, reward, phase)
        was_playing, self._playing = self._playing, True
        try:
            if phase != BEGIN:
                self._learn_from_arrival(agent, observation, reward, phase)
            if phase >= TERMINATED:
                return NONE
            if driver.in_sequence(observation):
                return driver.continue_sequence(observation)
            return driver.act(observation, self._call_choose(agent, observation))
        finally:
            self._playing = was_playing

    def _learn_from_arrival(self, agent: Learner, observation: Observation, reward: float, phase: int) -> None:
        """An exploiting trial learns only rewards, so the user's `learn` is not called in it."""
        if not (self._under_way and self._driver.exploring):
            self._driver.learn_from_decision(observation, reward, phase)
            return
        before, action, _ = self._under_way
        step = before, action, observation
        self._step_taken = step, phase
        try:
            _call_learn(agent, step, reward, phase)
        finally:
            self._step_taken = None

    def _learn_logged(self, agent: Learner, step: Step, reward: float, phase: int) -> None:
        if not self._overrides.learn:
            super()._learn_logged(agent, step, reward, phase)
            return
        self._step_logged = step
        _call_learn(agent, step, reward, phase)
        self._step_logged = None

    def _call_choose(self, agent: Learner, observation: Observation) -> Choice:
        """The user's choice. An action that the engine has just chosen stands for its rule, which may be a sequence."""
        self._rule_chosen = None
        choice = cast(Any, agent).choose(agent.environment.symbols_of(observation))
        if isinstance(choice, MatchingRule):
            if not self._driver.is_current(choice, observation):
                raise InputError(f"{agent.learner}'s choose gave a rule of an earlier match set, or of another.")
            return choice
        action, rule = agent._checked_action(choice, "choose"), self._rule_chosen
        if rule and rule.actions[0] == action and self._driver.is_current(rule, observation):
            return rule
        return action

    def choose(self, observation: Observation) -> int:
        choice = self._driver.choose(observation)
        self._rule_chosen = choice if isinstance(choice, MatchingRule) else None
        return _first_action(choice)

    def learn(self, agent: Learner, step: Step, reward: float, phase: int) -> None:
        """While the agent plays, every step but the one just taken, or just read from a log, is a replay."""
        if self._step_taken and self._step_taken[0] == step:
            if phase == CONTINUE and self._step_taken[1] == TRUNCATED:  # the user's `learn` did not pass that on
                phase = TRUNCATED
            self._step_taken = None
            _, _, after = step
            self._driver.learn_from_decision(after, reward, phase)
        elif self._playing:
            replayed = step != self._step_logged
            if not replayed:
                self._step_logged = None
            if self._driver.exploring:
                self._driver.learn_from_given(step, reward, phase, replayed)
        else:
            super().learn(agent, step, reward, phase)


def _first_action(choice: Choice) -> int:
    return choice.actions[0] if isinstance(choice, MatchingRule) else choice


def _call_learn(agent: Any, step: Step, reward: float, phase: int) -> None:
    before, action, after = step
    symbols_of = agent.environment.symbols_of
    terminated, truncated = phase == TERMINATED, phase == TRUNCATED
    agent.learn(symbols_of(before), action, reward, symbols_of(after), terminated=terminated, truncated=truncated)


def stepper_for(driver: Driver, experience: Experience, overrides: Overrides) -> PythonStepper:
    """The quickest stepper that can serve an agent, ready for its first trial."""
    stepper_class: type[PythonStepper]
    if overrides.splits_step or overrides.begin_or_observe:
        stepper_class = HookedStepper
    elif driver.environment.dynamics.is_compiled and not driver.watches_steps:
        stepper_class = CompiledStepper
    else:
        stepper_class = PythonStepper
    stepper = stepper_class(driver, experience, overrides)
    stepper.prepare()
    return stepper
