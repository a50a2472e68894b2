"""The model that a run has learned: its record of steps, and its rules where the record has nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from alcs_db.analysis.forecasts import Forecast, Forecaster
from alcs_db.policies.model import FORESEEN, Floats, LearnedModel, Outcomes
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
    weight: float
    reward: float
    variance: float = 0.0


Reader = Callable[[Perception, Sequence[Forecast]], Iterable[tuple[Perception | None, float, float]]]  # chance, reward


def _floor(rows: Sequence[_Row], gamma: float) -> float:
    """Just above the lowest return that these rewards allow, so that no plan counts on what it does not know."""
    returns = [row.reward if row.following is None else row.reward / (1 - gamma) for row in rows] or [0]
    endless = all(row.following for row in rows)  # but for what is unknown, which may be an end
    return min(returns + [0] * endless) + _UNTRIED_EDGE * float(np.ptp([row.reward for row in rows] or [0]))


def _foreseen(
    source: Population, first: Sequence[Perception], tried: set[tuple[Perception, int]], read: Reader
) -> Iterator[_Row]:
    """What the rules expect of each untried action, at the first perceptions and at those that this leads to."""
    if source.paired or not len(source):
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


def _starts(perceptions: Sequence[Perception], counted: Counter[Perception], met: set[Perception]) -> Floats:
    """As many trials as began somewhere only once may begin anew (Good, 1953), where the symbols are like a start's."""
    counts = np.array([counted[perception] for perception in perceptions], float)
    symbols = [set(column) for column in zip(*counted, strict=True)]
    unseen = (counts == 0) & [one in met and all(map(set.__contains__, symbols, one)) for one in perceptions]
    counts[unseen] = min(1, (counts == 1).sum() / max(1, unseen.sum()))
    return np.asarray(counts / counts.sum())


def _model(rows: Sequence[_Row], starts: Counter[Perception], actions: int, gamma: float, floor: float) -> LearnedModel:
    perceptions = sorted({one for row in rows for one in (row.perception, row.following) if one} | set(starts))
    number: dict[Perception | None, int] = {None: -1, **{one: at for at, one in enumerate(perceptions)}}
    listed = [(number[row.perception] * actions + row.action, number[row.following], *row[3:]) for row in rows]
    table = np.array(listed, float).reshape(-1, 5)
    pair, following, *figures = table[np.lexsort(table.T[::-1])].T
    outcomes = Outcomes(pair.astype(np.intp), following.astype(np.intp), *figures)
    start = _starts(perceptions, starts, {row.perception for row in rows if row.weight >= 1})
    return LearnedModel(perceptions, [Act((action,)) for action in range(actions)], start, outcomes, gamma, floor)


def _by_rule(source: Population, name: str) -> dict[int, float]:
    return dict(zip(source.column("rule_no").tolist(), source.column(name).tolist(), strict=True))


def from_record(source: Population, record: pa.Table, actions: int, gamma: float) -> LearnedModel:
    """A reliable rule stands in for an untried action, and is believed as far as its quality goes."""
    rows, starts = list[_Row](), Counter[Perception]()
    steps, endings = Counter[Perception | int](), Counter[Perception | int]()  # by where they led, and by action
    for row in (row for batch in record.to_batches(4096) for row in batch.to_pylist()):
        here, following, ended = tuple(row["perception"]), tuple(row["next_perception"]), row["terminated"]
        for after, count in ((None, ended), (following, row["count"] - ended)):
            rows += [_Row(here, row["action"], after, count, row["reward"], row["reward_variance"] or 0)] * (count > 0)
        starts[here] += row["starts"]
        for key in (following, row["action"]):
            steps[key] += row["count"]
            endings[key] += ended
    floor, rewards = _floor(rows, gamma), _by_rule(source, "immediate_reward")

    def read(_: Perception, forecasts: Sequence[Forecast]) -> Iterator[tuple[Perception | None, float, float]]:
        for one in forecasts if forecasts[0].reliable else ():
            key = one.perception if steps[one.perception] else one.action
            ends, believed = endings[key] / max(1, steps[key]), one.probability * one.quality
            yield None, believed * ends, rewards[one.rule]
            yield one.perception, believed * (1 - ends), rewards[one.rule]
            yield None, one.probability - believed, floor

    if not source.masked:  # or what is untried may be forbidden
        met = sorted({one for row in rows for one in (row.perception, row.following) if one})
        rows += _foreseen(source, met, {(row.perception, row.action) for row in rows}, read)
    return _model(rows, +starts or Counter(row.perception for row in rows), actions, gamma, floor)


def from_rules(source: Population, starts: Counter[Perception], actions: int, gamma: float) -> LearnedModel:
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

    rows = list(_foreseen(source, sorted(starts), set(), read))
    return _model(rows, starts, actions, gamma, _floor(rows, gamma))
