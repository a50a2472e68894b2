"""The environments that runs were given as Python objects.

A record cannot make such an environment again. So this process keeps the latest ones, and can still evaluate or go on
with their runs.
"""

from collections import OrderedDict

from alcs_db.environments.environment import Environment

_MOST_KEPT = 32  # objects, each of which may serve any number of runs

# Each environment with the runs that used it, by the identity of its dynamics. The latest comes last.
_kept = OrderedDict[int, tuple[Environment, set[str]]]()


def keep_object(run_uuid: str, environment: Environment) -> None:
    """Remember a run's environment, if it can be played and its record cannot make it again."""
    if environment.spec.live and environment.playable:
        key = id(environment.dynamics)
        _, runs = _kept.setdefault(key, (environment, set()))
        runs.add(run_uuid)
        _kept.move_to_end(key)
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)


def object_of(run_uuid: str) -> Environment | None:
    """The environment that was kept for a run, if this process still has it."""
    return next((environment for environment, runs in reversed(_kept.values()) if run_uuid in runs), None)
