"""A learned model over perceptions, and planning in it. A choice is an action, or whatever else can be done."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from alcs_db.inference.record import Floats, Numbers
from alcs_db.policies.solving import MOST_DENSE, Solver, cheapest_solver
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Choices = NDArray[Any]  # for each perception, a column
Flags = NDArray[np.bool_]

FORESEEN = 0.5  # the count that the outcomes of an untried action share, where a rule gives them

_PRECISION = 1e-12
_TIE = 1e-9  # of the largest value
_REDRAWS = 64
_THIN = 0.25  # the share of choices that are untried


@dataclass(frozen=True)
class Outcomes:
    """The rows behind a model, from which its uncertainty is worked out."""

    pair: Numbers  # perception * choices + choice
    following: Numbers  # a perception; or -1, where nothing more is to come
    count: Floats
    reward: Floats
    variance: Floats

    def only(self, rows: Flags) -> "Outcomes":
        return Outcomes(*(column[rows] for column in vars(self).values()))


@dataclass(frozen=True)
class LearnedModel:
    perceptions: Sequence[Perception]
    acts: Sequence[Act]
    start: Floats  # each perception's chance of beginning a trial
    outcomes: Outcomes
    gamma: float
    floor: float  # the worth of a choice that has no outcomes
    barred: Flags | None = None  # [perception, choice]: what a list must not do, even where it never expects to come
    borrowed_steps: float = 1  # A pair's variance is estimated as if it had so many more steps of the usual variance.

    @classmethod
    def of_one_step(
        cls, perceptions: Sequence[Perception], acts: Sequence[Act], weights: Floats, costs: Floats, barred: Flags
    ) -> "LearnedModel":
        """A task in which each perception comes up by its weight, and each choice there has a known cost."""
        size = costs.size
        outcomes = Outcomes(np.arange(size), np.full(size, -1), np.ones(size), -costs.ravel(), np.zeros(size))
        return cls(perceptions, acts, weights / weights.sum(), outcomes, 0, 0, barred)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.perceptions), len(self.acts)

    @cached_property
    def is_barred(self) -> Flags:
        return np.zeros(self.shape, bool) if self.barred is None else self.barred

    def _per_pair(self, values: Floats) -> Floats:
        return np.bincount(self.outcomes.pair, values, np.prod(self.shape)).reshape(self.shape)  # type: ignore[return-value]

    @cached_property
    def counts(self) -> Floats:
        return self._per_pair(self.outcomes.count)

    @property
    def is_thin(self) -> bool:
        """Whether chance plays a part, and yet many of the open choices were never tried."""
        untried = (self.counts < 1)[~self.is_barred]
        return bool(untried.mean() >= _THIN and self.errors.any())

    @cached_property
    def _chance(self) -> Floats:
        return np.asarray(self.outcomes.count / self.counts.ravel()[self.outcomes.pair])

    @cached_property
    def rewards(self) -> Floats:
        return np.where(self.counts > 0, self._per_pair(self._chance * self.outcomes.reward), self.floor)

    @cached_property
    def onward(self) -> Any:
        """[pair, next perception]: the discounted chance of going on there."""
        rows, goes_on = self.outcomes, self.outcomes.following >= 0
        entries = self.gamma * self._chance[goes_on], (rows.pair[goes_on], rows.following[goes_on])
        return sparse.csr_array(entries, shape=(self.counts.size, self.shape[0]))

    @cached_property
    def _equations(self) -> Any:
        """[pair, perception]: a choice's row of the linear system that gives the values."""
        size, choices = self.shape
        rows = sparse.csr_array(sparse.kron(sparse.eye_array(size), np.ones((choices, 1))) - self.onward)
        return rows.toarray() if size <= MOST_DENSE else rows

    def _iterated(self, shares: Floats | None) -> Floats:
        """Action values by value iteration: those of the best policy, or of one that has these `shares`."""
        values, scale = np.zeros(self.shape[0]), np.abs(self.rewards).max()
        rewards = self.rewards if shares is not None else np.where(self.is_barred, -np.inf, self.rewards)
        while True:
            found = rewards + (self.onward @ values).reshape(self.shape)
            values, before = found.max(axis=1) if shares is None else (found * shares).sum(axis=1), values
            if np.abs(values - before).max() <= _PRECISION * scale:
                return np.asarray(found)

    def values_under(self, shares: Floats) -> Floats:
        """Each perception's value for a policy with a share of each choice."""
        return np.asarray((self._iterated(shares) * shares).sum(axis=1))

    @cached_property
    def action_values(self) -> Floats:
        """Those of the best policy. A barred choice is put far below any other."""
        found, allowed = self._iterated(None), ~self.is_barred
        spread = np.ptp(found[allowed]) + np.abs(self.rewards).max() or 1
        return np.where(allowed, found, found[allowed].min() - spread)

    @cached_property
    def values(self) -> Floats:
        return np.asarray(self.action_values.max(axis=1))

    @cached_property
    def tie(self) -> float:
        """A difference of value that is only rounding."""
        return _TIE * float(np.abs(self.rewards).max()) + np.finfo(float).tiny

    @cached_property
    def regrets(self) -> Floats:
        regrets = self.values[:, None] - self.action_values
        return np.where(regrets > self.tie, regrets, 0)

    def _equations_of(self, choices: Choices) -> Any:
        return self._equations[np.arange(self.shape[0]) * self.shape[1] + choices]

    @cached_property
    def _solver(self) -> Solver:
        return cheapest_solver(self._equations_of(self.regrets.argmin(axis=1)), self.start)

    def visits_and_cost(self, choices: Choices) -> tuple[Floats, float]:
        """The `visits`, and the effort that it took to find them."""
        if not self.onward.nnz:
            return self.start, 20 + self.shape[0] / 20
        return self._solver(self._equations_of(choices), self.start)

    def visits(self, choices: Choices) -> Floats:
        """How often a trial is at each perception, discounted. Times the regrets, that is what the choices lose."""
        return self.visits_and_cost(choices)[0]

    def visits_by(self, shares: Floats) -> Floats:
        """The same for a share of each choice."""
        if not self.onward.nnz:
            return self.start
        rows = np.repeat(np.arange(self.shape[0]), self.shape[1]), np.arange(shares.size)
        return self._solver(sparse.csr_array((shares.ravel(), rows)) @ self._equations, self.start)[0]

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each action value, from its own outcomes. A rare pair borrows the others' spread."""
        rows, values, tried = self.outcomes, np.append(self.values, 0), (self.counts >= 1) & ~self.is_barred
        gaps = rows.reward + self.gamma * values[rows.following] - self.action_values.ravel()[rows.pair]
        squares = self._per_pair(rows.count * (np.where(np.abs(gaps) > self.tie, gaps, 0) ** 2 + rows.variance))
        usual, counts = squares[tried].sum() / max(1.0, (self.counts - 1)[tried].sum()), np.maximum(self.counts, 1)
        variances = (squares + self.borrowed_steps * usual) / (counts - 1 + self.borrowed_steps)
        return np.where(tried, np.sqrt(variances / counts), 0)

    def tolerance(self, seed: int) -> float:
        """The lead over the best policy that a plan gains from the chance in such evidence alone, on average."""
        choices, random = self.regrets.argmin(axis=1), np.random.default_rng(seed)
        visits = self.visits(choices)
        at = np.flatnonzero(visits > _PRECISION)
        leads = []
        for _ in range(_REDRAWS if self.errors.any() else 0):
            redrawn = self.errors[at] * random.standard_normal((len(at), self.shape[1])) - self.regrets[at]
            leads.append(visits[at] @ (redrawn.max(axis=1) - redrawn[np.arange(len(at)), choices[at]]))
        return float(np.mean(leads or 0)) + self.tie
