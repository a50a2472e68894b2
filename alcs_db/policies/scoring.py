"""What a list loses in a model, against the best that can be done there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from alcs_db.policies.conditions import Conditions, Draft, bits_of
from alcs_db.policies.model import Choices, Floats, LearnedModel

_UNVISITED = 1e-12


@dataclass(frozen=True)
class Score:
    decided: tuple[int, ...]  # the perceptions of each choice
    choices: Choices
    visits: Floats
    losses: Floats  # by perception
    loss: float

    @cached_property
    def visited(self) -> int:
        return bits_of(self.visits > _UNVISITED)

    @cached_property
    def losses_until(self) -> Floats:
        return np.cumsum(self.losses)


@dataclass(frozen=True)
class Scored:
    drafts: Sequence[Draft]
    score: Score  # which may be that of a list with other choices where it never comes

    @property
    def loss(self) -> float:
        return self.score.loss


class Scorer:
    def __init__(self, model: LearnedModel, conditions: Conditions) -> None:
        self.model, self.conditions = model, conditions
        self.effort = 0.0  # so far, as the model counts it
        self._score = lru_cache(maxsize=10**6 // (100 + conditions.size))(self._solved)

    def _solved(self, decided: tuple[int, ...]) -> Score:
        self.effort += self.model.solving_cost
        choices = np.zeros(self.conditions.size, np.intp)
        for choice, perceptions in enumerate(decided):
            if choice and perceptions:
                choices[self.conditions.flags(perceptions).view(bool)] = choice
        visits = self.model.visits(choices)
        losses = np.where(visits > _UNVISITED, visits * self.model.regrets[np.arange(len(choices)), choices], 0)
        return Score(decided, choices, visits, losses, float(losses.sum()))

    def __call__(self, drafts: Sequence[Draft], like: Scored | None = None) -> Scored:
        """A list that decides `like` another wherever that one comes has its score."""
        decided, left = [0] * len(self.model.acts), self.conditions.everything
        for _, choice, matched in drafts:
            decided[choice] |= matched & left
            left &= ~matched
        self.effort += 20 + len(drafts) * (0.3 + self.conditions.size / 4000)
        if like and not any((a ^ b) & like.score.visited for a, b in zip(decided, like.score.decided, strict=True)):
            return Scored(drafts, like.score)
        return Scored(drafts, self._score(tuple(decided)))

    def figures(self, drafts: Sequence[Draft]) -> Iterator[tuple[float, float]]:
        """Each rule's share of the visits, and what is lost without it. In place of the last, chance decides."""
        model, whole, left = self.model, self(drafts).score, self.conditions.everything
        for position, draft in enumerate(drafts):
            own, left = self.conditions.flags(draft.matched & left).view(bool), left & ~draft.matched
            if position < len(drafts) - 1:
                loss = self([*drafts[:position], *drafts[position + 1 :]]).loss
            else:
                shares = np.where(own[:, None], 1 / model.shape[1], np.eye(model.shape[1])[whole.choices])
                loss = float(model.visits_by(shares) @ (shares * model.regrets).sum(axis=1))
            yield float(np.clip(whole.visits[own].sum() / whole.visits.sum(), 0, 1)), loss - whole.loss
