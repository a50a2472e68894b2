"""A learner is a choice of the engine's mechanisms."""

from alcs_db.errors import InputError
from alcs_db.rules.population import Population

_MECHANISM = {"acs2": None, "bacs": "bridges", "pepacs": "distributions", "beacs": "outcome_lists"}
_ABILITIES: dict[str, set[str]] = {
    "acs2": set(),
    "bacs": {"action sequences"},
    "pepacs": {"distributions"},
    "beacs": {"action sequences", "outcome lists"},
}


def mechanisms(learner: str) -> dict[str, bool]:
    return {name: name == _MECHANISM[learner] for name in _MECHANISM.values() if name}


def check_can_continue(learner: str, population: Population) -> None:
    needs = population.needs()
    if lacking := needs - _ABILITIES[learner]:
        able = " or ".join(name for name, abilities in _ABILITIES.items() if needs <= abilities)
        advice = f" Use {able}." if able else ""
        raise InputError(
            f"These rules have {' and '.join(sorted(lacking))}, which {learner} cannot learn from.{advice}"
        )
