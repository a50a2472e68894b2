"""Exploring where reward is rare: every second trial heads for the actions that have been tried least."""

import math
from typing import Annotated

from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.rules.parameters import Count, Share

_PATIENCE = 50  # unguided trials before the first guided one
_RARE = 0.1  # the share of unguided trials that pay, below which guiding goes on
_GRADED = 8  # different rewards in one trial. With more, they show the way themselves.
_DISCOUNT = 0.99
_MOST_PAIRS = 50_000  # of perception and action. With more, counting them leads nowhere.


class _Place(Checked):
    perception: list[str]
    promise: Share
    tries: list[Count]
    arrivals: list[tuple[Count, Count, Annotated[Count, Field(ge=1)]]]  # action, the next place's number, and count


class GuideState(Checked):
    """A guide as a checkpoint holds it."""

    unguided: Count = 0
    paid: Count = 0
    guiding: bool = False
    places: list[_Place] | None = Field(default_factory=list)  # None once there were too many


class _Known:
    """What has been tried at a perception. `promise` is the novelty that can be reached from there."""

    def __init__(self, actions: int) -> None:
        self.promise, self.tries = 1.0, [0] * actions
        self.arrivals: list[dict[_Known, int]] = [{} for _ in range(actions)]

    def promise_of(self, action: int) -> float:
        if not (tries := self.tries[action]):
            return 1.0
        onward = math.fsum([following.promise * count for following, count in self.arrivals[action].items()])
        return max(1 / math.sqrt(1 + tries), _DISCOUNT * onward / tries)


class Guide:
    """Real-time dynamic programming (Barto, Bradtke and Singh, 1995) on counts, with novelty as the only reward."""

    def __init__(self, environment: Environment, state: GuideState) -> None:
        self._environment, self._unguided, self._paid = environment, state.unguided, state.paid
        self._guiding, self._full = state.guiding, state.places is None
        self._pays, self._total, self._rewards = False, 0.0, set[float]()  # of the trial under way
        self._known: dict[Observation, _Known] = {}
        places = [self._at(environment.positions_of(place.perception)) for place in state.places or ()]
        for known, place in zip(places, state.places or (), strict=True):
            strays = [1 for action, to, _ in place.arrivals if action >= environment.actions or to >= len(places)]
            if strays or len(place.tries) != environment.actions:
                raise InputError("its guide does not fit the environment.")
            known.promise, known.tries = place.promise, list(place.tries)
            for action, to, count in place.arrivals:
                known.arrivals[action][places[to]] = count

    def state(self) -> GuideState:
        numbers = {known: number for number, known in enumerate(self._known.values())}
        places = [
            _Place(
                perception=list(self._environment.symbols_of(observation)),
                promise=known.promise,
                tries=known.tries,
                arrivals=[(a, numbers[to], n) for a, counts in enumerate(known.arrivals) for to, n in counts.items()],
            )
            for observation, known in self._known.items()
        ]
        return GuideState(
            unguided=self._unguided, paid=self._paid, guiding=self._guiding, places=None if self._full else places
        )

    def _at(self, observation: Observation) -> _Known:
        if (known := self._known.get(observation)) is None:
            known = self._known[observation] = _Known(self._environment.actions)
        return known

    def begin(self) -> bool:
        """Start an exploring trial, and say whether it is guided."""
        if len(self._known) * self._environment.actions > _MOST_PAIRS:
            self._known, self._full = {}, True
        rare = self._unguided >= _PATIENCE and self._paid < _RARE * self._unguided
        self._guiding, self._pays, self._total = rare and not (self._guiding or self._full), False, 0.0
        self._unguided += not self._guiding
        self._rewards.clear()
        return self._guiding

    def note(self, before: Observation, action: int, reward: float, after: Observation, terminated: bool) -> None:
        """A trial pays if it earns a positive reward or graded ones, or comes to an end where every step costs."""
        if self._full:
            return
        if not (self._guiding or self._pays):
            self._rewards.add(reward)
            self._pays = reward > 0 or (terminated and self._total < 0) or len(self._rewards) > _GRADED
            self._paid += self._pays
        self._total += reward
        known = self._at(before)
        known.tries[action] += 1
        if not terminated:
            following = self._at(after)
            known.arrivals[action][following] = known.arrivals[action].get(following, 0) + 1

    def best(self, observation: Observation) -> list[int]:
        """The allowed actions that promise most."""
        known, masks = self._at(observation), self._environment.masks
        allowed = masks.allowed(observation) if masks else range(len(known.tries))
        promises = list(map(known.promise_of, allowed))
        known.promise = most = max(promises)
        return [action for action, promise in zip(allowed, promises, strict=True) if promise == most]
