"""The best list of each length that can be found for a model."""

import math
from collections.abc import Sequence
from functools import cached_property
from random import Random

import numpy as np

from alcs_db.inference.record import Floats
from alcs_db.policies.annealing import anneal
from alcs_db.policies.conditions import Conditions, Draft, bits_of
from alcs_db.policies.covering import cover
from alcs_db.policies.model import Choices, Flags, LearnedModel
from alcs_db.policies.pruning import pruned
from alcs_db.policies.scoring import UNVISITED, Scored, Scorer

_EFFORT_PER_PERCEPTION = 8_000  # for each stage of a search, as the model counts effort
_EFFORT = (100_000, 3_000_000)  # the least and the most
_TRIES = 12  # at each rule of a cover
_FRESH_STARTS = 12  # under a budget, where the best list may be nothing like a longer one
_MOST_LENGTHS = 40
_USUAL_STAGES = 5  # for the progress that is shown
_PRUNING_STAGES = 2
_MOST_SOLVED_TO_SHORTEN = (
    40  # rules. From a longer list they are dropped by an estimate, since solving for each is slow.
)
TOLERANCES_LOST = 2  # A list loses up to one tolerance by being short, and one more by being pruned.


class Search:
    def __init__(
        self, model: LearnedModel, ordered: Sequence[bool], seed: int, effort: float = 1, tolerance: float | None = None
    ) -> None:
        """`effort` is a share of the usual. A list that loses no more than `tolerance` counts as playing as well."""
        self.model, self.conditions = model, Conditions(model.perceptions, ordered)
        self._effort = effort * float(np.clip(_EFFORT_PER_PERCEPTION * len(model.perceptions), *_EFFORT))
        self.scorer = Scorer(model, self.conditions, _USUAL_STAGES * self._effort)
        self.tolerance = model.tolerance(seed) if tolerance is None else tolerance + model.tie
        self._random, self._noise = Random(seed), np.random.default_rng(seed)
        self._best: dict[int, Scored] = {}
        for choice in range(len(model.acts)):
            self._offer(self.scorer([self.conditions.draft({}, choice)]))

    def _offer(self, found: Scored) -> Scored:
        if (known := self._best.get(len(found.drafts))) is None or found.loss <= known.loss:
            self._best[len(found.drafts)] = found
        return found

    def _covered(self, acceptable: Flags, wanted: Flags, first: Sequence[Draft], tries: int) -> Scored:
        """A list with an acceptable choice at each wanted perception, and with no barred choice at any."""
        barred = self.model.is_barred
        columns = [bits_of(column) for column in ((acceptable | ~wanted[:, None]) & ~barred).T]
        drafts = cover(self.conditions, columns, bits_of(wanted | barred.any(axis=1)), first, tries, self._random)
        self.scorer.spend(tries * max(1, len(drafts) - len(first)) * self.conditions.growing_cost)
        return self._offer(self.scorer(drafts))

    def _losing_nothing(self, visits: Floats, first: Sequence[Draft], tries: int) -> Scored:
        """Any best choice will do, as long as it keeps to the perceptions that these visits cover."""
        wanted = visits > UNVISITED
        strays = (self.model.onward @ ~wanted).reshape(self.model.shape)
        strays = np.where(self.model.regrets == 0, strays, np.inf)
        return self._covered(strays == strays.min(axis=1, keepdims=True), wanted, first, tries)

    def _a_best_policy(self) -> Choices:
        return np.asarray(
            np.where(self.model.regrets == 0, self._noise.random(len(self.model.acts)), -1).argmax(axis=1)
        )

    @cached_property
    def covered(self) -> Scored:
        """Lists that lose nothing, each rebuilt from part of the shortest so far; and some that lose a little."""
        model, random, end = self.model, self._random, self.scorer.effort + self._effort
        ties = model.regrets == 0
        visits = model.visits_by(ties / ties.sum(axis=1, keepdims=True))
        exact = self._losing_nothing(model.visits(self._a_best_policy()), (), 2)
        tries = int(np.clip(self._effort / (4 * len(exact.drafts) * self.conditions.growing_cost), 1, _TRIES))
        while self.scorer.effort < end and len(exact.drafts) > 1:
            if self.tolerance > 2 * model.tie and random.random() < 0.5:
                acceptable = visits[:, None] * model.regrets <= self.tolerance * 10 ** random.uniform(-2, 1)
                self._covered(acceptable, np.asarray(~acceptable.all(axis=1)), (), tries)
                continue
            kept, kind = exact.drafts[: random.randrange(len(exact.drafts))], random.random()
            kept = [draft for draft in kept if random.random() < 0.9]
            own = exact.score.visits if kind < 0.5 else visits if kind < 0.75 else model.visits(self._a_best_policy())
            found = self._losing_nothing(own, kept, tries)
            exact = found if len(found.drafts) <= len(exact.drafts) else exact
        return exact

    def _costs_of_dropping(self, found: Scored) -> Floats:
        """For each rule but the last, what its perceptions would lose at the next one, if visits stayed as they are."""
        model, drafts = self.model, found.drafts
        matches = self.conditions.flags_of([draft.matched for draft in drafts]).view(bool)
        at, first = np.arange(matches.shape[1]), matches.argmax(axis=0)
        matches[first, at], matches[-1] = False, True
        choices = np.array([draft.choice for draft in drafts])
        costs = found.score.visits[:, None] * model.regrets + self.scorer.breach_cost * model.is_barred
        self.scorer.spend(matches.size / 200)
        rises = costs[at, choices[matches.argmax(axis=0)]] - costs[at, choices[first]]
        return np.bincount(first, rises, len(drafts))[:-1].astype(float)

    def _shortened(self, longer: Scored, length: int) -> Scored:
        """Without the rules whose perceptions lose least by falling through to the next."""
        while (count := len(longer.drafts)) > max(length, _MOST_SOLVED_TO_SHORTEN):
            dropped = np.argsort(self._costs_of_dropping(longer), kind="stable")[: math.ceil((count - length) / 4)]
            longer = self._offer(self.scorer([draft for at, draft in enumerate(longer.drafts) if at not in dropped]))
        while (count := len(longer.drafts)) > length:
            shorter = [[*longer.drafts[:at], *longer.drafts[at + 1 :]] for at in range(count - 1)]
            shorter.append([*longer.drafts[:-2], self.conditions.draft({}, longer.drafts[-2].choice)])
            longer = self._offer(min((self.scorer(one, longer) for one in shorter), key=lambda one: one.loss))
        return longer

    def _improve(self, length: int, start: Scored, effort: float, enough: float) -> Scored:
        if len(start.drafts) > length:
            start = self._shortened(start, length)
        idle = [start.drafts[-1]] * (length - len(start.drafts))
        return self._offer(
            anneal(self.scorer, Scored([*start.drafts, *idle], start.score), enough, effort, self._random)
        )

    def _passing(self) -> Scored:
        floor = max(self.tolerance, min(found.loss for found in self._best.values()))
        return next(found for _, found in sorted(self._best.items()) if found.loss <= floor)

    def _shortest(self) -> Scored:
        """It goes on for as long as it has lately found a shorter one."""
        end, latest = self.scorer.effort + 5 * self._effort, self.scorer.effort
        while (
            self.scorer.effort < min(end, latest + 2 * self._effort) and (length := len(self._passing().drafts) - 1) > 1
        ):
            start = self._best.get(length) if self._random.random() < 0.3 else None
            if self._improve(length, start or self._passing(), self._effort / 4, self.tolerance).loss <= self.tolerance:
                latest = self.scorer.effort
        found = self._passing()
        return self._improve(len(found.drafts), found, self._effort / 2, self.model.tie)

    def best(self, most: int | None, quickly: bool = False) -> Scored:
        """The shortest list found that loses no more than the tolerance; or if that has over `most` rules, the best."""
        found = self.covered and (self._passing() if quickly else self._shortest())
        if most is None or len(found.drafts) <= most:
            return found
        self.sweep(len(found.drafts))
        for _ in range(0 if quickly else _FRESH_STARTS):
            alone = self.scorer([self.conditions.draft({}, self._random.randrange(len(self.model.acts)))])
            self._improve(most, alone, self._effort / _FRESH_STARTS, self.model.tie)
        for start in () if quickly else (most, most + 1, most - 1, most + 2, most):
            self._improve(most, self._within(max(1, start)), self._effort / 2, self.model.tie)
        return self._within(most)

    def pruned(self, found: Scored) -> Scored:
        return pruned(self.scorer, found, TOLERANCES_LOST * self.tolerance, _PRUNING_STAGES * self._effort)

    def _lengths(self, longest: int) -> list[int]:
        some = np.geomspace(1, longest, _MOST_LENGTHS).round() if longest > _MOST_LENGTHS else range(1, longest + 1)
        return sorted(set(map(int, some)))

    def _within(self, length: int) -> Scored:
        """The best list found of at most this length."""
        return min((found for own, found in sorted(self._best.items()) if own <= length), key=lambda found: found.loss)

    def sweep(self, longest: int, effort: float = 1) -> list[Scored]:
        """Down from the longest, and up again. Gives each list that is better than all shorter ones."""
        lengths, last = self._lengths(longest), self._passing()
        each = 2 * effort * self._effort / len(lengths)
        for length in reversed(lengths):
            last = self._improve(length, last, each, self.model.tie)
        for length in lengths[1:]:
            self._improve(length, self._within(length - 1), each, self.model.tie)
        return [self._within(length) for length in lengths if len(self._within(length).drafts) == length]
