"""The learner and the parameters that another library's configuration stands for."""

import numbers
from typing import Any, cast

from alcs_db.formats.peers.fields import field_of, fields_of, plain_number
from alcs_db.formats.peers.unpickling import PickledObject
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.presets import from_pyalcs


def _settings(configuration: Any) -> dict[str, Any]:
    """The settings that are text or numbers, and the names of the code that chooses actions and gives fitness."""
    settings = {
        name: value if isinstance(value, str) else plain_number(value)
        for name, value in fields_of(configuration).items()
        if isinstance(name, str)
        and (isinstance(value, str) or (isinstance(value, numbers.Real) and abs(cast(float, value)) < 2**64))
    }
    for name in ("action_selector", "fitness_fcn"):
        if (code := field_of(configuration, name)) is not None:
            full_name = code.name if isinstance(code, PickledObject) else getattr(code, "__name__", type(code).__name__)
            settings[name] = full_name.rpartition(".")[2]
    return settings


def _learner(classifier: Any, settings: dict[str, Any]) -> str:
    """The learner, told by a field or a setting that only it has."""
    if field_of(field_of(classifier, "effect"), "effect_list") is not None:
        return "beacs"
    for setting, learner in {"beta_pep": "pepacs", "er_samples_number": "acs2er", "zeta": "aacs2"}.items():
        if setting in settings:
            return learner
    return "bacs" if settings.get("bs_max") else "acs2"


def learner_and_parameters(classifier: Any, agent: Any) -> tuple[str, dict[str, Any]]:
    """The learner that made a `classifier`, and its parameters. AACS2's rho is in the `agent`, if that is at hand."""
    settings = _settings(field_of(classifier, "cfg"))
    learner = _learner(classifier, settings)
    if learner == "aacs2" and isinstance(rho := field_of(agent, "rho"), numbers.Real):
        settings["rho"] = plain_number(rho)
    if "beta_alp" in settings:
        settings["beta"] = settings.pop("beta_alp")
    elif "beta" in settings:
        settings.setdefault("beta_rl", settings["beta"])  # pyalcs has one rate for both
    if isinstance(settings.get("bs_max"), int) and "max_sequence" in LEARNERS[learner]:
        settings["max_sequence"] = settings.pop("bs_max") + 1  # theirs leaves out the first action
    same_name = {name: settings.pop(name) for name in LEARNERS[learner] if name in settings and name != "u_max"}
    translated = {name: value for name, value in from_pyalcs(settings).items() if name in LEARNERS[learner]}
    return learner, translated | same_name | ({"other": settings} if settings else {})
