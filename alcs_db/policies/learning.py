"""The model that a run has learned: its record of steps, and its rules where the record has nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from alcs_db.analysis.rules.forecasts import Forecast, Forecaster
from alcs_db.inference.record import Floats, Numbers, Record
from alcs_db.policies.model import FORESEEN, Flags, LearnedModel, Outcomes
from alcs_db.rules.decision_list import Act
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_MOST_ASKED = 2000  # perceptions at which the rules are asked
_UNLIKELY = 0.02  # a rule's outcomes below this lead to no further perceptions
_UNTRIED_EDGE = 1e-3  # of the rewards' range, by which an untried action is put above the worst that can happen


class _Row(NamedTuple):
    perception: Perception
    action: int
    following: Perception | None  # None where the trial ends
    count: float  # type: ignore[assignment]
    reward: float


class Openings(NamedTuple):
    """The actions that a policy may take: all of them together, and those at each perception."""

    actions: tuple[int, ...]
    at: Callable[[Perception], tuple[int, ...]]

    def closed(self, perceptions: Sequence[Perception]) -> Flags:
        """[perception, position among the actions]"""
        opened = [self.at(perception) for perception in perceptions]
        patterns = {actions: np.isin(self.actions, actions, invert=True) for actions in set(opened)}
        return np.array([patterns[actions] for actions in opened])


Reader = Callable[[Perception, Sequence[Forecast]], Iterable[tuple[Perception | None, float, float]]]  # chance, reward


def _floor(rewards: Floats, ends: Flags, gamma: float) -> float:
    """Just above the lowest return that these rewards allow, so that no plan counts on what it does not know."""
    if not len(rewards):
        return 0.0
    lowest = np.where(ends, rewards, rewards / (1 - gamma)).min()
    lowest = lowest if ends.any() else min(lowest, 0)  # what is unknown may be an end
    return float(lowest + _UNTRIED_EDGE * np.ptp(rewards))


def _foreseen(
    source: Population, first: Sequence[Perception], tried: set[tuple[Perception, int]], read: Reader
) -> Iterator[_Row]:
    """What the rules expect of each untried action, at the first perceptions and at those that this leads to."""
    if not source.kind.has_effects or not len(source):
        return
    waiting = [one for one in first if any((one, action) not in tried for action in range(source.action_span))]
    forecaster, known = Forecaster(source, first), set(first)
    for asked, perception in enumerate(waiting):
        if asked == _MOST_ASKED:
            return
        for action, forecasts in groupby(forecaster.at(perception), lambda one: one.action):
            for following, chance, reward in () if (perception, action) in tried else read(perception, list(forecasts)):
                if following and following not in known and chance > _UNLIKELY:
                    known.add(following)
                    waiting.append(following)
                if chance and (following is None or following in known):
                    yield _Row(perception, action, following, chance * FORESEEN, reward)


def start_chances(perceptions: Sequence[Perception], counted: Counter[Perception], met: set[Perception]) -> Floats:
    """As many trials as began somewhere only once may begin anew (Good, 1953), where the symbols are like a start's."""
    counts = np.array([counted[perception] for perception in perceptions], float)
    symbols = [set(column) for column in zip(*counted, strict=True)]
    unseen = (counts == 0) & [one in met and all(map(set.__contains__, symbols, one)) for one in perceptions]
    counts[unseen] = min(1, (counts == 1).sum() / max(1, unseen.sum()))
    return np.asarray(counts / counts.sum())


def recorded_starts(record: Record, perceptions: Sequence[Perception]) -> Floats:
    counts = np.bincount(record.here, record.starts if record.starts.any() else record.count)
    counted = Counter({record.perceptions[at]: max(1, round(counts[at])) for at in np.flatnonzero(counts).tolist()})
    return start_chances(perceptions, counted, {record.perceptions[at] for at in np.unique(record.here).tolist()})


class Rows(NamedTuple):
    """Outcomes by perception and action, before the actions that are open have been numbered as choices."""

    here: Numbers
    action: Numbers
    following: Numbers  # or -1, where the trial ends
    count: Floats  # type: ignore[assignment]
    reward: Floats
    variance: Floats

    @classmethod
    def recorded(cls, record: Record) -> "Rows":
        """A transition gives one row for its steps that ended a trial, and one for those that went on."""
        rows, following, counts = record.outcomes()
        rewards = record.reward[rows], record.reward_variance[rows]
        return cls(record.here[rows], record.action[rows], following, counts, *rewards)

    @classmethod
    def foreseen(cls, rows: Sequence[_Row], perceptions: Sequence[Perception]) -> "Rows":
        number: dict[Perception | None, int] = {None: -1, **{one: at for at, one in enumerate(perceptions)}}
        numbers = np.array([(number[row.perception], row.action, number[row.following]) for row in rows], np.intp)
        figures = np.array([(row.count, row.reward, 0) for row in rows], float)
        return cls(*numbers.reshape(-1, 3).T, *figures.reshape(-1, 3).T)

    def outcomes(self, actions: Sequence[int], choices: int) -> Outcomes:
        """The first of so many `choices` are these `actions`, which are in order. Other actions' rows are left out."""
        pairs = self.here * choices + np.searchsorted(actions, self.action)
        return Outcomes(pairs, self.following, self.count, self.reward, self.variance).only(
            np.isin(self.action, actions)
        )


def _model(
    perceptions: Sequence[Perception], rows: Rows, start: Floats, openings: Openings, gamma: float, floor: float
) -> LearnedModel:
    closed, outcomes = openings.closed(perceptions), rows.outcomes(openings.actions, len(openings.actions))
    acts = [Act((action,)) for action in openings.actions]
    return LearnedModel(perceptions, acts, start, outcomes.only(~closed.ravel()[outcomes.pair]), gamma, floor, closed)


def _by_rule(source: Population, name: str) -> dict[int, float]:
    return dict(zip(source.column("rule_no").tolist(), source.column(name).tolist(), strict=True))


def _standing_in(source: Population, record: Record, floor: float) -> list[_Row]:
    """A reliable rule stands in for an untried action, and is believed as far as its quality goes."""
    steps, endings = Counter[Perception | int](), Counter[Perception | int]()  # by where they led, and by action
    columns = (record.following, record.action, record.count, record.terminated)
    for following, action, count, ended in zip(*(column.tolist() for column in columns), strict=True):
        for key in (record.perceptions[following], action):
            steps[key] += count
            endings[key] += ended
    rewards = _by_rule(source, "immediate_reward")

    def read(_: Perception, forecasts: Sequence[Forecast]) -> Iterator[tuple[Perception | None, float, float]]:
        for one in forecasts if forecasts[0].reliable else ():
            key = one.perception if steps[one.perception] else one.action
            ends = endings[key] / max(1, steps[key])
            yield None, one.chance * ends, rewards[one.rule]
            yield one.perception, one.chance * (1 - ends), rewards[one.rule]
            yield None, one.probability - one.chance, floor

    reached = np.union1d(record.here, record.following[record.terminated < record.count])
    tried = set(zip(map(record.perceptions.__getitem__, record.here.tolist()), record.action.tolist(), strict=True))
    return list(_foreseen(source, [record.perceptions[at] for at in reached.tolist()], tried, read))


def in_use(record: Record) -> tuple[list[Perception], Rows]:
    """The record's perceptions without those that only end trials, and its rows in terms of them."""
    rows = Rows.recorded(record)
    used = np.union1d(rows.here, rows.following[rows.following >= 0])
    following = np.where(rows.following >= 0, np.searchsorted(used, rows.following), -1)
    renumbered = rows._replace(here=np.searchsorted(used, rows.here), following=following)
    return [record.perceptions[at] for at in used.tolist()], renumbered


def from_record(source: Population | None, record: Record, openings: Openings, gamma: float) -> LearnedModel:
    """The model for a run that can be played. If a `source` is given, its rules stand in for untried actions."""
    perceptions, rows = in_use(record)
    floor = _floor(rows.reward, rows.following < 0, gamma)
    if source is not None and (foreseen := _standing_in(source, record, floor)):
        perceptions += sorted({row.following for row in foreseen if row.following} - set(perceptions))
        rows = Rows._make(map(np.append, rows, Rows.foreseen(foreseen, perceptions)))
    return _model(perceptions, rows, recorded_starts(record, perceptions), openings, gamma, floor)


def from_rules(source: Population, starts: Counter[Perception], openings: Openings, gamma: float) -> LearnedModel:
    """A rule is taken to end the trial if little but its immediate reward makes up its reward."""
    immediate, whole = _by_rule(source, "immediate_reward"), _by_rule(source, "reward")
    ending = {rule for rule, now in immediate.items() if abs(whole[rule] - now) < abs(now) / 2}
    prize = max((immediate[rule] for rule in ending), default=0.0)

    def read(here: Perception, forecasts: Sequence[Forecast]) -> Iterator[tuple[Perception | None, float, float]]:
        """Where the end pays, rewards that were averaged over chance are put back there, or they would pay for ever."""
        likeliest, reward = forecasts[0], immediate[forecasts[0].rule]
        usual = min(reward, 0) if prize > 0 else reward
        if likeliest.rule in ending:
            yield None, likeliest.chance, prize if reward > prize / 2 > 0 else reward
        yield from ((one.perception, one.chance, usual) for one in forecasts[likeliest.rule in ending :])
        yield here, likeliest.unexplained, usual

    foreseen = list(_foreseen(source, sorted(starts), set(), read))
    perceptions = sorted({one for row in foreseen for one in (row.perception, row.following) if one} | set(starts))
    rows, start = Rows.foreseen(foreseen, perceptions), start_chances(perceptions, starts, set())
    return _model(perceptions, rows, start, openings, gamma, _floor(rows.reward, rows.following < 0, gamma))
