"""The model that a run has learned: its record of steps, and its rules where the record has nothing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from alcs_db.analysis.rules.forecasts import Forecast, Forecaster
from alcs_db.inference.record import ENDED, Flags, Floats, Numbers, Record
from alcs_db.policies.model import FORESEEN_COUNT, LearnedModel, Outcomes
from alcs_db.rules.decision_list import Act
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_MOST_ASKED = 2000  # The rules are asked at no more than so many perceptions.
_UNLIKELY = 0.02  # A rule's outcome with no more than this chance leads to no further perceptions.
_UNTRIED_EDGE = 1e-3  # An untried action is put above the worst that can happen, by this share of the rewards' range.


class OpenActions(NamedTuple):
    """The actions that a policy may take: all of them together, and those at each perception."""

    actions: tuple[int, ...]
    at: Callable[[Perception], tuple[int, ...]]

    @property
    def acts(self) -> list[Act]:
        return [Act((action,)) for action in self.actions]

    def is_closed(self, perceptions: Sequence[Perception]) -> Flags:
        """[perception, position among the actions]: whether the action may not be taken there."""
        open_sets = [self.at(perception) for perception in perceptions]
        flags_of = {actions: np.isin(self.actions, actions, invert=True) for actions in set(open_sets)}
        return np.array([flags_of[actions] for actions in open_sets])


class _Prospect(NamedTuple):
    """One thing that the rules expect of an action."""

    following: Perception | None  # None where the trial ends
    chance: float
    reward: float


class _Foreseen(NamedTuple):
    perception: Perception
    action: int
    prospect: _Prospect


# An interpreter turns the rules' forecasts for one action at a perception into prospects.
_Interpreter = Callable[[Perception, Sequence[Forecast]], Iterable[_Prospect]]


class ActionOutcomes(NamedTuple):
    """Outcomes by perception and action, before the actions that are open have been numbered as choices."""

    here: Numbers
    action: Numbers
    following: Numbers  # the next perception, or ENDED
    steps: Floats
    reward: Floats
    variance: Floats

    @classmethod
    def foreseen(cls, foreseen: Sequence[_Foreseen], perceptions: Sequence[Perception]) -> "ActionOutcomes":
        position_of = {perception: position for position, perception in enumerate(perceptions)}
        prospects = [row.prospect for row in foreseen]
        following = [position_of[prospect.following] if prospect.following else ENDED for prospect in prospects]
        return cls(
            here=np.array([position_of[row.perception] for row in foreseen], np.intp),
            action=np.array([row.action for row in foreseen], np.intp),
            following=np.array(following, np.intp),
            steps=np.array([prospect.chance * FORESEEN_COUNT for prospect in prospects], float),
            reward=np.array([prospect.reward for prospect in prospects], float),
            variance=np.zeros(len(foreseen)),
        )

    def by_choice(self, actions: Sequence[int], choices: int) -> Outcomes:
        """The outcomes of these `actions`, which are sorted, and are the first of a model's so many `choices`."""
        pairs = self.here * choices + np.searchsorted(actions, self.action)
        outcomes = Outcomes(pairs, self.following, self.steps, self.reward, self.variance)
        return outcomes.only(np.isin(self.action, actions))


def recorded_outcomes(record: Record) -> tuple[list[Perception], ActionOutcomes]:
    """The record's perceptions without those that only end trials, and its outcomes in terms of them."""
    transition, following, steps = record.outcomes()
    here = record.here[transition]
    used = np.union1d(here, following[following != ENDED])
    return record.perceptions_at(used), ActionOutcomes(
        here=np.searchsorted(used, here),
        action=record.action[transition],
        following=np.where(following == ENDED, ENDED, np.searchsorted(used, following)),
        steps=steps,
        reward=record.reward[transition],
        variance=record.reward_variance[transition],
    )


def _untried_value(outcomes: ActionOutcomes, gamma: float) -> float:
    """A value just above the lowest return that the rewards allow, so that no plan counts on what it does not know."""
    rewards = outcomes.reward
    if not len(rewards):
        return 0.0
    ends = outcomes.following == ENDED
    lowest = np.where(ends, rewards, rewards / (1 - gamma)).min()
    if not ends.any():
        lowest = min(lowest, 0)  # What is unknown may be an end.
    return float(lowest + _UNTRIED_EDGE * np.ptp(rewards))


def _foreseen(
    source: Population, first: Sequence[Perception], tried: set[tuple[Perception, int]], interpret: _Interpreter
) -> Iterator[_Foreseen]:
    """What the rules expect of each untried action, at the `first` perceptions and at those that this leads to."""
    if not source.kind.has_effects or not len(source):
        return
    actions = range(source.action_span)
    waiting = [perception for perception in first if any((perception, action) not in tried for action in actions)]
    forecaster = Forecaster(source, first)
    known = set(first)
    for asked, perception in enumerate(waiting):  # The list grows on the way.
        if asked == _MOST_ASKED:
            return
        for action, forecasts in groupby(forecaster.at(perception), lambda forecast: forecast.action):
            if (perception, action) in tried:
                continue
            for prospect in interpret(perception, list(forecasts)):
                following = prospect.following
                if following and following not in known and prospect.chance > _UNLIKELY:
                    known.add(following)
                    waiting.append(following)
                if prospect.chance and (following is None or following in known):
                    yield _Foreseen(perception, action, prospect)


def _start_chances(perceptions: Sequence[Perception], starts: Counter[Perception], visited: set[Perception]) -> Floats:
    """Each perception's chance of beginning a trial.

    As many trials as began somewhere only once may begin somewhere new (Good, 1953). They are shared among the
    `visited` perceptions whose symbols have all been seen at a start.
    """
    counts = np.array([starts[perception] for perception in perceptions], float)
    start_symbols = [set(column) for column in zip(*starts, strict=True)]
    is_like_a_start = [
        perception in visited and all(map(set.__contains__, start_symbols, perception)) for perception in perceptions
    ]
    may_be_a_start = (counts == 0) & is_like_a_start
    counts[may_be_a_start] = min(1, (counts == 1).sum() / max(1, may_be_a_start.sum()))
    return np.asarray(counts / counts.sum())


def recorded_starts(record: Record, perceptions: Sequence[Perception]) -> Floats:
    """Each perception's chance of beginning a trial. If the record has no starts, every step counts as one."""
    counts = np.bincount(record.here, record.starts if record.starts.any() else record.count)
    starts = {record.perceptions[number]: max(1, round(counts[number])) for number in np.flatnonzero(counts).tolist()}
    return _start_chances(perceptions, Counter(starts), set(record.perceptions_at(np.unique(record.here))))


def _model(
    perceptions: Sequence[Perception],
    outcomes: ActionOutcomes,
    start: Floats,
    open_actions: OpenActions,
    gamma: float,
    untried_value: float,
) -> LearnedModel:
    is_closed = open_actions.is_closed(perceptions)
    by_choice = outcomes.by_choice(open_actions.actions, len(open_actions.actions))
    open_outcomes = by_choice.only(~is_closed.ravel()[by_choice.pair])
    return LearnedModel(perceptions, open_actions.acts, start, open_outcomes, gamma, untried_value, is_closed)


def _by_rule(source: Population, column: str) -> dict[int, float]:
    return dict(zip(source.column("rule_no").tolist(), source.column(column).tolist(), strict=True))


def _foreseen_where_untried(source: Population, record: Record, untried_value: float) -> list[_Foreseen]:
    """What reliable rules expect of the actions that the record lacks. Each is believed as far as its quality goes."""
    # Rules do not say where a trial ends. The record does, for the next perception or else for the action.
    steps = Counter[Perception | int]()
    endings = Counter[Perception | int]()
    columns = (record.following, record.action, record.count, record.terminated)
    for following, action, count, terminated in zip(*(column.tolist() for column in columns), strict=True):
        for key in (record.perceptions[following], action):
            steps[key] += count
            endings[key] += terminated
    rewards = _by_rule(source, "immediate_reward")

    def interpret(_: Perception, forecasts: Sequence[Forecast]) -> Iterator[_Prospect]:
        if not forecasts[0].reliable:
            return
        for forecast in forecasts:
            key = forecast.perception if steps[forecast.perception] else forecast.action
            ending_chance = endings[key] / max(1, steps[key])
            yield _Prospect(None, forecast.chance * ending_chance, rewards[forecast.rule])
            yield _Prospect(forecast.perception, forecast.chance * (1 - ending_chance), rewards[forecast.rule])
            yield _Prospect(None, forecast.probability - forecast.chance, untried_value)

    reached = np.union1d(record.here, record.following[record.terminated < record.count])
    tried = set(zip(record.perceptions_at(record.here), record.action.tolist(), strict=True))
    return list(_foreseen(source, record.perceptions_at(reached), tried, interpret))


def _arrivals(foreseen: Sequence[_Foreseen]) -> set[Perception]:
    return {row.prospect.following for row in foreseen if row.prospect.following}


def from_record(source: Population | None, record: Record, open_actions: OpenActions, gamma: float) -> LearnedModel:
    """The model for a run that can be played. If a `source` is given, its rules stand in for untried actions."""
    perceptions, outcomes = recorded_outcomes(record)
    untried_value = _untried_value(outcomes, gamma)
    foreseen = [] if source is None else _foreseen_where_untried(source, record, untried_value)
    if foreseen:
        perceptions += sorted(_arrivals(foreseen) - set(perceptions))
        outcomes = ActionOutcomes._make(map(np.append, outcomes, ActionOutcomes.foreseen(foreseen, perceptions)))
    return _model(perceptions, outcomes, recorded_starts(record, perceptions), open_actions, gamma, untried_value)


def from_rules(
    source: Population, starts: Counter[Perception], open_actions: OpenActions, gamma: float
) -> LearnedModel:
    """The model for rules without a record.

    A rule is taken to end the trial if its reward is within half of its immediate reward.
    """
    immediate_rewards = _by_rule(source, "immediate_reward")
    rewards = _by_rule(source, "reward")
    ending_rules = {
        rule for rule, immediate in immediate_rewards.items() if abs(rewards[rule] - immediate) < abs(immediate) / 2
    }
    prize = max((immediate_rewards[rule] for rule in ending_rules), default=0.0)

    def interpret(here: Perception, forecasts: Sequence[Forecast]) -> Iterator[_Prospect]:
        # A rule's reward is a mean over chance. Where the end pays, that reward is moved back to the end, since on
        # the steps that go on it would pay for ever.
        likeliest = forecasts[0]
        reward = immediate_rewards[likeliest.rule]
        step_reward = min(reward, 0) if prize > 0 else reward
        if likeliest.rule in ending_rules:
            yield _Prospect(None, likeliest.chance, prize if reward > prize / 2 > 0 else reward)
            forecasts = forecasts[1:]
        for forecast in forecasts:
            yield _Prospect(forecast.perception, forecast.chance, step_reward)
        yield _Prospect(here, likeliest.unexplained, step_reward)

    foreseen = list(_foreseen(source, sorted(starts), set(), interpret))
    perceptions = sorted({row.perception for row in foreseen} | _arrivals(foreseen) | set(starts))
    outcomes = ActionOutcomes.foreseen(foreseen, perceptions)
    start = _start_chances(perceptions, starts, visited=set())
    return _model(perceptions, outcomes, start, open_actions, gamma, _untried_value(outcomes, gamma))
