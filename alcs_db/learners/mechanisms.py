"""Which of the engine's mechanisms an agent has switched on, and which shapes of rule it can then learn from."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from alcs_db.errors import InputError
from alcs_db.learners.defaults import Declared, declared_by
from alcs_db.learners.registry import learner_named
from alcs_db.rules.parameters import LEARNERS

# For each shape of rule that ACS2 does not make, the mechanisms that can go on from it.
_LEARNED_BY = {
    "action sequences": {"bacs_sequences", "behavioural_sequences"},
    "distributions": {"pep"},
    "outcome lists": {"epe"},
    "genotypes": {"paired"},
}


def switched_on(
    mechanisms: Iterable[str], declared: Declared, parameters: Mapping[str, Any], overrides_learn: bool
) -> frozenset[str]:
    """The mechanisms of a learner's class that no parameter of the same name switches off.

    The parameter `replays` switches experience replay on, unless a user's class declares it for a `learn` of its own.
    """
    active = {name for name in mechanisms if parameters.get(name, True)}
    replays_for_itself = overrides_learn and "replays" in declared_by(declared, shipped=False)
    if "replays" in declared_by(declared, shipped=True) and parameters["replays"] and not replays_for_itself:
        active.add("replay")
    return frozenset(active)


def _unlearnable(shapes: Collection[str], mechanisms: Collection[str]) -> list[str]:
    unlearnable = [shape for shape, able in _LEARNED_BY.items() if shape in shapes and able.isdisjoint(mechanisms)]
    if "effects" in shapes and "paired" in mechanisms:
        unlearnable.append("effects")
    return unlearnable


def check_can_learn_from(shapes: Collection[str], learner: str, mechanisms: Collection[str]) -> None:
    """Refuse rules of a shape that these mechanisms cannot go on from, and name the shipped learners that can."""
    unlearnable = _unlearnable(shapes, mechanisms)
    if not unlearnable:
        return
    message = f"These rules have {' and '.join(unlearnable)}, which {learner} cannot learn from."
    shipped: list[Any] = [learner_named(name).kind for name in LEARNERS]
    able = [agent_class.name for agent_class in shipped if not _unlearnable(shapes, agent_class.mechanisms)]
    if able == [learner]:
        message += f" Use {learner}, with its switches on."
    elif able:
        message += f" Use {' or '.join(able)}."
    raise InputError(message)
