"""Which attributes the evidence shows to matter.

An attribute matters if it helps to predict the reward, the end of a trial, or the next value of one that matters. In
a log it also matters if the logged action depends on it. A plan that told the others apart would split its evidence
among them, and then take differences of luck for differences of value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from alcs_db.inference.record import Floats, Numbers, Record, View, numbered, one_of_each
from alcs_db.progress import Work

# Evidence is the log of a Bayes factor.
_CONVINCING_ODDS = 30  # for each attribute that is tried
_SUSPICIOUS = np.log(20)
_WELL_REFUTED = -np.log(100)
_SKILLED = 4  # the concentration at which perceptions differ in their actions as they do under a modest skill
_CONCENTRATIONS = (0.5, 4, 32, 256)  # How many steps it takes for a part of a cell to show that it differs.
_SHARES_AFFECTED = (0.03, 0.5)  # An attribute may matter in a few cells, or in most.
_ENOUGH_REPEATS = 20  # steps that repeat an earlier one's perception and action, to show that nothing is left to chance
_ENOUGH_TO_POOL = 10  # steps for each perception and action
_SELDOM = 0.3  # the share of steps whose symbol comes only once
_FEW_MORE = 1.1  # times as many perceptions
_MOST_WORK = 100_000_000  # transitions times tests, after which every attribute is kept
_ROUNDING = 1e-12


class Target(Protocol):
    """Something to predict, for each transition."""

    @property
    def given(self) -> Numbers:
        """What is known besides the perception: the action, unless that is the target."""

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        """[concentration, cell]: the log of how much better the cell's parts predict than the cell as a whole."""

    def varies_within(self, cells: Numbers) -> bool: ...


@dataclass(frozen=True)
class Category:
    """Each part draws its own chances from a Dirichlet distribution around those of its cell."""

    given: Numbers
    rows: Numbers  # the transition of each entry below
    values: Numbers
    counts: Floats

    @classmethod
    def of(cls, given: Numbers, rows: Numbers, values: Numbers, counts: Floats) -> "Category":
        return cls(given, rows[counts > 0], values[counts > 0], counts[counts > 0])

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        size, cells, parts = cells.max() + 1, cells[self.rows], parts[self.rows]
        in_cell, in_part = numbered(cells, self.values), numbered(parts, self.values)
        examples, counts = one_of_each(in_part), np.bincount(in_part, self.counts)
        chances = (np.bincount(in_cell, self.counts)[in_cell] / np.bincount(cells, self.counts)[cells])[examples]
        part_counts, cell_of_part = np.bincount(parts, self.counts), cells[one_of_each(parts)]
        found = []
        for weight in _CONCENTRATIONS:
            by_value = gammaln(weight * chances + counts) - gammaln(weight * chances) - counts * np.log(chances)
            by_part = gammaln(weight) - gammaln(weight + part_counts)
            found.append(np.bincount(cells[examples], by_value, size) + np.bincount(cell_of_part, by_part, size))
        return np.array(found)

    def varies_within(self, cells: Numbers) -> bool:
        cells = cells[self.rows]
        return bool((self.values != self.values[one_of_each(cells)[cells]]).any())


@dataclass(frozen=True)
class Reward:
    """Each part draws its own mean from a normal distribution around that of its cell."""

    given: Numbers
    record: Record

    def _spread(self, cells: Numbers) -> tuple[Floats, Floats]:
        """Each transition's distance from its cell's mean, and each cell's variance."""
        record, counts = self.record, np.bincount(cells, self.record.count)
        gaps = record.reward - (np.bincount(cells, record.count * record.reward) / counts)[cells]
        variances = np.bincount(cells, record.count * (gaps**2 + record.reward_variance)) / counts
        return gaps, np.where(variances > _ROUNDING * np.abs(record.reward).max() ** 2, variances, 0)

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        (gaps, variances), count = self._spread(cells), self.record.count
        cell_of_part, part_counts = cells[one_of_each(parts)], np.bincount(parts, count)
        squares = np.bincount(parts, count * gaps) ** 2 / np.where(variances, variances, np.inf)[cell_of_part]
        # Rewards are seldom normal, and one rare prize must not count for more than picking out its step would.
        most = part_counts * np.log(np.bincount(cells, count)[cell_of_part] / part_counts)
        found = []
        for weight in _CONCENTRATIONS:
            by_part = np.minimum(squares / (part_counts + weight) / 2, most) - np.log1p(part_counts / weight) / 2
            found.append(np.where(variances, np.bincount(cell_of_part, by_part), 0))
        return np.array(found)

    def varies_within(self, cells: Numbers) -> bool:
        return bool(self._spread(cells)[1].any())


def _log_bayes_factor(target: Target, known: Numbers, finer: Numbers) -> float:
    """For the claim that the target depends on `finer`, where `known` is given. Both are for each transition."""
    cells = numbered(known, target.given)
    by_cell = target.evidence(cells, numbered(cells, finer))
    mixed = (np.logaddexp(np.log1p(-share), np.log(share) + by_cell).sum(axis=1) for share in _SHARES_AFFECTED)
    return float(max(by_cell.sum(axis=1).max(), *(sums.max() for sums in mixed)))


def _action_target(record: Record) -> Category:
    return Category.of(np.zeros_like(record.action), np.arange(len(record.count)), record.action, record.count)


def _targets(record: Record, attributes: Sequence[int], with_action: bool) -> Iterator[Target]:
    rows, going_on = np.arange(len(record.count)), record.count - record.terminated
    yield Reward(record.action, record)
    ends = np.repeat([0, 1], len(rows))
    yield Category.of(record.action, np.tile(rows, 2), ends, np.append(going_on, record.terminated))
    if with_action:
        yield _action_target(record)
    for attribute in attributes if going_on.any() else ():
        yield Category.of(record.action, rows, record.codes[record.following, attribute], going_on)


def _evidence_of_skill(record: Record, known: Numbers, finer: Numbers) -> float:
    """For the claim that the actions depend on `finer` throughout, as a skilled player's would."""
    cells = numbered(known)
    return float(_action_target(record).evidence(cells, numbered(cells, finer))[_CONCENTRATIONS.index(_SKILLED)].sum())


def actions_ignore_perceptions(record: Record) -> bool:
    """Whether the record shows that its actions were drawn without a look at the perception, as in random play.

    That it shows nothing else is not enough, since a short log of skilled play does not either.
    """
    target, nothing = _action_target(record), np.zeros_like(record.here)
    columns = (record.here, *record.codes[record.here].T)
    if any(_log_bayes_factor(target, nothing, column) >= _SUSPICIOUS for column in columns):
        return False
    return bool(_evidence_of_skill(record, nothing, record.here) <= _WELL_REFUTED)


def actions_depend_on(record: Record, attributes: Sequence[int]) -> bool:
    """Whether there is any sign that these attributes swayed the recorded actions, beyond what the others did."""
    codes, target = record.codes[record.here], _action_target(record)
    others = numbered(np.zeros_like(record.here), *np.delete(codes, attributes, axis=1).T)
    columns = (record.here, *codes[:, attributes].T)
    return any(_log_bayes_factor(target, others, column) >= _SUSPICIOUS for column in columns)


def shows_chance(record: Record) -> bool:
    """Whether the same action at the same perception has ever had different outcomes."""
    pairs = numbered(record.here, record.action)
    arrivals = Category.of(record.action, np.arange(len(pairs)), record.following, record.count)
    return any(target.varies_within(pairs) for target in (arrivals, *_targets(record, (), False)))


def is_without_chance(record: Record) -> bool:
    """Whether enough steps repeat an earlier perception and action to show that the outcome is always the same."""
    repeats = record.count.sum() - (numbered(record.here, record.action).max() + 1)
    return bool(repeats >= _ENOUGH_REPEATS and not shows_chance(record))


class _Selection:
    """Forward selection, with a last test of all the remaining attributes together."""

    def __init__(self, record: Record, with_action: bool) -> None:
        self.record, self.with_action, self.kept = record, with_action, list[int]()
        self.groups = np.zeros(len(record.perceptions), np.intp)  # of the perceptions that are alike so far
        self.work = Work("Finding the attributes that matter", _MOST_WORK)
        self._convincing = np.log(_CONVINCING_ODDS * record.codes.shape[1])
        self.tried_pairs = numbered(record.here, record.action).max() + 1  # of a perception and an action
        self.repeats = record.count.sum() - self.tried_pairs

    def undecided(self) -> list[int]:
        """The attributes that tell more perceptions apart than the kept ones do."""
        codes = self.record.codes
        return np.flatnonzero((codes != codes[one_of_each(self.groups)[self.groups]]).any(axis=0)).tolist()

    def keep(self, attributes: Sequence[int]) -> None:
        self.kept += attributes
        self.groups = numbered(self.groups, *self.record.codes[:, attributes].T)

    def _evidence(self, target: Target, by_perception: Numbers) -> float:
        self.work.advance(len(here := self.record.here))
        return _log_bayes_factor(target, self.groups[here], by_perception[here])

    def _is_left_open(self, target: Target) -> bool:
        return target.varies_within(numbered(self.groups[self.record.here], target.given))

    def explain(self, target: Target) -> None:
        """Keep attributes until the others add nothing to the prediction of the target."""
        record = self.record
        # If the whole perception always settles the target, a single exception proves that something is missing.
        is_settled = self.repeats >= _ENOUGH_REPEATS and not target.varies_within(numbered(record.here, target.given))
        while (undecided := self.undecided()) and self._is_left_open(target):
            if self.work.done > _MOST_WORK:
                return self.keep(undecided)
            evidence = {attribute: self._evidence(target, record.codes[:, attribute]) for attribute in undecided}
            best, *others = sorted(evidence, key=evidence.__getitem__, reverse=True)
            if evidence[best] < self._convincing and not is_settled:
                matter_jointly = self._evidence(target, np.arange(len(self.groups))) >= self._convincing
                return self.keep(undecided) if matter_jointly else None
            self.keep([best])
            for attribute in (other for other in others if evidence[other] >= self._convincing):
                if self._evidence(target, record.codes[:, attribute]) >= self._convincing:
                    self.keep([attribute])
        return None

    def keep_what_costs_little(self) -> None:
        """An attribute that nearly follows from the kept ones splits no evidence, and may be the best one to test."""
        acting = np.flatnonzero(self.record.visits)
        for attribute in self.undecided():
            groups, symbols = self.groups[acting], self.record.codes[acting, attribute]
            if numbered(groups, symbols).max() + 1 <= _FEW_MORE * len(np.unique(groups)):
                self.keep([attribute])

    def identifiers(self) -> frozenset[int]:
        """The undecided attributes whose symbols seldom recur, as a ticket's number. One that stands alone is none."""
        record = self.record
        met_once = [np.sum(np.bincount(column, record.visits) == 1) for column in record.codes.T]
        seldom = frozenset(np.flatnonzero(np.array(met_once) > _SELDOM * record.visits.sum()).tolist())
        return frozenset() if len(seldom) == len(met_once) else seldom.intersection(self.undecided())

    def keep_what_actions_may_depend_on(self) -> None:
        """A list that could not see what a log's player saw might fall far behind, so here any lean is enough."""
        here, codes, identifiers = self.record.here, self.record.codes, self.identifiers()
        if self._is_left_open(_action_target(self.record)):
            doubtful = [attribute for attribute in self.undecided() if attribute not in identifiers]
            self.keep(
                [one for one in doubtful if _evidence_of_skill(self.record, self.groups[here], codes[here, one]) > 0]
            )


def irrelevant_attributes(record: Record, with_action: bool) -> frozenset[int]:
    """Those that can be left out. With `with_action`, any that the recorded actions depend on are kept."""
    if is_without_chance(record):
        return frozenset()  # Where there is no luck, a plan cannot mistake it for anything.
    selection, before = _Selection(record, with_action), None
    while before != selection.kept:
        before = list(selection.kept)
        for target in _targets(record, before, with_action):
            selection.explain(target)
    if with_action:
        selection.keep_what_actions_may_depend_on()
    selection.keep_what_costs_little()
    identifiers = selection.identifiers()
    is_short = record.count.sum() < _ENOUGH_TO_POOL * selection.tried_pairs
    if with_action and is_short and not selection.kept and not record.has_single_steps:
        return identifiers  # One action throughout can go round in circles, and a log has no play to show that.
    steps_per_pair = record.count.sum() / (numbered(selection.groups[record.here], record.action).max() + 1)
    is_thin = not selection.kept or steps_per_pair < _ENOUGH_TO_POOL
    if is_thin and not shows_chance(record.seen_through(View(identifiers))):
        return identifiers  # A few steps that never disagree may be an exact table, in which every attribute counts.
    return frozenset(selection.undecided())
