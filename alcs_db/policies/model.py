"""A learned model over perceptions, and planning in it.

A choice is one of the model's acts: an action, a sequence of actions, or a draw among actions. A pair is a perception
and a choice. The regret of a pair is how much less it returns than the best choice at its perception.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from alcs_db.inference.record import ENDED, Flags, Floats, Numbers
from alcs_db.policies.solving import MOST_DENSE, Solution, Solver, cheapest_solver
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Choices = NDArray[Any]  # a choice for each perception

# Where a rule foresees the outcomes of an untried action, their counts add up to this. It is less than one real step.
FORESEEN_COUNT = 0.5

_PRECISION = 1e-12
_TIE = 1e-9  # Values count as equal if they differ by this share of the largest reward.
_REDRAWS = 64  # The lead that luck gives a plan is averaged over so many draws of the errors.
_THIN = 0.25  # A model is thin if this share of the open choices were never tried.


@dataclass(frozen=True)
class Outcomes:
    """The rows behind a model, from which its uncertainty is worked out."""

    pair: Numbers  # perception * choices + choice
    following: Numbers  # the next perception, or ENDED
    count: Floats
    reward: Floats
    variance: Floats

    def only(self, is_kept: Flags) -> "Outcomes":
        return Outcomes(*(column[is_kept] for column in vars(self).values()))

    def recorded(self) -> "Outcomes":
        """The outcomes of real steps, without those that a rule only foresees."""
        return self.only(self.count >= 1)

    def joined(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(*map(np.append, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class LearnedModel:
    perceptions: Sequence[Perception]
    acts: Sequence[Act]
    start: Floats  # each perception's chance of beginning a trial
    outcomes: Outcomes
    gamma: float
    untried_value: float  # the value of a choice that has no outcomes
    barred: Flags | None = None  # [perception, choice]: what a list must not do, even where it never expects to come
    borrowed_steps: float = 1  # A pair's variance is estimated as if it had so many more steps of the usual variance.

    @classmethod
    def of_one_step(
        cls, perceptions: Sequence[Perception], acts: Sequence[Act], weights: Floats, costs: Floats, barred: Flags
    ) -> "LearnedModel":
        """A task in which each perception comes up by its weight, and each choice there has a known cost."""
        pairs = costs.size
        outcomes = Outcomes(np.arange(pairs), np.full(pairs, ENDED), np.ones(pairs), -costs.ravel(), np.zeros(pairs))
        return cls(perceptions, acts, weights / weights.sum(), outcomes, gamma=0, untried_value=0, barred=barred)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of an array that is [perception, choice]."""
        return len(self.perceptions), len(self.acts)

    @cached_property
    def is_barred(self) -> Flags:
        return np.zeros(self.shape, bool) if self.barred is None else self.barred

    @property
    def is_single_action(self) -> list[bool]:
        """For each choice, whether it is one action, and neither a sequence nor a draw."""
        return [len(act.actions) == 1 for act in self.acts]

    def _sum_by_pair(self, amounts: Floats) -> Floats:
        return np.asarray(np.bincount(self.outcomes.pair, amounts, np.prod(self.shape)).reshape(self.shape))

    @cached_property
    def counts(self) -> Floats:
        """[perception, choice]: the steps that were taken."""
        return self._sum_by_pair(self.outcomes.count)

    @property
    def is_thin(self) -> bool:
        """Whether chance plays a part, and yet many of the open choices were never tried."""
        is_untried = (self.counts < 1)[~self.is_barred]
        return bool(is_untried.mean() >= _THIN and self.errors.any())

    @cached_property
    def _outcome_chances(self) -> Floats:
        return np.asarray(self.outcomes.count / self.counts.ravel()[self.outcomes.pair])

    @cached_property
    def rewards(self) -> Floats:
        """[perception, choice]: the mean immediate reward."""
        means = self._sum_by_pair(self._outcome_chances * self.outcomes.reward)
        return np.where(self.counts > 0, means, self.untried_value)

    @cached_property
    def onward(self) -> Any:
        """[pair, next perception]: the discounted chance of going on there."""
        outcomes = self.outcomes
        goes_on = outcomes.following != ENDED
        entries = self.gamma * self._outcome_chances[goes_on], (outcomes.pair[goes_on], outcomes.following[goes_on])
        return sparse.csr_array(entries, shape=(self.counts.size, len(self.perceptions)))

    def backup(self, values: Floats, shares: Floats | None, discounted: bool = True) -> tuple[Floats, Floats]:
        """One step of value iteration, which gives the action values and the new values of the perceptions.

        The policy has these `shares` of each choice. Without any, it takes the best choice that is not barred.
        """
        ahead = (self.onward @ values).reshape(self.shape)
        if not discounted:
            ahead = ahead / self.gamma
        if shares is None:
            action_values = self._rewards_unless_barred + ahead
            return action_values, action_values.max(axis=1)
        action_values = self.rewards + ahead
        return action_values, (action_values * shares).sum(axis=1)

    @cached_property
    def _rewards_unless_barred(self) -> Floats:
        return np.where(self.is_barred, -np.inf, self.rewards)

    def _value_iteration(self, shares: Floats | None) -> tuple[Floats, Floats]:
        """What `backup` gives once the values have stopped changing."""
        values = np.zeros(len(self.perceptions))
        small_change = _PRECISION * np.abs(self.rewards).max()
        while True:
            action_values, new_values = self.backup(values, shares)
            if np.abs(new_values - values).max() <= small_change:
                return action_values, new_values
            values = new_values

    def values_under(self, shares: Floats) -> Floats:
        """Each perception's value for a policy with a share of each choice."""
        _, values = self._value_iteration(shares)
        return values

    @cached_property
    def action_values(self) -> Floats:
        """[perception, choice]: the values under the best policy. A barred choice is put far below any other."""
        action_values, _ = self._value_iteration(None)
        open_values = action_values[~self.is_barred]
        spread = (np.ptp(open_values) + np.abs(self.rewards).max()) or 1
        return np.where(self.is_barred, open_values.min() - spread, action_values)

    @cached_property
    def values(self) -> Floats:
        """Each perception's value under the best policy."""
        return np.asarray(self.action_values.max(axis=1))

    @cached_property
    def tie(self) -> float:
        """A difference of value that is only rounding."""
        return _TIE * float(np.abs(self.rewards).max()) + np.finfo(float).tiny

    @cached_property
    def regrets(self) -> Floats:
        regrets = self.values[:, None] - self.action_values
        return np.where(regrets > self.tie, regrets, 0)

    @cached_property
    def best_choices(self) -> Choices:
        """The plan, which takes the first of the best choices at each perception."""
        return np.asarray(self.regrets.argmin(axis=1))

    @cached_property
    def _equations(self) -> Any:
        """[pair, perception]: each pair's row of the linear system that gives the values."""
        perceptions, choices = self.shape
        rows = sparse.csr_array(sparse.kron(sparse.eye_array(perceptions), np.ones((choices, 1))) - self.onward)
        return rows.toarray() if perceptions <= MOST_DENSE else rows

    def _equations_of(self, choices: Choices) -> Any:
        return self._equations[np.arange(len(self.perceptions)) * len(self.acts) + choices]

    @cached_property
    def _solver(self) -> Solver:
        return cheapest_solver(self._equations_of(self.best_choices), self.start)

    def solve(self, choices: Choices) -> Solution:
        """The `visits`, and the effort that it took to find them."""
        if not self.onward.nnz:
            return Solution(self.start, 20 + len(self.perceptions) / 20)
        return self._solver(self._equations_of(choices), self.start)

    def visits(self, choices: Choices) -> Floats:
        """How often a trial is at each perception, discounted. The visits times the regrets are the choices' loss."""
        return self.solve(choices).visits

    def visits_under(self, shares: Floats) -> Floats:
        """The `visits` of a policy with a share of each choice."""
        if not self.onward.nnz:
            return self.start
        perception_of_pair = np.repeat(np.arange(len(self.perceptions)), len(self.acts))
        mixing = sparse.csr_array((shares.ravel(), (perception_of_pair, np.arange(shares.size))))
        return self._solver(mixing @ self._equations, self.start).visits

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each action value, from its own outcomes. A rare pair borrows the others' spread."""
        outcomes = self.outcomes
        next_values = np.append(self.values, 0)[outcomes.following]  # ENDED picks the 0.
        gaps = outcomes.reward + self.gamma * next_values - self.action_values.ravel()[outcomes.pair]
        gaps = np.where(np.abs(gaps) > self.tie, gaps, 0)
        squares = self._sum_by_pair(outcomes.count * (gaps**2 + outcomes.variance))
        is_tried = (self.counts >= 1) & ~self.is_barred
        usual_variance = squares[is_tried].sum() / max(1.0, (self.counts - 1)[is_tried].sum())
        counts = np.maximum(self.counts, 1)
        variances = (squares + self.borrowed_steps * usual_variance) / (counts - 1 + self.borrowed_steps)
        return np.where(is_tried, np.sqrt(variances / counts), 0)

    def lead_by_luck(self, seed: int) -> float:
        """The lead over the best policy that a plan seems to gain, on average, from the chance in its evidence."""
        if not self.errors.any():
            return self.tie
        random = np.random.default_rng(seed)
        visits = self.visits(self.best_choices)
        visited = np.flatnonzero(visits > _PRECISION)
        leads = []
        for _ in range(_REDRAWS):
            noise = self.errors[visited] * random.standard_normal((len(visited), len(self.acts)))
            redrawn = noise - self.regrets[visited]
            planned = redrawn[np.arange(len(visited)), self.best_choices[visited]]
            leads.append(visits[visited] @ (redrawn.max(axis=1) - planned))
        return float(np.mean(leads)) + self.tie
