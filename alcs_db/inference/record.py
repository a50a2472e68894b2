"""A run's record of steps as arrays, from which its policies are planned."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.experience import capacity
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.transitions import Perception

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]

_FIGURES = ("count", "terminated", "starts", "reward", "reward_variance")

IGNORED = ""  # It stands for the symbol of an attribute that is left out. No real symbol is empty.


def numbered(*columns: NDArray[Any]) -> Numbers:
    """For each row of these columns of whole numbers from 0, its place among the distinct rows, in their order."""
    keys = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if keys.max(initial=0) >= 2**31:  # so that the keys cannot overflow
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * (int(column.max(initial=0)) + 1) + column
    return np.unique(keys, return_inverse=True)[1]


def one_of_each(numbers: Numbers) -> Numbers:
    """For each number that `numbered` gave, a row that has it."""
    rows = np.zeros(numbers.max(initial=-1) + 1, np.intp)
    rows[numbers] = np.arange(len(numbers))
    return rows


@dataclass(frozen=True)
class View:
    """Gives a perception without the attributes that do not matter."""

    ignored: Collection[int] = frozenset()

    def __call__(self, perception: Perception) -> Perception:
        if not self.ignored:
            return perception
        return tuple(IGNORED if attribute in self.ignored else symbol for attribute, symbol in enumerate(perception))


@dataclass(frozen=True)
class Record:
    perceptions: list[Perception]  # sorted
    codes: Numbers  # [perception, attribute]: a number for each symbol

    # For each transition, as in the `transitions` view. A perception goes by its place in the list.
    here: Numbers
    action: Numbers
    following: Numbers
    count: Floats
    terminated: Floats
    starts: Floats
    reward: Floats
    reward_variance: Floats

    # For each step of a log in turn. Other records, and the logs of release 0.2.0, have none.
    steps: Numbers  # its transition
    is_last: NDArray[np.bool_]  # of its trial
    step_rewards: Floats

    @classmethod
    def of(cls, transitions: pa.Table) -> Self:
        """From TRANSITIONS, of which there is at least one, and all have rewards."""
        flat = pa.chunked_array(
            [pc.list_flatten(transitions[side].combine_chunks()) for side in ("perception", "next_perception")]
        )
        symbols = pa.array(sorted(flat.unique().to_pylist()))
        shown = pc.index_in(flat, symbols).to_numpy().reshape(2 * len(transitions), -1)
        numbers = numbered(*shown.T)
        codes = shown[one_of_each(numbers)].astype(np.intp)
        perceptions = list(map(tuple, symbols.to_numpy(zero_copy_only=False)[codes].tolist()))
        figures = {name: transitions[name].fill_null(0).to_numpy().astype(float) for name in _FIGURES}
        positions = transitions["positions"].combine_chunks()
        order = np.argsort(places := pc.list_flatten(positions).to_numpy())
        steps = (owners := pc.list_parent_indices(positions).to_numpy())[order]
        is_last = np.diff(places[order], append=-1) != 1
        single, step_rewards = transitions["rewards"].combine_chunks(), figures["reward"][owners]
        step_rewards[single.is_valid().to_numpy(zero_copy_only=False)[owners]] = pc.list_flatten(single).to_numpy()
        in_order = {"steps": steps, "is_last": is_last, "step_rewards": step_rewards[order]}
        here, following = np.split(numbers, 2)
        action = transitions["action"].to_numpy().astype(np.intp)
        record = cls(perceptions, codes, here, action, following, **figures, **in_order)
        is_full = len(np.unique(steps)) == len(transitions) >= capacity(codes.shape[1])
        return record._until_full() if is_full else record

    def _until_full(self) -> Self:
        """A full record counts only the transitions that it has, which favours the common ones. Those steps go."""
        end = int(np.unique(self.steps, return_index=True)[1].max()) + 1
        count = np.bincount(self.steps[:end], minlength=len(self.count)).astype(float)
        is_last = np.append(self.is_last[: end - 1], True)
        of_trials = {name: getattr(self, name) / self.count * count for name in ("terminated", "starts")}
        return replace(
            self,
            count=count,
            **of_trials,
            steps=self.steps[:end],
            is_last=is_last,
            step_rewards=self.step_rewards[:end],
        )

    def seen_through(self, view: View) -> Self:
        """The same steps, with the perceptions that the view cannot tell apart taken for one."""
        if not view.ignored:
            return self
        codes = self.codes.copy()
        codes[:, list(view.ignored)] = 0
        numbers = numbered(*codes.T)
        examples = one_of_each(numbers)
        perceptions = [view(self.perceptions[example]) for example in examples.tolist()]
        moved = {"here": numbers[self.here], "following": numbers[self.following]}
        return replace(self, perceptions=perceptions, codes=codes[examples], **moved)  # type: ignore[arg-type]

    def only(self, kept: NDArray[np.bool_]) -> Self:
        """The same perceptions, with only these transitions, which make up whole trials."""
        columns: dict[str, Any] = {
            name: getattr(self, name)[kept] for name in ("here", "action", "following", *_FIGURES)
        }
        columns |= {name: getattr(self, name)[kept[self.steps]] for name in ("is_last", "step_rewards")}
        return replace(self, **columns, steps=(np.cumsum(kept) - 1)[self.steps[kept[self.steps]]])

    def outcomes(self) -> tuple[Numbers, Numbers, Floats]:
        """Each transition's steps that went on, and apart from them those that ended a trial.

        Gives the transition of each such outcome, its next perception or else -1, and its number of steps.
        """
        counts = np.append(self.count - self.terminated, self.terminated)
        transitions = np.tile(np.arange(len(self.count)), 2)
        following = np.append(self.following, np.full(len(self.count), -1))
        return transitions[counts > 0], following[counts > 0], counts[counts > 0]

    def deciding_rules(self, policy: DecisionList) -> Numbers:
        """For each perception, the position in the list of the first rule that matches it."""
        deciding = np.zeros(len(self.perceptions), np.intp)
        for position, rule in reversed(list(enumerate(policy.rules))):
            matches = np.ones(len(self.perceptions), bool)
            for attribute, test in rule.tests.items():
                _, examples, symbols = np.unique(self.codes[:, attribute], return_index=True, return_inverse=True)
                matches &= np.array([self.perceptions[at][attribute] in test for at in examples.tolist()])[symbols]
            deciding[matches] = position
        return deciding

    @cached_property
    def first_steps(self) -> Numbers:
        """Where each trial begins among the `steps`."""
        return np.flatnonzero(np.roll(self.is_last, 1))

    @cached_property
    def action_counts(self) -> Floats:
        """[perception, action]: the steps that were taken."""
        counts = np.zeros((len(self.perceptions), self.action.max() + 1))
        np.add.at(counts, (self.here, self.action), self.count)
        return counts

    @cached_property
    def visits(self) -> Floats:
        """The steps that were taken from each perception."""
        return np.bincount(self.here, self.count, len(self.perceptions)).astype(float)

    @cached_property
    def varying(self) -> list[int]:
        """The attributes that show more than one symbol."""
        return list(np.flatnonzero(np.ptp(self.codes, axis=0)).tolist())

    @property
    def share_of_new(self) -> float:
        """As many steps as were at a perception met only once will be at one that was never met (Good, 1953)."""
        return float(np.count_nonzero(self.visits == 1) / self.visits.sum())

    @property
    def has_single_steps(self) -> bool:
        """Whether every trial ended at its first step."""
        return bool((self.terminated == self.count).all())
