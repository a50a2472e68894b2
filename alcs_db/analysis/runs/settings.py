"""What tells runs apart, other than their seeds."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from alcs_db.rules.parameters import completed_parameters
from alcs_db.rules.presets import by_preset
from alcs_db.store.base import Store

_PLACE = "environment."


class Setting(NamedTuple):
    place: str  # the environment, with whichever of its options vary
    variant: str  # the learner, with whichever of its parameters vary


def settings_of(store: Store, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each run's learner, trials and parameters, and its environment with its options, as text."""
    found = {}
    for run in (record.run for record in store.read(names, labels=[])):
        place = (run.schedule and run.schedule.route()) or (run.environment.document() if run.environment else {})
        own = {"learner": run.learner or run.name, "trials": run.trials}
        own |= run.schedule.summary() if run.schedule else {}
        own |= by_preset(completed_parameters(run.learner, run.parameters)) | {
            f"{_PLACE}{key}": place[key] for key in place
        }
        if run.origin:  # it came with the rules, and differs from seed to seed
            own.pop("rho", None)
        found[run.name] = {key: str(value) for key, value in own.items()}
    return found


def told_apart(store: Store, names: Sequence[str]) -> dict[str, Setting]:
    """A parameter counts if it varies within one environment, since each has defaults of its own."""
    settings, values = settings_of(store, names), defaultdict[tuple[str, str], set[str]](set)
    for own in settings.values():
        for key, value in own.items():
            values["" if key == f"{_PLACE}slip" else own.get(f"{_PLACE}id", ""), key].add(value)
    varying = {key for (_, key), seen in values.items() if len(seen) > 1} - {"learner", f"{_PLACE}grid"}

    def text(own: dict[str, str], first: str, of_place: bool) -> str:
        keys = [key for key in own if key in varying and key.startswith(_PLACE) == of_place]
        return " ".join([own.get(first, ""), *(f"{key.removeprefix(_PLACE)}={own[key]}" for key in keys)])

    return {
        name: Setting(text(own, f"{_PLACE}id", True), text(own, "learner", False)) for name, own in settings.items()
    }
