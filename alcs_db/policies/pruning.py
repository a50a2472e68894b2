"""Leaving out of a list every rule, test and symbol that the evidence does not bear out."""

from collections.abc import Iterator

import numpy as np

from alcs_db.policies.conditions import Attribute, Draft, Tests, ends, members, span
from alcs_db.policies.scoring import Scored, Scorer

_BORNE_OUT = 1.5  # standard errors that a part of a list must gain


def _simpler(attribute: Attribute, symbols: int) -> Iterator[int]:
    first, last = ends(symbols)
    yield attribute.every
    if attribute.ordered and first < last and symbols & 1 == 0 and last < len(attribute.symbols) - 1:
        yield from (span(0, last), span(first, len(attribute.symbols) - 1))
    if not attribute.ordered and first < last:
        yield from (1 << symbol for symbol in members(symbols))


class _Pruning:
    def __init__(self, scorer: Scorer, found: Scored, most_loss: float) -> None:
        self.scorer, self.found, self.most_loss = scorer, found, max(most_loss, found.loss) + scorer.model.tie

    def _error_of_gap(self, changed: Scored) -> float:
        """The standard error of the gap between two lists' values, from the perceptions where they differ."""
        errors, ours, theirs = self.scorer.model.errors, *map(self.scorer.choices, (self.found.drafts, changed.drafts))
        at = np.flatnonzero(ours != theirs)
        visits = (self.found.score.visits[at] + changed.score.visits[at]) / 2
        return float(np.sqrt(visits**2 @ (errors[at, ours[at]] ** 2 + errors[at, theirs[at]] ** 2)))

    def _tried(self, position: int, tests: Tests | None) -> bool:
        """Give a rule these tests, or with None drop it, unless that loses more than chance explains."""
        drafts: list[Draft] = list(self.found.drafts)
        if tests is None:
            del drafts[position]
        else:
            drafts[position] = self.scorer.conditions.draft(tests, drafts[position].choice)
        if not (changed := self.scorer.within(self.most_loss, drafts, self.found)):
            return False
        gap = changed.loss - self.found.loss
        if gap <= self.scorer.model.tie or gap <= _BORNE_OUT * self._error_of_gap(changed):
            self.found = changed
        return self.found is changed

    def _prune_rule(self, position: int) -> None:
        if self._tried(position, None):
            return
        for at, symbols in self.found.drafts[position].tests.items():
            attribute, tests = self.scorer.conditions.attributes[at], self.found.drafts[position].tests
            if any(self._tried(position, tests | {at: simpler}) for simpler in _simpler(attribute, symbols)):
                continue
            for symbol in () if attribute.ordered else members(symbols):
                if fewer := (tests := self.found.drafts[position].tests)[at] & ~(1 << symbol):
                    self._tried(position, tests | {at: fewer})

    def result(self, effort: float) -> Scored:
        before, end = None, self.scorer.effort + effort
        while self.found is not before:
            before = self.found
            for position in reversed(range(len(before.drafts) - 1)):
                if self.scorer.effort < end:
                    self._prune_rule(position)
        last = next(position for position, draft in enumerate(self.found.drafts) if not draft.tests)
        return Scored(self.found.drafts[: last + 1], self.found.score)


def pruned(scorer: Scorer, found: Scored, most_loss: float, effort: float) -> Scored:
    """What costs nothing goes first. Then goes what may be luck, as long as the list loses at most `most_loss`."""
    tidy = _Pruning(scorer, found, found.loss).result(effort)
    return _Pruning(scorer, tidy, most_loss).result(effort) if most_loss > tidy.loss + scorer.model.tie else tidy
