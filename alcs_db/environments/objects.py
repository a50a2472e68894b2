"""The environments that runs were given as objects. No record makes one again, but this process may have it."""

from collections import OrderedDict

from alcs_db.environments.environment import Environment

_MOST_KEPT = 32  # objects, each of which may serve any number of runs

_kept = OrderedDict[int, tuple[Environment, set[str]]]()


def keep_object(run_uuid: str, place: Environment) -> None:
    if place.spec.live and place.playable:
        _kept.setdefault(id(place.dynamics), (place, set()))[1].add(run_uuid)
        _kept.move_to_end(id(place.dynamics))
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)


def object_of(run_uuid: str) -> Environment | None:
    return next((place for place, runs in reversed(_kept.values()) if run_uuid in runs), None)
