"""Comparing behaviours by the trials that they play.

A lag is the number of standard errors by which one behaviour is behind another, on the same trials.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from alcs_db.inference.record import Floats, View
from alcs_db.policies.playing import MOST_TRIALS, Arena, Behaviour, Trial
from alcs_db.rules.transitions import Perception

# A step is counted by the last different perception, its own, its action, and the next one. None stands for the start
# and for the end of a trial.
Histories = Counter[tuple[Perception | None, Perception, int, Perception | None]]

CLEAR_LAG = 2.5

_UNDOUBTED_LAG = 6
_FEWEST_TRIALS_TO_STOP = 8
_DUEL_ROUNDS = 3
_RACE_ROUNDS = 4
_LAG_PER_ROUND_MISSED = 100  # This ranks a behaviour that drops out of a race behind all that last longer.
_ROUNDING = 1e-9  # of the largest score
_LEAST_ERROR = 1e-300


def _lag(scores: Floats, rival_scores: Floats) -> float:
    """The lag of the `scores` behind the rival's, over the trials that both have played."""
    trials = min(len(scores), len(rival_scores))
    if trials < 2:
        return 0.0
    gaps = rival_scores[:trials] - scores[:trials]
    error = gaps.std(ddof=1) / math.sqrt(trials)
    return float(gaps.mean() / max(error, _ROUNDING * np.abs(rival_scores).max(), _LEAST_ERROR))


def _share_of_round(share: float, number: int, rounds: int) -> float:
    """The part of a `share` for the round of this number, from 0. Each round gets twice as much as the one before."""
    return float(share * 2**number / (2**rounds - 1))


def _total_rewards(trials: Sequence[Trial]) -> Floats:
    return np.array([sum(trial.rewards) for trial in trials])


class Referee:
    """Judges an arena's trials in a model's terms: with its discount, and through its view of the perceptions."""

    def __init__(self, arena: Arena, gamma: float, view: View) -> None:
        self.arena = arena
        self.gamma = gamma
        self.view = view
        self.perceive = cache(lambda observation: view(arena.perception_of(observation)))

    def decisions(self, trials: Sequence[Trial]) -> Counter[Perception]:
        """How often the trials decided at each perception."""
        return Counter(self.perceive(trial.observations[step]) for trial in trials for step, _ in trial.decisions)

    def histories(self, trials: Sequence[Trial]) -> Histories:
        histories: Histories = Counter()
        for trial in trials:
            perceptions = list(map(self.perceive, trial.observations))
            arrivals = [*perceptions[1:-1], None if trial.terminated else perceptions[-1]]
            origin = None
            for here, action, following in zip(perceptions, trial.actions, arrivals, strict=False):
                histories[origin, here, action, following] += 1
                if following != here:
                    origin = here
        return histories

    def _scores(self, trials: Sequence[Trial]) -> Floats:
        """Each trial's total reward, which tells long trials apart, plus its return, which favours a quick success."""
        return np.array([sum(trial.rewards) + trial.returns(self.gamma)[0] for trial in trials])

    def duel(self, behaviour: Behaviour, rival: Behaviour, share: float) -> float:
        """The behaviour's lag behind the rival on fresh trials. Play stops early once the difference is beyond doubt.

        The lag is that in the score, unless the one in total reward is both clear and larger.
        """
        first_trial = self.arena.new_series()
        trials: list[Trial] = []
        rival_trials: list[Trial] = []
        lag = 0.0
        for number in range(_DUEL_ROUNDS):
            share_each = _share_of_round(share, number, _DUEL_ROUNDS) / 2
            next_trial = first_trial + len(trials)
            new_trials = self.arena.follow(
                behaviour, next_trial, share_each, MOST_TRIALS // 2 ** (_DUEL_ROUNDS - number)
            )
            rival_trials += self.arena.follow(rival, next_trial, share_each, len(new_trials))
            trials = [*trials, *new_trials][: len(rival_trials)]

            lag_in_total = _lag(_total_rewards(trials), _total_rewards(rival_trials))
            lag_in_score = _lag(self._scores(trials), self._scores(rival_trials))
            lag = lag_in_total if lag_in_total > max(lag_in_score, CLEAR_LAG) else lag_in_score
            if abs(lag) > _UNDOUBTED_LAG and len(trials) >= _FEWEST_TRIALS_TO_STOP:
                break
        return lag

    def race(self, behaviours: Sequence[Behaviour], share: float) -> list[float]:
        """Each behaviour's lag behind the best. All play the same trials, and any that clearly lags drops out."""
        first_trial = self.arena.new_series()
        scores = [np.zeros(0) for _ in behaviours]
        lags = [0.0] * len(behaviours)
        runners = list(range(len(behaviours)))
        for number in range(_RACE_ROUNDS):
            rounds_left = _RACE_ROUNDS - 1 - number
            share_each = _share_of_round(share, number, _RACE_ROUNDS) / len(runners)
            if len(runners) > 1:
                for runner in runners:
                    next_trial = first_trial + len(scores[runner])
                    trials = self.arena.follow(
                        behaviours[runner], next_trial, share_each, MOST_TRIALS // 2**rounds_left
                    )
                    scores[runner] = np.append(scores[runner], self._scores(trials))

            leader = runners[0]
            for runner in runners[1:]:
                if _lag(scores[leader], scores[runner]) > 0:
                    leader = runner
            for runner in list(runners):
                lags[runner] = max(0.0, _lag(scores[runner], scores[leader]))
                if lags[runner] > CLEAR_LAG:
                    lags[runner] += _LAG_PER_ROUND_MISSED * rounds_left
                    runners.remove(runner)
        return lags
