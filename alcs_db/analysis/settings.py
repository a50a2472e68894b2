"""What tells runs apart, other than their seeds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from alcs_db.store.base import Store


class Setting(NamedTuple):
    place: str  # the environment, with its slip if that varies
    variant: str  # the learner, with whichever of its parameters vary


def settings_of(store: Store, names: Sequence[str]) -> dict[str, Setting]:
    runs = [record.run for record in store.read(names, labels=[])]
    settings = [{"trials": run.trials, **run.parameters} for run in runs]
    values: dict[str, set[str]] = {}
    for own in settings:
        for key, value in own.items():
            values.setdefault(key, set()).add(repr(value))
    slips_vary = len({run.environment.slip for run in runs if run.environment}) > 1
    return {
        run.name: Setting(
            run.environment.id + f" slip={run.environment.slip}" * slips_vary if run.environment else "",
            " ".join([run.learner or run.name, *(f"{key}={own[key]}" for key in own if len(values[key]) > 1)]),
        )
        for run, own in zip(runs, settings, strict=True)
    }


def naturally(text: str) -> list[str | float]:
    """A sort key that orders the numbers in a text by their values."""
    return [float(part) if odd % 2 else part for odd, part in enumerate(re.split(r"([0-9]+\.?[0-9]*)", text))]
