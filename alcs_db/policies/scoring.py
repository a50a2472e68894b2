"""What a list loses in a model, against the best that can be done there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from alcs_db.inference.record import Floats
from alcs_db.policies.conditions import Conditions, Draft, bits_of
from alcs_db.policies.model import Choices, LearnedModel
from alcs_db.progress import Work

UNVISITED = 1e-12


@dataclass(frozen=True)
class Score:
    decided: tuple[int, ...]  # the perceptions of each choice
    choices: Choices
    visits: Floats
    breaches: int  # the perceptions at which the choice is barred
    losses: Floats  # by perception
    loss: float

    @cached_property
    def visited(self) -> int:
        return bits_of(self.visits > UNVISITED)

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
    def __init__(self, model: LearnedModel, conditions: Conditions, expected_effort: float = 0) -> None:
        self.model, self.conditions = model, conditions
        self.barred = [bits_of(column) for column in model.is_barred.T]  # the perceptions, for each choice
        # A barred choice is charged as if every trial came there once more.
        self.breach_cost = float(model.regrets.max())
        self._work = Work("Searching for a short list", expected_effort)
        self._score = lru_cache(maxsize=10**6 // (100 + conditions.size))(self._solved)

    @property
    def effort(self) -> float:
        """What has been spent so far, in the units of `solving.py`."""
        return self._work.done

    def spend(self, effort: float) -> None:
        self._work.advance(effort)

    def _breaches(self, decided: Sequence[int]) -> int:
        return sum(own & barred for own, barred in zip(decided, self.barred, strict=True))

    def _choices(self, decided: Sequence[int]) -> Choices:
        used = [choice for choice, perceptions in enumerate(decided) if perceptions]
        return np.asarray(np.array(used)[self.conditions.flags_of([decided[choice] for choice in used]).argmax(axis=0)])

    def _decided(self, drafts: Sequence[Draft]) -> tuple[int, ...]:
        decided, left = [0] * len(self.model.acts), self.conditions.everything
        for _, choice, matched in drafts:
            decided[choice] |= matched & left
            left &= ~matched
        self.spend(20 + len(drafts) * (0.3 + self.conditions.size / 4000))
        return tuple(decided)

    def choices(self, drafts: Sequence[Draft]) -> Choices:
        return self._choices(self._decided(drafts))

    def _solved(self, decided: tuple[int, ...]) -> Score:
        choices = self._choices(decided)
        visits, effort = self.model.visits_and_cost(choices)
        self.spend(effort)
        losses = np.where(visits > UNVISITED, visits * self.model.regrets[np.arange(len(choices)), choices], 0)
        if breaches := self._breaches(decided):
            losses += self.breach_cost * self.conditions.flags(breaches)
        return Score(decided, choices, visits, breaches, losses, float(losses.sum()))

    def _scored(self, drafts: Sequence[Draft], decided: tuple[int, ...], like: Scored | None) -> Scored:
        if like and self._breaches(decided) == like.score.breaches:
            changes = (own ^ other for own, other in zip(decided, like.score.decided, strict=True))
            if not any(changed & like.score.visited for changed in changes):
                return Scored(drafts, like.score)
        return Scored(drafts, self._score(decided))

    def __call__(self, drafts: Sequence[Draft], like: Scored | None = None) -> Scored:
        """A list that decides `like` another wherever that one comes has its score."""
        return self._scored(drafts, self._decided(drafts), like)

    def within(self, most: float, drafts: Sequence[Draft], like: Scored) -> Scored | None:
        """The scored list, unless it loses over `most`. Barred choices often show that without any solving."""
        decided = self._decided(drafts)
        if self._breaches(decided).bit_count() * self.breach_cost > most:
            return None
        scored = self._scored(drafts, decided, like)
        return scored if scored.loss <= most else None

    def usage(self, drafts: Sequence[Draft]) -> Iterator[float]:
        """Each rule's share of the visits."""
        visits, left = self(drafts).score.visits, self.conditions.everything
        for draft in drafts:
            own, left = self.conditions.flags(draft.matched & left).view(bool), left & ~draft.matched
            yield float(np.clip(visits[own].sum() / visits.sum(), 0, 1))

    def losses_without(self, drafts: Sequence[Draft]) -> Iterator[float | None]:
        """The value that is lost without each rule, where chance stands in for the last.

        It is None where that would come to a barred choice, since the model has no value for one.
        """
        model, one_hot = self.model, np.eye(self.model.shape[1])

        def loss(shares: Floats) -> float | None:
            visits = model.visits_by(shares)
            if ((shares * model.is_barred).any(axis=1) & (visits > UNVISITED)).any():
                return None
            return float(visits @ (shares * model.regrets).sum(axis=1))

        whole, left = one_hot[self.choices(drafts)], self.conditions.everything
        own_loss = loss(whole)
        for position, draft in enumerate(drafts):
            if position < len(drafts) - 1:
                shares, left = (
                    one_hot[self.choices([*drafts[:position], *drafts[position + 1 :]])],
                    left & ~draft.matched,
                )
            else:
                shares = np.where(self.conditions.flags(left).view(bool)[:, None], 1 / model.shape[1], whole)
            without = loss(shares)
            yield None if own_loss is None or without is None else without - own_loss
