"""Whether an environment still pays what it paid in training. Its code, or an object, can have been changed since."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from alcs_db.errors import InputError
from alcs_db.inference.record import Record
from alcs_db.policies.playing import Arena, Trial
from alcs_db.rules.population import Population

_ENOUGH_STEPS = 10
_SAME = 1e-6  # of a reward
_BEYOND_CHANCE = 6  # standard errors


def _paid(record: Record, player: Arena, trials: Sequence[Trial]) -> Mapping[int, list[float]]:
    """The rewards of play at each transition that the record knows well."""
    known = np.flatnonzero(record.count >= _ENOUGH_STEPS)
    columns = (column[known].tolist() for column in (record.here, record.action, record.following))
    row_of = {
        (record.perceptions[here], action, record.perceptions[following]): row
        for row, here, action, following in zip(known.tolist(), *columns, strict=True)
    }
    paid = defaultdict[int, list[float]](list)
    for trial in trials:
        seen = list(map(player.seen, trial.observations))
        for here, action, following, reward in zip(seen, trial.actions, seen[1:], trial.rewards, strict=False):
            if (row := row_of.get((here, action, following))) is not None:
                paid[row].append(reward)
    return paid


def _most_differ(record: Record, paid: Mapping[int, list[float]]) -> bool:
    """For rewards that training found sure. Hidden state could make a few of them differ, but hardly most."""
    differs = Counter(
        abs(reward - recorded) > _SAME * abs(recorded)
        for row, rewards in paid.items()
        for reward in rewards
        if (recorded := float(record.reward[row])) or reward
    )
    return not record.reward_variance.any() and differs[True] > max(differs[False], _ENOUGH_STEPS)


def _any_differs(record: Record, paid: Mapping[int, list[float]]) -> bool:
    for row, rewards in paid.items():
        error = np.sqrt(record.reward_variance[row] * (1 / record.count[row] + 1 / len(rewards)))
        gap = abs(np.mean(rewards) - record.reward[row])
        if len(rewards) >= _ENOUGH_STEPS and gap > _BEYOND_CHANCE * error + _SAME * abs(record.reward[row]):
            return True
    return False


def check_same_task(record: Record, player: Arena, trials: Sequence[Trial], source: Population) -> None:
    """Where the code is known to have changed, one transition that clearly pays otherwise is enough to refuse."""
    paid, spec = _paid(record, player, trials), player.environment.spec
    if _most_differ(record, paid) or (spec.has_other_code_than(source.environment) and _any_differs(record, paid)):
        raise InputError(
            f"{spec.id} no longer pays what it paid in training, so this is another task. "
            "To plan for it, train in it first."
        )
