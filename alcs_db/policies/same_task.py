"""Whether an environment still pays what it paid in training. Its code, or an object, can have been changed since."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from alcs_db.errors import InputError
from alcs_db.inference.record import Record
from alcs_db.policies.playing import Trial
from alcs_db.policies.referee import Referee
from alcs_db.rules.population import Population

_ENOUGH_STEPS = 10
_ROUNDING = 1e-6  # Rewards that differ by no more than this share are the same.
_BEYOND_CHANCE = 6  # standard errors

_Rewards = Mapping[int, list[float]]  # those of play, by the record's transition


def _rewards_in_play(record: Record, referee: Referee, trials: Sequence[Trial]) -> _Rewards:
    """The rewards of play at each transition that the record knows well."""
    well_known = np.flatnonzero(record.count >= _ENOUGH_STEPS)
    known_steps = zip(
        record.perceptions_at(record.here[well_known]),
        record.action[well_known].tolist(),
        record.perceptions_at(record.following[well_known]),
        strict=True,
    )
    transition_of = dict(zip(known_steps, well_known.tolist(), strict=True))
    rewards = defaultdict[int, list[float]](list)
    for trial in trials:
        perceptions = list(map(referee.perceive, trial.observations))
        steps = zip(perceptions, trial.actions, perceptions[1:], strict=False)
        for step, reward in zip(steps, trial.rewards, strict=False):
            if step in transition_of:
                rewards[transition_of[step]].append(reward)
    return rewards


def _most_differ(record: Record, played: _Rewards) -> bool:
    """Whether most rewards differ, though training found them all sure. Hidden state could explain only a few."""
    if record.reward_variance.any():
        return False
    differing = same = 0
    for transition, rewards in played.items():
        recorded = float(record.reward[transition])
        for reward in rewards:
            if abs(reward - recorded) > _ROUNDING * abs(recorded):
                differing += 1
            elif recorded:  # That a step still pays nothing says little.
                same += 1
    return differing > max(same, _ENOUGH_STEPS)


def _any_differs(record: Record, played: _Rewards) -> bool:
    """Whether the mean reward of any transition differs by more than chance explains."""
    for transition, rewards in played.items():
        recorded = record.reward[transition]
        error = np.sqrt(record.reward_variance[transition] * (1 / record.count[transition] + 1 / len(rewards)))
        gap = abs(np.mean(rewards) - recorded)
        if len(rewards) >= _ENOUGH_STEPS and gap > _BEYOND_CHANCE * error + _ROUNDING * abs(recorded):
            return True
    return False


def check_same_task(record: Record, referee: Referee, trials: Sequence[Trial], source: Population) -> None:
    """Refuse an environment that pays otherwise. If its code is known to have changed, one transition is enough."""
    played = _rewards_in_play(record, referee, trials)
    spec = referee.arena.environment.spec
    if _most_differ(record, played) or (spec.has_other_code_than(source.environment) and _any_differs(record, played)):
        raise InputError(
            f"{spec.id} no longer pays what it paid in training, so this is another task. "
            "To plan for it, train in it first."
        )
