"""Playing a policy, which needs no engine and learns nothing."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from random import Random

from alcs_db.environments.environment import Environment, Observation
from alcs_db.learners.engine.memory import BEGIN, END, NONE
from alcs_db.learners.playing import Limit, Trials, simulate, simulator_of
from alcs_db.rules.decision_list import Act, DecisionList, at_random
from alcs_db.rules.transitions import Perception


@dataclass
class Actor:
    """Takes the steps of whatever `decide` gives. Under a mask, that is also given the actions that are allowed."""

    environment: Environment
    decide: Callable[[Observation, list[int] | None], Act]
    draw: Callable[[], float]
    _waiting: list[int] = field(default_factory=list)  # the rest of a sequence, from its end

    def step(self, observation: Observation, _: float, phase: int) -> int:
        if phase >= END:
            return NONE
        masks, waiting = self.environment.masks, self._waiting
        allowed = masks.allowed(observation) if masks else None
        if phase == BEGIN or not waiting or (allowed and waiting[-1] not in allowed):
            waiting[:] = self.decide(observation, allowed).drawn(self.draw)[::-1]
        return waiting.pop()


def first_allowed(acts: Iterable[Act], allowed: list[int] | None) -> Act:
    """Where a mask rules all of them out, any action that it allows."""
    for act in acts:
        if left := act if allowed is None else act.within(allowed):
            return left
    return Act(tuple(allowed or ()), at_random(len(allowed or ())).shares)


def play_list(
    policy: DecisionList, environment: Environment, seeds: Iterable[int], seed: int, limit: Limit
) -> tuple[Trials, Counter[Perception]]:
    """A trial for each of the `seeds`, and the decisions that were taken at each perception."""
    decisions, draw = Counter[Observation](), Random(seed).random
    acts = cache(lambda observation: [rule.act for rule in policy.matching(environment.symbols_of(observation))])

    def decide(observation: Observation, allowed: list[int] | None) -> Act:
        decisions[observation] += 1
        return first_allowed(acts(observation), allowed)

    played = simulate(environment, simulator_of(environment, draw), Actor(environment, decide, draw).step, seeds, limit)
    return played, Counter({environment.symbols_of(observation): count for observation, count in decisions.items()})
