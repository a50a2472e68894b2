"""Players, which take a population's decisions in an environment and learn nothing.

`player_for` chooses one. Learned rules and random actions are played by the engine, and any other kind of rule as its
decision list.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.learners.engine.memory import BEGIN, NONE, TERMINATED, TRUNCATED
from alcs_db.learners.playing import FIRST_UNSEEN_TRIAL, Limit, Trials, simulate, unseen_seeds
from alcs_db.rules.decision_list import Act, DecisionList, ListRule, at_random
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.matching import NO_RULE, MatchSets
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

if TYPE_CHECKING:  # It takes a while to import, and a list needs none of it.
    from alcs_db.learners.agent import Agent

PAPERS_EPSILONS = (0.2, 0, 0)  # In each round of the CRACS paper's evaluation, this share of the choices is random.

# The parameters that decide which rule is chosen.
_CHOOSING = {"consider_all", "max_sequence", "weigh_numerosity", "random_ties", "divide_negative", "random_choice"}


class Move(NamedTuple):
    """An action, and the rule behind it."""

    action: int
    rule_no: int | None = None  # None where no rule could be chosen, so that the action was drawn at random
    position: int = 0  # of the action in the rule's sequence


class Player(ABC):
    @abstractmethod
    def play(self, trials: int, limit: Limit) -> Trials:
        """Play so many of the trials that are kept for evaluation, with the rules exactly as they are."""

    @abstractmethod
    def move(self, observation: Observation, reward: float, phase: int) -> Move:
        """The next move of a trial that the caller steps."""

    def settled_round(self, trials: int, limit: Limit) -> Trials | None:
        """The last round of the CRACS paper's evaluation, in which rewards go on being learned.

        It is None for rules that learn nothing in play, since their frozen play stands for it.
        """
        return None

    def decisions(self) -> Counter[Perception] | None:
        """How often play has decided at each perception, or None if this player does not count that."""
        return None


def agent_for(population: Population, environment: Environment, seed: int, **parameters: float) -> "Agent":
    """An agent that chooses as the population's learner did, and whose trials are those kept for evaluation."""
    from alcs_db.learners.agent import Agent

    learner = population.acting_learner()
    choosing = population.settings.model_dump(include=_CHOOSING & set(LEARNERS[learner]))
    agent = Agent(learner, environment, parameters=choosing | parameters, seed=seed, population=population)
    agent.trials = FIRST_UNSEEN_TRIAL
    return agent


@dataclass
class EnginePlayer(Player):
    population: Population
    environment: Environment
    seed: int

    @cached_property
    def _agent(self) -> "Agent":
        return agent_for(self.population, self.environment, self.seed)

    @cached_property
    def _stepped_agent(self) -> "Agent":
        """Stepping an agent updates its rewards, unless their learning rate is 0."""
        return agent_for(self.population, self.environment, self.seed, beta_rl=0)

    @cached_property
    def _choosable_rules(self) -> set[int]:
        """A random action comes from some matching rule too, but that rule did not decide."""
        if not len(self.population):
            return set()
        is_choosable = MatchSets(self.population, [], self.environment.actions).choosable
        return set(self.population.column("rule_no")[is_choosable].tolist())

    def play(self, trials: int, limit: Limit) -> Trials:
        return self._agent.play_frozen(trials, limit=limit)

    def settled_round(self, trials: int, limit: Limit) -> Trials | None:
        if not self.population.kind.has_effects:
            return None
        rounds = [self._agent.exploit(trials, epsilon, limit=limit) for epsilon in PAPERS_EPSILONS]
        return rounds[-1]

    def move(self, observation: Observation, reward: float, phase: int) -> Move:
        agent, perception = self._stepped_agent, self.environment.symbols_of(observation)
        if phase == BEGIN:
            action: int | None = agent.begin(perception, explore=False)
        else:
            action = agent.observe(perception, reward, phase == TERMINATED, phase == TRUNCATED)
        if action is None:
            return Move(NONE)
        if (rule := agent.last_rule) is None:
            return Move(action)
        return Move(action, rule.rule_no if rule.rule_no in self._choosable_rules else None, rule.position)


@dataclass
class Actor:
    """Takes the steps of whichever act `decide` gives. Under a mask, `decide` is also given the allowed actions."""

    environment: Environment
    decide: Callable[[Observation, list[int] | None], Act]
    draw: Callable[[], float]
    _waiting: list[int] = field(default_factory=list)  # the rest of a sequence, with its next action last

    def step(self, observation: Observation, _reward: float, phase: int) -> int:
        if phase >= TERMINATED:
            return NONE
        masks, waiting = self.environment.masks, self._waiting
        allowed = masks.allowed(observation) if masks else None
        if phase == BEGIN or not waiting or (allowed and waiting[-1] not in allowed):
            waiting[:] = reversed(self.decide(observation, allowed).drawn(self.draw))
        return waiting.pop()


def first_allowed(acts: Iterable[Act], allowed: list[int] | None) -> Act:
    """The first of the acts that a mask leaves anything of. Failing that, it is any action that the mask allows."""
    for act in acts:
        remainder = act if allowed is None else act.within(allowed)
        if remainder:
            return remainder
    return Act(tuple(allowed or ()), at_random(len(allowed or ())).shares)


class ListPlayer(Player):
    def __init__(
        self, rules: DecisionList, environment: Environment, seed: int, draw: Callable[[], float] | None = None
    ) -> None:
        """The list's chances come from `draw`, or else from the `seed`."""
        self._environment, self._seed, self._draw = environment, seed, draw or Random(seed).random
        matching = cache(lambda observation: rules.matching(environment.symbols_of(observation)))
        acts = cache(lambda observation: [rule.act for rule in matching(observation)])
        decisions = Counter[Observation]()

        # This is no method, since a circle of references would keep the environment open after the player has gone.
        def decide(observation: Observation, allowed: list[int] | None) -> Act:
            decisions[observation] += 1
            return first_allowed(acts(observation), allowed)

        self._matching, self._decisions = matching, decisions
        self._actor, self._last_move = Actor(environment, decide, self._draw), Move(NONE)

    def play(self, trials: int, limit: Limit) -> Trials:
        environment = self._environment
        seeds = unseen_seeds(environment, self._seed, trials)
        return simulate(environment, environment.simulator(self._draw), self._actor.step, seeds, limit)

    def _deciding_rule(self, observation: Observation) -> int | None:
        masks = self._environment.masks
        for rule in self._matching(observation):
            if not masks or rule.act.within(masks.allowed(observation)):
                return None if rule.rule_no == NO_RULE else int(rule.rule_no)
        return None

    def move(self, observation: Observation, reward: float, phase: int) -> Move:
        decisions_before = self._decisions[observation]
        action = self._actor.step(observation, reward, phase)
        if self._decisions[observation] > decisions_before:
            self._last_move = Move(action, self._deciding_rule(observation))
        else:
            self._last_move = Move(action, self._last_move.rule_no, self._last_move.position + 1)
        return self._last_move

    def decisions(self) -> Counter[Perception]:
        symbols_of = self._environment.symbols_of
        return Counter({symbols_of(observation): count for observation, count in self._decisions.items()})


def player_for(
    population: Population, environment: Environment, seed: int, draw: Callable[[], float] | None = None
) -> Player:
    """The player of these rules, which must be in the environment's terms. `draw` is as `ListPlayer` takes it."""
    kind = population.kind
    if kind.is_learned:
        return EnginePlayer(population, environment, seed)
    if decision_list := kind.decision_list:
        return ListPlayer(decision_list, environment, seed, draw)
    raise InputError(f"{kind.description} takes no decisions, so it cannot be played.")


def random_list(actions: int) -> DecisionList:
    """The list of one rule, which draws any action."""
    return DecisionList([ListRule(1, {}, at_random(actions))])


def random_agent(learner: str | None, environment: Environment, seed: int) -> "Agent":
    """An agent without rules, which takes uniformly random actions at the engine's speed.

    Any anticipatory learner would do, and this `learner` is likely to be compiled already.
    """
    from alcs_db.learners.agent import Agent

    is_anticipatory = learner in LEARNERS and kind_of(learner).has_effects
    agent = Agent(str(learner) if is_anticipatory else "acs2", environment, seed=seed)
    agent.trials = FIRST_UNSEEN_TRIAL
    return agent
