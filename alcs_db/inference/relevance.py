"""Which attributes the evidence shows to matter.

An attribute matters if it helps to predict the reward, the end of a trial, or the next value of one that matters. In
a log it also matters if the logged action depends on it. A plan that told the others apart would split its evidence
among them, and then take differences of luck for differences of value.

Each test is a comparison of two ways to group the transitions. A cell is a group of transitions that agree in all
that is known so far, and its parts are the smaller groups that a further attribute cuts it into. Evidence is the log
of the Bayes factor by which the parts predict better than the whole cell.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import gammaln

from alcs_db.inference.record import Floats, Numbers, Record, View, example_rows, group_numbers
from alcs_db.progress import Work

_CONVINCING_ODDS = 30  # An attribute is kept at these odds times the number of attributes that are tried.
_SUSPICIOUS = np.log(20)
_WELL_REFUTED = -np.log(100)
_CONCENTRATIONS = (0.5, 4, 32, 256)  # Each is a guess at how many steps a part needs to show that it differs.
_SKILL_CONCENTRATION = 4  # At this one, perceptions differ in their actions as they do under a modest skill.
_SHARES_AFFECTED = (0.03, 0.5)  # An attribute may matter in a few cells, or in most.
_ENOUGH_REPEATS = 20  # So many steps must repeat an earlier perception and action to show that there is no chance.
_ENOUGH_STEPS_PER_PAIR = 10  # With fewer for each perception and action, a record is thin.
_IDENTIFIER_SHARE = 0.3  # An attribute is an identifier if more than this share of steps have a symbol of their own.
_CHEAP_SPLIT = 1.1  # An attribute costs little if it makes at most so many times as many perceptions.
_MOST_WORK = 100_000_000  # After so many transitions times tests, every attribute is kept.
_ROUNDING = 1e-12


class _Target(Protocol):
    """Something to predict for each transition."""

    @property
    def action(self) -> Numbers:
        """The action, which is known besides the perception. It is all 0 where the action is the target."""

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        """[concentration, cell]: the log of how much better the cell's parts predict than the cell as a whole."""

    def varies_within(self, cells: Numbers) -> bool:
        """Whether the target has different values in any one cell."""


@dataclass(frozen=True)
class _Category:
    """A target with a few values. Each part draws its chances from a Dirichlet distribution around its cell's."""

    action: Numbers
    # Each entry of these says that a transition had a value in so many steps.
    transitions: Numbers
    values: Numbers
    counts: Floats

    @classmethod
    def of(cls, action: Numbers, transitions: Numbers, values: Numbers, counts: Floats) -> "_Category":
        happened = counts > 0
        return cls(action, transitions[happened], values[happened], counts[happened])

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        cell_count = cells.max() + 1
        cells, parts = cells[self.transitions], parts[self.transitions]
        value_in_cell = group_numbers(cells, self.values)
        value_in_part = group_numbers(parts, self.values)
        cell_chances = np.bincount(value_in_cell, self.counts)[value_in_cell] / np.bincount(cells, self.counts)[cells]

        examples = example_rows(value_in_part)
        chances = cell_chances[examples]
        counts = np.bincount(value_in_part, self.counts)
        part_steps = np.bincount(parts, self.counts)
        cell_of_part = cells[example_rows(parts)]
        evidence = []
        for concentration in _CONCENTRATIONS:
            prior = concentration * chances
            by_value = gammaln(prior + counts) - gammaln(prior) - counts * np.log(chances)
            by_part = gammaln(concentration) - gammaln(concentration + part_steps)
            evidence.append(
                np.bincount(cells[examples], by_value, cell_count) + np.bincount(cell_of_part, by_part, cell_count)
            )
        return np.array(evidence)

    def varies_within(self, cells: Numbers) -> bool:
        cells = cells[self.transitions]
        return bool((self.values != self.values[example_rows(cells)[cells]]).any())


@dataclass(frozen=True)
class _Reward:
    """The reward as a target. Each part draws its mean from a normal distribution around its cell's."""

    record: Record

    @property
    def action(self) -> Numbers:
        return self.record.action

    def _spread(self, cells: Numbers) -> tuple[Floats, Floats]:
        """Each transition's distance from its cell's mean, and each cell's variance."""
        record = self.record
        cell_steps = np.bincount(cells, record.count)
        gaps = record.reward - (np.bincount(cells, record.count * record.reward) / cell_steps)[cells]
        variances = np.bincount(cells, record.count * (gaps**2 + record.reward_variance)) / cell_steps
        return gaps, np.where(variances > _ROUNDING * np.abs(record.reward).max() ** 2, variances, 0)

    def evidence(self, cells: Numbers, parts: Numbers) -> Floats:
        gaps, variances = self._spread(cells)
        steps = self.record.count
        cell_of_part = cells[example_rows(parts)]
        part_steps = np.bincount(parts, steps)
        squares = np.bincount(parts, steps * gaps) ** 2 / np.where(variances, variances, np.inf)[cell_of_part]
        # Rewards are seldom normal, and one rare prize must not count for more than picking out its step would.
        most_evidence = part_steps * np.log(np.bincount(cells, steps)[cell_of_part] / part_steps)
        evidence = []
        for concentration in _CONCENTRATIONS:
            better_fit = np.minimum(squares / (part_steps + concentration) / 2, most_evidence)
            by_part = better_fit - np.log1p(part_steps / concentration) / 2
            evidence.append(np.where(variances, np.bincount(cell_of_part, by_part), 0))
        return np.array(evidence)

    def varies_within(self, cells: Numbers) -> bool:
        _, variances = self._spread(cells)
        return bool(variances.any())


def _log_bayes_factor(target: _Target, known: Numbers, further: Numbers) -> float:
    """The evidence that the target depends on `further`, beyond `known`. Both have an entry for each transition."""
    cells = group_numbers(known, target.action)
    by_cell = target.evidence(cells, group_numbers(cells, further))
    in_all_cells = by_cell.sum(axis=1).max()
    in_some_cells = [
        np.logaddexp(np.log1p(-share), np.log(share) + by_cell).sum(axis=1).max() for share in _SHARES_AFFECTED
    ]
    return float(max(in_all_cells, *in_some_cells))


def _action_target(record: Record) -> _Category:
    return _Category.of(np.zeros_like(record.action), np.arange(len(record.count)), record.action, record.count)


def _ending_target(record: Record) -> _Category:
    transitions = np.arange(len(record.count))
    has_ended = np.repeat([0, 1], len(transitions))
    counts = np.append(record.count - record.terminated, record.terminated)
    return _Category.of(record.action, np.tile(transitions, 2), has_ended, counts)


def _targets(record: Record, attributes: Sequence[int], with_action: bool) -> Iterator[_Target]:
    """The reward, the end of a trial, the action if that is asked for, and the next symbols of the `attributes`."""
    yield _Reward(record)
    yield _ending_target(record)
    if with_action:
        yield _action_target(record)
    steps_going_on = record.count - record.terminated
    if steps_going_on.any():
        transitions = np.arange(len(record.count))
        for attribute in attributes:
            yield _Category.of(record.action, transitions, record.codes[record.following, attribute], steps_going_on)


def _evidence_of_skill(record: Record, known: Numbers, further: Numbers) -> float:
    """The evidence that the actions depend on `further` in every cell, as a skilled player's would."""
    cells = group_numbers(known)
    by_concentration = _action_target(record).evidence(cells, group_numbers(cells, further))
    return float(by_concentration[_CONCENTRATIONS.index(_SKILL_CONCENTRATION)].sum())


def _once_for_each_record(question: Callable[[Record], bool]) -> Callable[[Record], bool]:
    """Remember the answer for as long as the record lives. Several stages of planning ask, and it is slow to find."""
    answers = WeakKeyDictionary[Record, bool]()

    @wraps(question)
    def remembering(record: Record) -> bool:
        if record not in answers:
            answers[record] = question(record)
        return answers[record]

    return remembering


def actions_depend_on(record: Record, attributes: Sequence[int]) -> bool:
    """Whether there is any sign that these attributes swayed the recorded actions, beyond what the others did."""
    codes = record.codes[record.here]
    target = _action_target(record)
    other_attributes = group_numbers(np.zeros_like(record.here), *np.delete(codes, attributes, axis=1).T)
    suspects = (record.here, *codes[:, attributes].T)  # all of them together, and then each alone
    return any(_log_bayes_factor(target, other_attributes, suspect) >= _SUSPICIOUS for suspect in suspects)


@_once_for_each_record
def actions_ignore_perceptions(record: Record) -> bool:
    """Whether the record shows that its actions were drawn without a look at the perception, as in random play.

    To find no sign of skill is not enough, since a short log of skilled play shows none either.
    """
    if actions_depend_on(record, range(record.codes.shape[1])):
        return False
    return bool(_evidence_of_skill(record, np.zeros_like(record.here), record.here) <= _WELL_REFUTED)


@_once_for_each_record
def shows_chance(record: Record) -> bool:
    """Whether the same action at the same perception has ever had different outcomes."""
    next_perception = _Category.of(record.action, np.arange(len(record.count)), record.following, record.count)
    targets = (next_perception, _Reward(record), _ending_target(record))
    return any(target.varies_within(record.pairs) for target in targets)


def _has_enough_repeats(record: Record) -> bool:
    """Whether enough steps repeat an earlier perception and action that chance would have shown."""
    return bool(record.count.sum() - (record.pairs.max() + 1) >= _ENOUGH_REPEATS)


def _has_few_steps_for(record: Record, pairs: Numbers) -> bool:
    """Whether the record is thin, where `pairs` numbers each transition's perception and action."""
    return bool(record.count.sum() < _ENOUGH_STEPS_PER_PAIR * (pairs.max() + 1))


def is_without_chance(record: Record) -> bool:
    """Whether the record shows that an action at a perception always has the same outcome."""
    return _has_enough_repeats(record) and not shows_chance(record)


class _Selection:
    """Forward selection of attributes, with a last test of all the remaining ones together."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.kept: list[int] = []
        # Perceptions are in one group if they agree in all the kept attributes.
        self.groups = np.zeros(len(record.perceptions), np.intp)
        self._work = Work("Finding the attributes that matter", _MOST_WORK)
        self._convincing = np.log(_CONVINCING_ODDS * record.codes.shape[1])

    def undecided(self) -> list[int]:
        """The attributes that tell more perceptions apart than the kept ones do."""
        codes = self.record.codes
        differs_within_group = codes != codes[example_rows(self.groups)[self.groups]]
        return np.flatnonzero(differs_within_group.any(axis=0)).tolist()

    def _keep(self, attributes: Sequence[int]) -> None:
        self.kept += attributes
        self.groups = group_numbers(self.groups, *self.record.codes[:, attributes].T)

    def _evidence(self, target: _Target, by_perception: Numbers) -> float:
        here = self.record.here
        self._work.advance(len(here))
        return _log_bayes_factor(target, self.groups[here], by_perception[here])

    def _is_unexplained(self, target: _Target) -> bool:
        return target.varies_within(group_numbers(self.groups[self.record.here], target.action))

    def explain(self, target: _Target) -> None:
        """Keep attributes until the others add nothing to the prediction of the target."""
        record = self.record
        # If the whole perception always settles the target, a single exception proves that something is missing.
        is_settled = _has_enough_repeats(record) and not target.varies_within(group_numbers(record.here, target.action))
        while (undecided := self.undecided()) and self._is_unexplained(target):
            if self._work.done > _MOST_WORK:
                self._keep(undecided)
                return
            evidence = {attribute: self._evidence(target, record.codes[:, attribute]) for attribute in undecided}
            best, *others = sorted(evidence, key=evidence.__getitem__, reverse=True)
            if evidence[best] < self._convincing and not is_settled:
                whole_perception = np.arange(len(record.perceptions))
                if self._evidence(target, whole_perception) >= self._convincing:
                    self._keep(undecided)
                return
            self._keep([best])
            # An attribute that convinced beside the best one may only have repeated it, so it is tested again.
            promising = [attribute for attribute in others if evidence[attribute] >= self._convincing]
            for attribute in promising:
                if self._evidence(target, record.codes[:, attribute]) >= self._convincing:
                    self._keep([attribute])

    def keep_what_costs_little(self) -> None:
        """Keep each attribute that nearly follows from the kept ones. It splits no evidence, and may test best."""
        visited = np.flatnonzero(self.record.visits)
        for attribute in self.undecided():
            groups = self.groups[visited]
            groups_with_it = group_numbers(groups, self.record.codes[visited, attribute]).max() + 1
            if groups_with_it <= _CHEAP_SPLIT * len(np.unique(groups)):
                self._keep([attribute])

    def identifiers(self) -> frozenset[int]:
        """The undecided attributes whose symbols seldom recur, such as a ticket's number.

        If all attributes are like that, none counts as an identifier.
        """
        record = self.record
        symbols_met_once = np.array([np.sum(np.bincount(column, record.visits) == 1) for column in record.codes.T])
        seldom_recurs = symbols_met_once > _IDENTIFIER_SHARE * record.visits.sum()
        if seldom_recurs.all():
            return frozenset()
        return frozenset(np.flatnonzero(seldom_recurs).tolist()).intersection(self.undecided())

    def keep_what_actions_may_depend_on(self) -> None:
        """Keep each attribute for which the actions give any evidence at all.

        A list that could not see what a log's player saw might fall far behind.
        """
        record = self.record
        if not self._is_unexplained(_action_target(record)):
            return
        identifiers = self.identifiers()
        known = self.groups[record.here]
        self._keep(
            [
                attribute
                for attribute in self.undecided()
                if attribute not in identifiers
                and _evidence_of_skill(record, known, record.codes[record.here, attribute]) > 0
            ]
        )


def irrelevant_attributes(record: Record, with_action: bool) -> frozenset[int]:
    """The attributes that can be left out. With `with_action`, any that the recorded actions depend on are kept."""
    if is_without_chance(record):
        return frozenset()  # Where there is no luck, a plan cannot mistake it for anything.
    selection = _Selection(record)
    kept_before = None
    while kept_before != selection.kept:
        kept_before = list(selection.kept)
        for target in _targets(record, kept_before, with_action):
            selection.explain(target)
    if with_action:
        selection.keep_what_actions_may_depend_on()
    selection.keep_what_costs_little()

    identifiers = selection.identifiers()
    if with_action and not selection.kept and _has_few_steps_for(record, record.pairs) and not record.has_single_steps:
        return identifiers  # One action throughout can go round in circles, and a log has no play to show that.
    merged_pairs = group_numbers(selection.groups[record.here], record.action)
    is_thin = not selection.kept or _has_few_steps_for(record, merged_pairs)
    if is_thin and not shows_chance(record.seen_through(View(identifiers))):
        return identifiers  # A few steps that never disagree may be an exact table, in which every attribute counts.
    return frozenset(selection.undecided())
