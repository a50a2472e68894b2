"""A learned model over perceptions, and planning in it. A choice is an action, or whatever else can be done."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Floats = NDArray[np.float64]
Choices = NDArray[Any]  # for each perception, a column

FORESEEN = 0.5  # the count that the outcomes of an untried action share, where a rule gives them

_MOST_DENSE = 99  # perceptions. With more, a dense solver takes threads, which cost more than they save.
_MOST_FACTORISED = 2000
_PRECISION = 1e-12
_TIE = 1e-9  # of the largest value
_REDRAWS = 64


@dataclass(frozen=True)
class Outcomes:
    """The rows behind a model, from which its uncertainty is worked out."""

    pair: NDArray[np.intp]  # perception * choices + choice
    following: NDArray[np.intp]  # a perception; or -1, where nothing more is to come
    count: Floats
    reward: Floats
    variance: Floats


@dataclass(frozen=True)
class LearnedModel:
    perceptions: Sequence[Perception]
    acts: Sequence[Act]
    start: Floats  # each perception's chance of beginning a trial
    outcomes: Outcomes
    gamma: float
    floor: float  # the worth of a choice that has no outcomes

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.perceptions), len(self.acts)

    def _per_pair(self, values: Floats) -> Floats:
        return np.bincount(self.outcomes.pair, values, np.prod(self.shape)).reshape(self.shape)  # type: ignore[return-value]

    @cached_property
    def counts(self) -> Floats:
        return self._per_pair(self.outcomes.count)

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
        return rows.toarray() if size <= _MOST_DENSE else rows

    @cached_property
    def action_values(self) -> Floats:
        """By value iteration."""
        values, scale = np.zeros(self.shape[0]), np.abs(self.rewards).max()
        while True:
            found = self.rewards + (self.onward @ values).reshape(self.shape)
            values, before = found.max(axis=1), values
            if np.abs(values - before).max() <= _PRECISION * scale:
                return np.asarray(found)

    @cached_property
    def tie(self) -> float:
        """A difference of value that is only rounding."""
        return _TIE * float(np.abs(self.rewards).max()) + np.finfo(float).tiny

    @cached_property
    def regrets(self) -> Floats:
        regrets = self.action_values.max(axis=1, keepdims=True) - self.action_values
        return np.where(regrets > self.tie, regrets, 0)

    @cached_property
    def solving_cost(self) -> float:
        """Of `visits`, roughly in microseconds. Effort is counted in these, so that a seed repeats a search."""
        size, entries = self.shape[0], self.onward.nnz / self.shape[1]
        if not entries:
            return 20 + size / 20
        return 20 + size**2 / 60 if size <= _MOST_DENSE else 100 + entries * (0.5 if size <= _MOST_FACTORISED else 4)

    def _solved(self, equations: Any) -> Floats:
        if self.shape[0] <= _MOST_FACTORISED:
            return np.asarray((spsolve if sparse.issparse(equations) else np.linalg.solve)(equations.T, self.start))
        back = sparse.csr_array(sparse.eye_array(self.shape[0]) - equations.T)
        visits, arriving = np.zeros(self.shape[0]), self.start
        while arriving.sum() > _TIE:
            visits, arriving = visits + arriving, back @ arriving
        return visits

    def visits(self, choices: Choices) -> Floats:
        """How often a trial is at each perception, discounted. Times the regrets, that is what the choices lose."""
        if not self.onward.nnz:
            return self.start
        return self._solved(self._equations[np.arange(self.shape[0]) * self.shape[1] + choices])

    def visits_by(self, shares: Floats) -> Floats:
        """The same for a share of each choice."""
        rows = np.repeat(np.arange(self.shape[0]), self.shape[1]), np.arange(shares.size)
        return (
            self._solved(sparse.csr_array((shares.ravel(), rows)) @ self._equations) if self.onward.nnz else self.start
        )

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each action value, from its own outcomes. A rare pair borrows the others' spread."""
        rows, values = self.outcomes, np.append(self.action_values.max(axis=1), 0)
        gaps = rows.reward + self.gamma * values[rows.following] - self.action_values.ravel()[rows.pair]
        squares = self._per_pair(rows.count * (np.where(np.abs(gaps) > self.tie, gaps, 0) ** 2 + rows.variance))
        pooled = squares[tried := self.counts >= 1].sum() / max(1.0, (self.counts - 1)[tried].sum())
        return np.where(tried, np.sqrt(squares + pooled) / np.maximum(self.counts, 1), 0)

    def tolerance(self, random: np.random.Generator) -> float:
        """The lead over the best policy that a plan gains from the chance in such evidence alone, on average."""
        choices = self.regrets.argmin(axis=1)
        visits = self.visits(choices)
        at = np.flatnonzero(visits > _PRECISION)
        leads = []
        for _ in range(_REDRAWS):
            redrawn = self.errors[at] * random.standard_normal((len(at), self.shape[1])) - self.regrets[at]
            leads.append(visits[at] @ (redrawn.max(axis=1) - redrawn[np.arange(len(at)), choices[at]]))
        return float(np.mean(leads)) + self.tie
