"""A run's record of steps as arrays, from which its policies are planned."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.experience import capacity
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.transitions import Perception

Floats = NDArray[np.float64]
Numbers = NDArray[np.intp]
Flags = NDArray[np.bool_]

IGNORED = ""  # This stands for the symbol of an attribute that is left out. No real symbol is empty.
ENDED = -1  # This stands for the next perception where the trial has ended.

_FIGURES = ("count", "terminated", "starts", "reward", "reward_variance")
_LARGEST_SAFE_KEY = 2**31  # A larger key could overflow when the next column is multiplied in.


def group_numbers(*columns: NDArray[Any]) -> Numbers:
    """A number for each row of the columns, which equal rows share. The numbers run from 0, in the rows' sort order.

    The columns hold whole numbers that are not negative.
    """
    keys = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if keys.max(initial=0) >= _LARGEST_SAFE_KEY:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * (int(column.max(initial=0)) + 1) + column
    return np.unique(keys, return_inverse=True)[1]


def example_rows(groups: Numbers) -> Numbers:
    """One row of each group, where `groups` is a result of `group_numbers`."""
    rows = np.zeros(groups.max(initial=-1) + 1, np.intp)
    rows[groups] = np.arange(len(groups))
    return rows


@dataclass(frozen=True)
class View:
    """A function that blanks the attributes of a perception that do not matter."""

    ignored: Collection[int] = frozenset()

    def __call__(self, perception: Perception) -> Perception:
        if not self.ignored:
            return perception
        return tuple(IGNORED if attribute in self.ignored else symbol for attribute, symbol in enumerate(perception))


class RecordedOutcomes(NamedTuple):
    """A record's transitions, with the steps that ended a trial set apart from those that went on."""

    transition: Numbers
    following: Numbers  # the next perception, or ENDED
    steps: Floats


def _numbered_perceptions(transitions: pa.Table) -> tuple[list[Perception], Numbers, Numbers]:
    """The distinct perceptions, their codes, and the number of each transition's perception and then of each next."""
    sides = [pc.list_flatten(transitions[side].combine_chunks()) for side in ("perception", "next_perception")]
    all_symbols = pa.chunked_array(sides)
    alphabet = pa.array(sorted(all_symbols.unique().to_pylist()))
    all_codes = pc.index_in(all_symbols, alphabet).to_numpy().reshape(2 * len(transitions), -1)
    numbers = group_numbers(*all_codes.T)
    codes = all_codes[example_rows(numbers)].astype(np.intp)
    perceptions = list(map(tuple, alphabet.to_numpy(zero_copy_only=False)[codes].tolist()))
    return perceptions, codes, numbers


def _steps_in_order(transitions: pa.Table, mean_rewards: Floats) -> tuple[Numbers, Flags, Floats]:
    """For each step of a log in turn, its transition, whether it is the last of its trial, and its reward."""
    position_lists = transitions["positions"].combine_chunks()
    positions = pc.list_flatten(position_lists).to_numpy()
    step_transitions = pc.list_parent_indices(position_lists).to_numpy()
    order = np.argsort(positions)
    is_last = np.diff(positions[order], append=-1) != 1  # The positions skip a number between trials.

    # A transition that lists no rewards paid its mean at each step.
    reward_lists = transitions["rewards"].combine_chunks()
    is_listed = reward_lists.is_valid().to_numpy(zero_copy_only=False)[step_transitions]
    rewards = mean_rewards[step_transitions]
    rewards[is_listed] = pc.list_flatten(reward_lists).to_numpy()
    return step_transitions[order], is_last, rewards[order]


@dataclass(frozen=True, eq=False)
class Record:
    """The transitions of a run. A perception is known by its position in `perceptions`."""

    perceptions: list[Perception]  # sorted
    codes: Numbers  # [perception, attribute]: a number for each symbol

    # These have an entry for each transition, as the `transitions` view has a row.
    here: Numbers  # the perception at which the action was taken
    action: Numbers
    following: Numbers  # the next perception
    count: Floats
    terminated: Floats
    starts: Floats
    reward: Floats
    reward_variance: Floats

    # These have an entry for each step of a log in turn. Other records, and the logs of release 0.2.0, have none.
    steps: Numbers  # the step's transition
    is_last: Flags  # whether the step is the last of its trial
    step_rewards: Floats

    @classmethod
    def of(cls, transitions: pa.Table) -> Self:
        """The record of a table of TRANSITIONS. There must be at least one, and all must have rewards."""
        perceptions, codes, numbers = _numbered_perceptions(transitions)
        here, following = np.split(numbers, 2)
        action = transitions["action"].to_numpy().astype(np.intp)
        figures = {name: transitions[name].fill_null(0).to_numpy().astype(float) for name in _FIGURES}
        steps, is_last, rewards = _steps_in_order(transitions, figures["reward"])
        record = cls(
            perceptions, codes, here, action, following, **figures, steps=steps, is_last=is_last, step_rewards=rewards
        )
        is_full = len(np.unique(steps)) == len(transitions) >= capacity(codes.shape[1])
        return record._until_full() if is_full else record

    def _until_full(self) -> Self:
        """The record without the steps that came after it was full.

        From then on it counted only the transitions that it already had, which favours the common ones.
        """
        first_occurrences = np.unique(self.steps, return_index=True)[1]
        end = int(first_occurrences.max()) + 1
        count = np.bincount(self.steps[:end], minlength=len(self.count)).astype(float)
        return replace(
            self,
            count=count,
            terminated=self.terminated / self.count * count,
            starts=self.starts / self.count * count,
            steps=self.steps[:end],
            is_last=np.append(self.is_last[: end - 1], True),
            step_rewards=self.step_rewards[:end],
        )

    def seen_through(self, view: View) -> Self:
        """The same steps, with the perceptions that the view cannot tell apart merged into one."""
        if not view.ignored:
            return self
        codes = self.codes.copy()
        codes[:, list(view.ignored)] = 0
        merged = group_numbers(*codes.T)
        examples = example_rows(merged)
        return replace(
            self,
            perceptions=[view(self.perceptions[example]) for example in examples.tolist()],
            codes=codes[examples],
            here=merged[self.here],
            following=merged[self.following],
        )

    def only(self, is_kept: Flags) -> Self:
        """The same perceptions with only the flagged transitions, which must make up whole trials."""
        columns: dict[str, Any] = {
            name: getattr(self, name)[is_kept] for name in ("here", "action", "following", *_FIGURES)
        }
        is_step_kept = is_kept[self.steps]
        new_numbers = np.cumsum(is_kept) - 1
        return replace(
            self,
            **columns,
            steps=new_numbers[self.steps[is_step_kept]],
            is_last=self.is_last[is_step_kept],
            step_rewards=self.step_rewards[is_step_kept],
        )

    def outcomes(self) -> RecordedOutcomes:
        steps = np.append(self.count - self.terminated, self.terminated)
        transitions = np.tile(np.arange(len(self.count)), 2)
        following = np.append(self.following, np.full(len(self.count), ENDED))
        happened = steps > 0
        return RecordedOutcomes(transitions[happened], following[happened], steps[happened])

    def perceptions_at(self, numbers: Numbers) -> list[Perception]:
        return [self.perceptions[number] for number in numbers.tolist()]

    def deciding_rules(self, policy: DecisionList) -> Numbers:
        """For each perception, the position in the list of the first rule that matches it."""
        deciding = np.zeros(len(self.perceptions), np.intp)
        for position, rule in reversed(list(enumerate(policy.rules))):
            matches = np.ones(len(self.perceptions), bool)
            for attribute, test in rule.tests.items():
                _, examples, symbols = np.unique(self.codes[:, attribute], return_index=True, return_inverse=True)
                passes = np.array([example[attribute] in test for example in self.perceptions_at(examples)])
                matches &= passes[symbols]
            deciding[matches] = position
        return deciding

    @cached_property
    def is_first(self) -> Flags:
        """For each step, whether it is the first of its trial."""
        return np.roll(self.is_last, 1)

    @cached_property
    def first_steps(self) -> Numbers:
        """Where each trial begins among the `steps`."""
        return np.flatnonzero(self.is_first)

    @cached_property
    def pairs(self) -> Numbers:
        """For each transition, a number for its pair of a perception and an action."""
        return group_numbers(self.here, self.action)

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
    def varying_attributes(self) -> list[int]:
        """The attributes that show more than one symbol."""
        return list(np.flatnonzero(np.ptp(self.codes, axis=0)).tolist())

    @property
    def share_of_new(self) -> float:
        """The share of future steps that will be at a perception which was never met.

        It is estimated by the share of steps at a perception that was met only once (Good, 1953).
        """
        return float(np.count_nonzero(self.visits == 1) / self.visits.sum())

    @property
    def has_single_steps(self) -> bool:
        """Whether every trial ended at its first step."""
        return bool((self.terminated == self.count).all())
