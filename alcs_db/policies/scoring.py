"""What a list loses in a model, against the best that can be done there.

A breach is a perception at which a list makes a barred choice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from alcs_db.inference.record import Floats
from alcs_db.policies.conditions import Conditions, Draft, bits_of
from alcs_db.policies.model import Choices, LearnedModel
from alcs_db.progress import Work

UNVISITED = 1e-12  # So few visits are only rounding.

_CACHED_NUMBERS = 10**6  # This bounds the memory of recent scores, each of which has a number for every perception.
_NUMBERS_PER_ENTRY = 100  # what an entry of that cache takes besides those


@dataclass(frozen=True)
class Score:
    decided: tuple[int, ...]  # for each choice, the perceptions at which the list makes it
    choices: Choices
    visits: Floats
    breaches: int  # a set of perceptions
    losses: Floats  # by perception
    loss: float

    @cached_property
    def visited(self) -> int:
        return bits_of(self.visits > UNVISITED)

    @cached_property
    def cumulative_losses(self) -> Floats:
        return np.cumsum(self.losses)


@dataclass(frozen=True)
class Scored:
    """A list and its score. That may be the score of a list which differs only at perceptions that neither visits."""

    drafts: Sequence[Draft]
    score: Score

    @property
    def loss(self) -> float:
        return self.score.loss


class Scorer:
    """Scores lists in one model, and counts the effort of a search."""

    def __init__(self, model: LearnedModel, conditions: Conditions, expected_effort: float = 0) -> None:
        self.model = model
        self.conditions = conditions
        # A barred choice is charged as if every trial came there once more.
        self.breach_cost = float(model.regrets.max())
        self._barred = [bits_of(column) for column in model.is_barred.T]  # the perceptions, for each choice
        self._work = Work("Searching for a short list", expected_effort)
        self._score = lru_cache(maxsize=_CACHED_NUMBERS // (_NUMBERS_PER_ENTRY + conditions.size))(self._solve)

    @property
    def effort(self) -> float:
        """What has been spent so far, in the units of `solving.py`."""
        return self._work.done

    def spend(self, effort: float) -> None:
        self._work.advance(effort)

    def _breaches(self, decided: Sequence[int]) -> int:
        return sum(perceptions & barred for perceptions, barred in zip(decided, self._barred, strict=True))

    def _choices(self, decided: Sequence[int]) -> Choices:
        used = [choice for choice, perceptions in enumerate(decided) if perceptions]
        is_made = self.conditions.flags_of([decided[choice] for choice in used])
        return np.asarray(np.array(used)[is_made.argmax(axis=0)])

    def _decided(self, drafts: Sequence[Draft]) -> tuple[int, ...]:
        decided = [0] * len(self.model.acts)
        undecided = self.conditions.all_perceptions
        for _, choice, matched in drafts:
            decided[choice] |= matched & undecided
            undecided &= ~matched
        self.spend(20 + len(drafts) * (0.3 + self.conditions.size / 4000))
        return tuple(decided)

    def choices(self, drafts: Sequence[Draft]) -> Choices:
        """The list's choice at each perception."""
        return self._choices(self._decided(drafts))

    def _solve(self, decided: tuple[int, ...]) -> Score:
        choices = self._choices(decided)
        visits, effort = self.model.solve(choices)
        self.spend(effort)
        losses = np.where(visits > UNVISITED, visits * self.model.regrets[np.arange(len(choices)), choices], 0)
        breaches = self._breaches(decided)
        if breaches:
            losses += self.breach_cost * self.conditions.flags(breaches)
        return Score(decided, choices, visits, breaches, losses, float(losses.sum()))

    def _scored(self, drafts: Sequence[Draft], decided: tuple[int, ...], like: Scored | None) -> Scored:
        if like and self._breaches(decided) == like.score.breaches:
            changes = (new ^ old for new, old in zip(decided, like.score.decided, strict=True))
            if not any(changed & like.score.visited for changed in changes):
                return Scored(drafts, like.score)
        return Scored(drafts, self._score(decided))

    def __call__(self, drafts: Sequence[Draft], like: Scored | None = None) -> Scored:
        """The scored list. If it decides `like` another list wherever that one comes, it needs no solving."""
        return self._scored(drafts, self._decided(drafts), like)

    def within(self, most_loss: float, drafts: Sequence[Draft], like: Scored) -> Scored | None:
        """The scored list, unless it loses over `most_loss`. Its breaches often show that without any solving."""
        decided = self._decided(drafts)
        if self._breaches(decided).bit_count() * self.breach_cost > most_loss:
            return None
        scored = self._scored(drafts, decided, like)
        return scored if scored.loss <= most_loss else None

    def usage(self, drafts: Sequence[Draft]) -> Iterator[float]:
        """Each rule's share of the visits."""
        visits = self(drafts).score.visits
        undecided = self.conditions.all_perceptions
        for draft in drafts:
            decides = self.conditions.flags(draft.matched & undecided).view(bool)
            undecided &= ~draft.matched
            yield float(np.clip(visits[decides].sum() / visits.sum(), 0, 1))

    def _loss_under(self, shares: Floats) -> float | None:
        """The loss of a policy with a share of each choice, or None if it ever comes to a barred one."""
        model = self.model
        visits = model.visits_under(shares)
        if ((shares * model.is_barred).any(axis=1) & (visits > UNVISITED)).any():
            return None
        return float(visits @ (shares * model.regrets).sum(axis=1))

    def losses_without(self, drafts: Sequence[Draft]) -> Iterator[float | None]:
        """The value that is lost without each rule. Without the last, a choice is drawn at random in its stead.

        It is None where that would come to a barred choice, since the model has no value for one.
        """
        one_hot = np.eye(len(self.model.acts))
        whole_list = one_hot[self.choices(drafts)]
        whole_loss = self._loss_under(whole_list)
        undecided = self.conditions.all_perceptions
        for position, draft in enumerate(drafts):
            if position < len(drafts) - 1:
                shares = one_hot[self.choices([*drafts[:position], *drafts[position + 1 :]])]
                undecided &= ~draft.matched
            else:
                reaches_last = self.conditions.flags(undecided).view(bool)
                shares = np.where(reaches_last[:, None], 1 / len(self.model.acts), whole_list)
            loss = self._loss_under(shares)
            yield None if whole_loss is None or loss is None else loss - whole_loss
