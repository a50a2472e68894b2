"""Leaving out of a list every rule, test and symbol that the evidence does not bear out."""

from collections.abc import Iterator

import numpy as np

from alcs_db.policies.conditions import Attribute, Tests, ends, members, span
from alcs_db.policies.scoring import Scored, Scorer

_BORNE_OUT = 1.5  # A part of a list must gain this many standard errors to stay.


def _simpler_tests(attribute: Attribute, symbols: int) -> Iterator[int]:
    """No test at all; and then a range with one end left open, or each single symbol of several."""
    yield attribute.all_symbols
    first, last = ends(symbols)
    highest = len(attribute.symbols) - 1
    if attribute.ordered and 0 < first < last < highest:
        yield span(0, last)
        yield span(first, highest)
    if not attribute.ordered and first < last:
        for symbol in members(symbols):
            yield 1 << symbol


class _Pruning:
    def __init__(self, scorer: Scorer, start: Scored, most_loss: float) -> None:
        self._scorer = scorer
        self._current = start
        self._most_loss = max(most_loss, start.loss) + scorer.model.tie

    def _error_of_gap(self, changed: Scored) -> float:
        """The standard error of the gap between two lists' values, from the perceptions where they differ."""
        errors = self._scorer.model.errors
        old_choices = self._scorer.choices(self._current.drafts)
        new_choices = self._scorer.choices(changed.drafts)
        differing = np.flatnonzero(old_choices != new_choices)
        visits = (self._current.score.visits[differing] + changed.score.visits[differing]) / 2
        variances = errors[differing, old_choices[differing]] ** 2 + errors[differing, new_choices[differing]] ** 2
        return float(np.sqrt(visits**2 @ variances))

    def _try(self, position: int, tests: Tests | None) -> bool:
        """Give a rule these tests, or with None drop it, unless that loses more than chance explains. Say if it did."""
        drafts = list(self._current.drafts)
        if tests is None:
            del drafts[position]
        else:
            drafts[position] = self._scorer.conditions.draft(tests, drafts[position].choice)
        changed = self._scorer.within(self._most_loss, drafts, self._current)
        if changed is None:
            return False
        gap = changed.loss - self._current.loss
        is_taken = gap <= self._scorer.model.tie or gap <= _BORNE_OUT * self._error_of_gap(changed)
        if is_taken:
            self._current = changed
        return is_taken

    def _prune_test(self, position: int, tested: int, symbols: int) -> None:
        attribute = self._scorer.conditions.attributes[tested]
        tests = self._current.drafts[position].tests
        for simpler in _simpler_tests(attribute, symbols):
            if self._try(position, tests | {tested: simpler}):
                return
        if not attribute.ordered:
            for symbol in members(symbols):
                fewer = symbols & ~(1 << symbol)
                if fewer and self._try(position, tests | {tested: fewer}):
                    symbols = fewer

    def _prune_rule(self, position: int) -> None:
        if not self._try(position, None):
            for attribute, symbols in self._current.drafts[position].tests.items():
                self._prune_test(position, attribute, symbols)

    def result(self, effort: float) -> Scored:
        """The list once nothing more can go, or the `effort` is spent. It ends at its first rule without tests."""
        end = self._scorer.effort + effort
        before = None
        while self._current is not before:
            before = self._current
            for position in reversed(range(len(before.drafts) - 1)):
                if self._scorer.effort < end:
                    self._prune_rule(position)
        drafts = self._current.drafts
        last = next(position for position, draft in enumerate(drafts) if not draft.tests)
        return Scored(drafts[: last + 1], self._current.score)


def pruned(scorer: Scorer, scored: Scored, most_loss: float, effort: float) -> Scored:
    """The list without what gains nothing; and then without what may be luck, while it loses at most `most_loss`."""
    tidy = _Pruning(scorer, scored, scored.loss).result(effort)
    if most_loss <= tidy.loss + scorer.model.tie:
        return tidy
    return _Pruning(scorer, tidy, most_loss).result(effort)
