"""What tells runs apart, other than their seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from alcs_db.rules.parameters import completed_parameters
from alcs_db.rules.presets import by_preset
from alcs_db.store.base import Store, name_list
from alcs_db.store.records import Run

_PREFIX = "environment."  # of the settings that belong to the environment


class Setting(NamedTuple):
    environment: str  # its id, with whichever of its options vary
    variant: str  # the learner, with whichever of its parameters vary


def runs_named(store: Store, names: Sequence[str]) -> list[Run]:
    """The records of these runs, without their rules. It is an error if one is not there."""
    return [record.run for record in store.read(name_list(names), labels=[])]


def settings_of(run: Run) -> dict[str, str]:
    """A run's learner, trials and parameters, and its environment with its options, as text."""
    settings = {"learner": run.learner or run.name, "trials": run.trials}
    environment = run.environment.document() if run.environment else {}
    if run.schedule:
        settings |= run.schedule.summary()
        environment = run.schedule.route() or environment
    settings |= by_preset(completed_parameters(run.learner, run.parameters))
    settings |= {f"{_PREFIX}{name}": value for name, value in environment.items()}
    if run.origin:  # Its rho came with the rules, and differs from seed to seed.
        settings.pop("rho", None)
    return {name: str(value) for name, value in settings.items()}


def _varying(settings_of_runs: Iterable[dict[str, str]]) -> set[str]:
    """The settings that vary within one environment, since each has defaults of its own. Slip counts across all."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for settings in settings_of_runs:
        for name, value in settings.items():
            scope = "" if name == f"{_PREFIX}slip" else settings.get(f"{_PREFIX}id", "")
            values[scope, name].add(value)
    return {name for (_, name), distinct in values.items() if len(distinct) > 1} - {"learner", f"{_PREFIX}grid"}


def told_apart(runs: Iterable[Run]) -> dict[str, Setting]:
    """The setting of each run, by its name. Runs that differ only in their seeds have the same one."""
    by_run = {run.name: settings_of(run) for run in runs}
    varying = _varying(by_run.values())
    labels = {}
    for run_name, settings in by_run.items():
        environment, variant = [settings.get(f"{_PREFIX}id", "")], [settings["learner"]]
        for name, value in settings.items():
            if name in varying:
                words = environment if name.startswith(_PREFIX) else variant
                words.append(f"{name.removeprefix(_PREFIX)}={value}")
        labels[run_name] = Setting(" ".join(environment), " ".join(variant))
    return labels
