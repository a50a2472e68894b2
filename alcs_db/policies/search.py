"""The best list of each length that can be found for a model.

A search first covers the perceptions with lists that lose nothing. It then shortens the best of those by a rule at a
time and anneals it, for as long as the loss stays within a tolerance.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from random import Random

import numpy as np

from alcs_db.inference.record import Flags, Floats
from alcs_db.policies.annealing import anneal
from alcs_db.policies.conditions import Conditions, Draft, bits_of
from alcs_db.policies.covering import cover
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.pruning import pruned
from alcs_db.policies.scoring import UNVISITED, Scored, Scorer

TOLERANCES_LOST = 2  # A list loses up to one tolerance by being short, and one more by being pruned.

# The effort of one stage of a search grows with the model, between two bounds. The units are those of `solving.py`.
_EFFORT_PER_PERCEPTION = 8_000
_LEAST_EFFORT = 100_000
_MOST_EFFORT = 3_000_000


class _Stages:
    """The effort of each part of a search, in stages."""

    COVERING = 1
    SHORTENING = 5  # at most
    SHORTENING_IN_VAIN = 2  # Shortening stops after so much without a shorter list.
    ONE_RULE_FEWER = 0.25
    POLISHING = 0.5
    FRESH_STARTS = 1
    SWEEPING = 2  # for each direction
    PRUNING = 2
    USUALLY_IN_ALL = 5  # for the progress that is shown


_FIRST_TRIES = 2  # at each rule of the first cover
_MOST_TRIES = 12  # at each rule of a later cover
_FEWEST_COVERS = 4  # The tries are cut down so that the effort of covering allows about so many.
_CHANCE_OF_A_LOOSE_COVER = 0.5  # that a cover may lose a little, where the tolerance allows that
_LOOSENESS = (-2, 1)  # A loose cover may lose, at each perception, the tolerance times 10 to a power between these.
_CHANCE_TO_KEEP_A_RULE = 0.9  # among the first rules of the cover that is rebuilt
# A cover is rebuilt for the perceptions that some policy visits. A draw below the first bound takes the cover's own,
# one below the second takes those of all best policies, and any other takes those of one best policy.
_OWN_VISITS = 0.5
_ALL_BEST_VISITS = 0.75
_CHANCE_TO_RESUME = 0.3  # that shortening goes on from the best list of the shorter length
_FRESH_STARTS = 12  # Under a limit on the rules, the best list may be nothing like a longer one.
_POLISHED_FROM = (0, 1, -1, 2, 0)  # A limited list is polished from the best lists of so many more rules, in turn.
_MOST_LENGTHS = 40  # in a sweep
_MOST_SOLVED_TO_SHORTEN = 40  # From a list of more rules, they are dropped by an estimate, since solving is slow.
_SHARE_DROPPED_AT_ONCE = 0.25  # of the surplus rules, before they are estimated again


class Search:
    def __init__(
        self, model: LearnedModel, ordered: Sequence[bool], seed: int, effort: float = 1, tolerance: float | None = None
    ) -> None:
        """`effort` is a share of the usual. A list that loses no more than `tolerance` counts as playing as well.

        By default, the tolerance is the lead that a plan gains by luck.
        """
        self.model = model
        self.conditions = Conditions(model.perceptions, ordered)
        usual_effort = float(np.clip(_EFFORT_PER_PERCEPTION * len(model.perceptions), _LEAST_EFFORT, _MOST_EFFORT))
        self._stage = effort * usual_effort
        self.scorer = Scorer(model, self.conditions, _Stages.USUALLY_IN_ALL * self._stage)
        self.tolerance = model.lead_by_luck(seed) if tolerance is None else tolerance + model.tie
        self._random = Random(seed)
        self._tie_breaker = np.random.default_rng(seed)
        self._best_by_length: dict[int, Scored] = {}
        for choice in range(len(model.acts)):
            self._remember(self._single_rule(choice))

    def _single_rule(self, choice: int) -> Scored:
        return self.scorer([self.conditions.draft({}, choice)])

    def _remember(self, scored: Scored) -> Scored:
        """Keep the list if none of its length is better. It is given back in either case."""
        rival = self._best_by_length.get(len(scored.drafts))
        if rival is None or scored.loss <= rival.loss:
            self._best_by_length[len(scored.drafts)] = scored
        return scored

    def _cover(self, is_acceptable: Flags, is_wanted: Flags, first: Sequence[Draft], tries: int) -> Scored:
        """A list with an acceptable choice at each wanted perception, and with no barred choice at any."""
        is_barred = self.model.is_barred
        acceptable = [bits_of(column) for column in ((is_acceptable | ~is_wanted[:, None]) & ~is_barred).T]
        wanted = bits_of(is_wanted | is_barred.any(axis=1))
        drafts = cover(self.conditions, acceptable, wanted, first, tries, self._random)
        self.scorer.spend(tries * max(1, len(drafts) - len(first)) * self.conditions.growing_effort)
        return self._remember(self.scorer(drafts))

    def _exact_cover(self, visits: Floats, first: Sequence[Draft], tries: int) -> Scored:
        """A list that loses nothing. Any best choice will do, as long as it keeps to the perceptions with `visits`."""
        is_wanted = visits > UNVISITED
        straying = (self.model.onward @ ~is_wanted).reshape(self.model.shape)
        straying = np.where(self.model.regrets == 0, straying, np.inf)
        return self._cover(straying == straying.min(axis=1, keepdims=True), is_wanted, first, tries)

    def _loose_cover(self, visits: Floats, tries: int) -> None:
        """Try a list that may lose a little at each perception."""
        allowed_loss = self.tolerance * 10 ** self._random.uniform(*_LOOSENESS)
        is_acceptable = visits[:, None] * self.model.regrets <= allowed_loss
        self._cover(is_acceptable, np.asarray(~is_acceptable.all(axis=1)), (), tries)

    def _visits_of_a_best_policy(self) -> Floats:
        """The visits of a policy that breaks ties among the best choices by a random ranking."""
        ranking = self._tie_breaker.random(len(self.model.acts))
        return self.model.visits(np.where(self.model.regrets == 0, ranking, -1).argmax(axis=1))

    def _rebuilt(self, exact: Scored, all_best_visits: Floats, tries: int) -> Scored:
        """Another exact cover, which begins with some of this one's first rules."""
        random = self._random
        first_rules = exact.drafts[: random.randrange(len(exact.drafts))]
        draw = random.random()
        kept = [draft for draft in first_rules if random.random() < _CHANCE_TO_KEEP_A_RULE]
        if draw < _OWN_VISITS:
            visits = exact.score.visits
        elif draw < _ALL_BEST_VISITS:
            visits = all_best_visits
        else:
            visits = self._visits_of_a_best_policy()
        return self._exact_cover(visits, kept, tries)

    @cached_property
    def covered(self) -> Scored:
        """The shortest cover that loses nothing. Some that lose a little are tried on the way, and remembered."""
        model = self.model
        effort = _Stages.COVERING * self._stage
        end = self.scorer.effort + effort
        is_best = model.regrets == 0
        all_best_visits = model.visits_under(is_best / is_best.sum(axis=1, keepdims=True))
        shortest = self._exact_cover(self._visits_of_a_best_policy(), (), _FIRST_TRIES)
        affordable_tries = effort / (_FEWEST_COVERS * len(shortest.drafts) * self.conditions.growing_effort)
        tries = int(np.clip(affordable_tries, 1, _MOST_TRIES))
        may_lose = self.tolerance > 2 * model.tie  # A tolerance of nothing is still one tie.
        while self.scorer.effort < end and len(shortest.drafts) > 1:
            if may_lose and self._random.random() < _CHANCE_OF_A_LOOSE_COVER:
                self._loose_cover(all_best_visits, tries)
            else:
                rebuilt = self._rebuilt(shortest, all_best_visits, tries)
                if len(rebuilt.drafts) <= len(shortest.drafts):
                    shortest = rebuilt
        return shortest

    def _costs_of_dropping(self, scored: Scored) -> Floats:
        """For each rule but the last, what its perceptions would lose at the next one, if visits stayed as they are."""
        model, drafts = self.model, scored.drafts
        perceptions = np.arange(len(model.perceptions))
        matches = self.conditions.flags_of([draft.matched for draft in drafts]).view(bool)
        deciding = matches.argmax(axis=0)
        matches[deciding, perceptions] = False
        matches[-1] = True
        next_deciding = matches.argmax(axis=0)
        self.scorer.spend(matches.size / 200)

        choices = np.array([draft.choice for draft in drafts])
        costs = scored.score.visits[:, None] * model.regrets + self.scorer.breach_cost * model.is_barred
        rises = costs[perceptions, choices[next_deciding]] - costs[perceptions, choices[deciding]]
        return np.bincount(deciding, rises, len(drafts))[:-1].astype(float)

    def _without_one_rule(self, longer: Scored) -> Scored:
        """The best list that lacks one of these rules. Without the last, the one before it loses its tests."""
        drafts = longer.drafts
        shorter = [[*drafts[:position], *drafts[position + 1 :]] for position in range(len(drafts) - 1)]
        shorter.append([*drafts[:-2], self.conditions.draft({}, drafts[-2].choice)])
        return min((self.scorer(rival, like=longer) for rival in shorter), key=lambda scored: scored.loss)

    def _shortened(self, scored: Scored, length: int) -> Scored:
        """The list cut to at most this length, by the rules whose perceptions lose least in falling through."""
        while len(scored.drafts) > max(length, _MOST_SOLVED_TO_SHORTEN):
            cheapest_first = np.argsort(self._costs_of_dropping(scored), kind="stable")
            dropped = cheapest_first[: math.ceil((len(scored.drafts) - length) * _SHARE_DROPPED_AT_ONCE)]
            kept = [draft for position, draft in enumerate(scored.drafts) if position not in dropped]
            scored = self._remember(self.scorer(kept))
        while len(scored.drafts) > length:
            scored = self._remember(self._without_one_rule(scored))
        return scored

    def _improve(self, length: int, start: Scored, effort: float, good_enough: float | None = None) -> Scored:
        """Bring a list to this length and anneal it, until its loss is `good_enough` or else nothing."""
        start = self._shortened(start, length)
        spare_rules = [start.drafts[-1]] * (length - len(start.drafts))
        padded = Scored([*start.drafts, *spare_rules], start.score)
        good_enough = self.model.tie if good_enough is None else good_enough
        return self._remember(anneal(self.scorer, padded, good_enough, effort, self._random))

    def _shortest_so_far(self) -> Scored:
        """The shortest list that loses no more than the tolerance, or failing that no more than any other."""
        most_loss = max(self.tolerance, min(scored.loss for scored in self._best_by_length.values()))
        return next(scored for _, scored in sorted(self._best_by_length.items()) if scored.loss <= most_loss)

    def _shortest(self) -> Scored:
        """Try for one rule fewer for as long as that has lately succeeded, and polish the list that is left."""
        end = self.scorer.effort + _Stages.SHORTENING * self._stage
        last_success = self.scorer.effort
        while self.scorer.effort < min(end, last_success + _Stages.SHORTENING_IN_VAIN * self._stage):
            start = self._shortest_so_far()
            length = len(start.drafts) - 1
            if length <= 1:  # Every single rule has been scored already.
                break
            if self._random.random() < _CHANCE_TO_RESUME:
                start = self._best_by_length.get(length, start)
            shorter = self._improve(length, start, _Stages.ONE_RULE_FEWER * self._stage, self.tolerance)
            if shorter.loss <= self.tolerance:
                last_success = self.scorer.effort
        shortest = self._shortest_so_far()
        return self._improve(len(shortest.drafts), shortest, _Stages.POLISHING * self._stage)

    def _search_at(self, length: int) -> None:
        """Look for a better list of just this length, from scratch and from the best lists of the lengths near it."""
        for _ in range(_FRESH_STARTS):
            start = self._single_rule(self._random.randrange(len(self.model.acts)))
            self._improve(length, start, _Stages.FRESH_STARTS * self._stage / _FRESH_STARTS)
        for more_rules in _POLISHED_FROM:
            self._improve(length, self._best_within(max(1, length + more_rules)), _Stages.POLISHING * self._stage)

    def best(self, most_rules: int | None, quickly: bool = False) -> Scored:
        """The shortest list that loses no more than the tolerance. If that is too long, the best of `most_rules`."""
        self.covered  # noqa: B018 (The covers are what is shortened.)
        shortest = self._shortest_so_far() if quickly else self._shortest()
        if most_rules is None or len(shortest.drafts) <= most_rules:
            return shortest
        self.sweep(len(shortest.drafts))
        if not quickly:
            self._search_at(most_rules)
        return self._best_within(most_rules)

    def pruned(self, scored: Scored) -> Scored:
        return pruned(self.scorer, scored, TOLERANCES_LOST * self.tolerance, _Stages.PRUNING * self._stage)

    def _best_within(self, most_rules: int) -> Scored:
        """The best list so far of at most this length. The shorter wins a tie."""
        fitting = (scored for length, scored in sorted(self._best_by_length.items()) if length <= most_rules)
        return min(fitting, key=lambda scored: scored.loss)

    def sweep(self, longest: int, effort: float = 1) -> list[Scored]:
        """Each list that is better than all shorter ones, after a search down from the `longest` and up again."""
        lengths = _lengths_up_to(longest)
        effort_for_each = _Stages.SWEEPING * effort * self._stage / len(lengths)
        latest = self._shortest_so_far()
        for length in reversed(lengths):
            latest = self._improve(length, latest, effort_for_each)
        for length in lengths[1:]:
            self._improve(length, self._best_within(length - 1), effort_for_each)
        return [self._best_within(length) for length in lengths if len(self._best_within(length).drafts) == length]


def _lengths_up_to(longest: int) -> list[int]:
    """Every length, or where those are too many, lengths that grow by a constant factor."""
    if longest <= _MOST_LENGTHS:
        return list(range(1, longest + 1))
    return sorted(set(map(int, np.geomspace(1, longest, _MOST_LENGTHS).round())))
