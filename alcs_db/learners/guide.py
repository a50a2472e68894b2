"""Exploring where reward is rare: every second trial heads for the actions that have been tried least."""

import math
from typing import Annotated

from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Step
from alcs_db.errors import InputError
from alcs_db.rules.parameters import Count, Share

_PATIENCE = 50  # unguided trials before the first guided one
_RARE = 0.1  # guiding goes on while less than this share of the unguided trials has paid
_GRADED = 8  # a trial with more different rewards than this needs no guide, since its rewards show the way
_DISCOUNT = 0.99
_UNTRIED = 1.0  # the promise of an action that has never been tried, which is the most that any has
_MOST_PAIRS = 50_000  # of perception and action. With more, the guide gives up, since counting them leads nowhere.


class _SavedNode(Checked):
    perception: list[str]
    promise: Share
    tries: list[Count]
    arrivals: list[tuple[Count, Count, Annotated[Count, Field(ge=1)]]]  # an action, the next node's number, and a count


class GuideState(Checked):
    """A guide as a checkpoint holds it."""

    unguided: Count = 0  # exploring trials
    paid: Count = 0  # of the unguided trials
    guiding: bool = False  # whether the last trial was guided
    places: list[_SavedNode] | None = Field(default_factory=list)  # None once the guide has given up


class _Node:
    """What has been tried at one perception, and where that led."""

    def __init__(self, actions: int) -> None:
        self.promise = _UNTRIED  # the novelty that can be reached from here
        self.tries = [0] * actions
        self.arrivals: list[dict[_Node, int]] = [{} for _ in range(actions)]

    def promise_of(self, action: int) -> float:
        """The novelty of an action itself, or the discounted promise of where it leads if that is higher."""
        tries = self.tries[action]
        if not tries:
            return _UNTRIED
        onward = math.fsum([node.promise * count for node, count in self.arrivals[action].items()])
        return max(1 / math.sqrt(1 + tries), _DISCOUNT * onward / tries)


class Guide:
    """Real-time dynamic programming (Barto, Bradtke and Singh, 1995) on counts, with novelty as the only reward."""

    def __init__(self, environment: Environment, state: GuideState) -> None:
        self._environment = environment
        self._unguided_trials, self._paid_trials, self._guiding = state.unguided, state.paid, state.guiding
        self._given_up = state.places is None
        self._trial_paid, self._trial_total, self._trial_rewards = False, 0.0, set[float]()
        self._nodes: dict[Observation, _Node] = {}
        self._restore_nodes(state.places or [])

    def _restore_nodes(self, saved_nodes: list[_SavedNode]) -> None:
        actions = self._environment.actions
        nodes = [self._node_at(self._environment.positions_of(saved.perception)) for saved in saved_nodes]
        for node, saved in zip(nodes, saved_nodes, strict=True):
            arrivals_fit = all(action < actions and number < len(nodes) for action, number, _ in saved.arrivals)
            if not arrivals_fit or len(saved.tries) != actions:
                raise InputError("its guide does not fit the environment.")
            node.promise, node.tries = saved.promise, list(saved.tries)
            for action, number, count in saved.arrivals:
                node.arrivals[action][nodes[number]] = count

    def state(self) -> GuideState:
        """The guide for a checkpoint, between two trials."""
        numbers = {node: number for number, node in enumerate(self._nodes.values())}
        saved_nodes = [
            _SavedNode(
                perception=list(self._environment.symbols_of(observation)),
                promise=node.promise,
                tries=node.tries,
                arrivals=[
                    (action, numbers[next_node], count)
                    for action, counts in enumerate(node.arrivals)
                    for next_node, count in counts.items()
                ],
            )
            for observation, node in self._nodes.items()
        ]
        return GuideState(
            unguided=self._unguided_trials,
            paid=self._paid_trials,
            guiding=self._guiding,
            places=None if self._given_up else saved_nodes,
        )

    def _node_at(self, observation: Observation) -> _Node:
        node = self._nodes.get(observation)
        if node is None:
            node = self._nodes[observation] = _Node(self._environment.actions)
        return node

    def begin(self) -> bool:
        """Start an exploring trial, and say whether it is guided. No two trials in a row are."""
        if len(self._nodes) * self._environment.actions > _MOST_PAIRS:
            self._nodes, self._given_up = {}, True
        reward_is_rare = self._unguided_trials >= _PATIENCE and self._paid_trials < _RARE * self._unguided_trials
        self._guiding = reward_is_rare and not self._guiding and not self._given_up
        if not self._guiding:
            self._unguided_trials += 1
        self._trial_paid, self._trial_total = False, 0.0
        self._trial_rewards.clear()
        return self._guiding

    def note(self, step: Step, reward: float, terminated: bool) -> None:
        """Count an exploring step, guided or not.

        A trial pays if it earns a positive reward, or graded ones, or if it terminates after steps that have cost.
        """
        if self._given_up:
            return
        if not (self._guiding or self._trial_paid):
            self._trial_rewards.add(reward)
            if reward > 0 or (terminated and self._trial_total < 0) or len(self._trial_rewards) > _GRADED:
                self._trial_paid = True
                self._paid_trials += 1
        self._trial_total += reward
        before, action, after = step
        node = self._node_at(before)
        node.tries[action] += 1
        if not terminated:
            arrivals, next_node = node.arrivals[action], self._node_at(after)
            arrivals[next_node] = arrivals.get(next_node, 0) + 1

    def best_actions(self, observation: Observation) -> list[int]:
        """The allowed actions that promise most. Their promise becomes that of the perception."""
        node, masks = self._node_at(observation), self._environment.masks
        allowed = masks.allowed(observation) if masks else range(len(node.tries))
        promises = list(map(node.promise_of, allowed))
        node.promise = max(promises)
        return [action for action, promise in zip(allowed, promises, strict=True) if promise == node.promise]
