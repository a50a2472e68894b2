"""A learner's parameters: how a class declares them, and their values in an environment and from given rules."""

import inspect
from collections.abc import Mapping
from typing import Any, get_type_hints

from pydantic import BaseModel, create_model

from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, unknown
from alcs_db.rules.parameters import AUTO, LEARNERS, LearnerParameters, Parameters
from alcs_db.rules.population import Population
from alcs_db.rules.presets import PYALCS, PYALCS_BIASES, PYALCS_NAMES, from_pyalcs, is_limited_by_u_max, preset_named
from alcs_db.rules.secrets import check_no_secrets

Declared = type[LearnerParameters]

_LONG_LIST = 12  # outcomes. Shorter lists, such as those of a card drawn in Blackjack, gain by staying general.
_EPSILON_FOR_RHO_VERSION_2 = 0.2  # This is its authors' value in the corridors, where it diverges under ours.
_CROWDED_ACTION_SET = 100  # rules: five times what the GA cuts an action set to


def extended(inherited: Declared, declared: type) -> Declared:
    """The parameters of a learner's base, with those that its own inner class `Parameters` adds."""
    if issubclass(declared, inherited) or declared.__module__ == Parameters.__module__:
        return declared
    if issubclass(declared, BaseModel):
        return type("Parameters", (declared, inherited), {"__module__": declared.__module__})
    types = {name: type(value) for name, value in vars(declared).items() if not name.startswith("_")}
    types |= get_type_hints(declared, include_extras=True)
    fields: dict[str, Any] = {name: (annotation, getattr(declared, name, ...)) for name, annotation in types.items()}
    return create_model("Parameters", __base__=inherited, __module__=declared.__module__, **fields)


def declared_by(model: Declared, shipped: bool) -> set[str]:
    """The names of the parameters that the shipped classes declare, or else those that a user's classes do."""
    classes = (cls for cls in model.__mro__ if (cls.__module__ == Parameters.__module__) == shipped)
    return {name for cls in classes for name in inspect.get_annotations(cls)} & model.model_fields.keys()


def as_recorded(model: Declared, parameters: Mapping[str, Any], population: Population | None = None) -> dict[str, Any]:
    """The parameters as a population records them, under any that it has. A user's are kept apart, in `other`."""
    shipped = declared_by(model, shipped=True)
    other = {name: value for name, value in parameters.items() if name not in shipped}
    ours = {name: value for name, value in parameters.items() if name in shipped}
    if population is not None:
        ours, other = ours | dict(population.parameters), other | _other(population)
    return ours | ({"other": other} if other else {})


def suited_to(environment: Environment, anticipates_chance: bool) -> dict[str, Any]:
    """The defaults that differ here from the CRACS paper's, which suit mazes. `docs/algorithms.md` gives the
    reasons.
    """
    if maze_of(environment):
        return {}
    parameters: dict[str, Any] = {"bootstrap_truncated": True, "theta_outcomes": _LONG_LIST}
    if is_builtin(environment.spec):
        return parameters
    parameters |= {
        "consider_all": bool(environment.spec.bins) or AUTO,
        "max_sequence": AUTO,
        "inherit_reward": True,
        "guide_exploring": environment.dynamics.log is None,
        "max_action_set": _CROWDED_ACTION_SET,
    }
    if environment.pictorial:
        parameters |= {"do_ga": False, "epsilon": 0.5}
    if environment.model and environment.model.stochastic and anticipates_chance:
        parameters |= {"gamma": 0.99, "epsilon": 0.5}
    return parameters


def _other(start: Population) -> dict[str, Any]:
    other = start.parameters.get("other")
    return other if isinstance(other, dict) else {}


def _inherited(learner: str, start: Population) -> dict[str, Any]:
    """The parameters that a learner takes over from the rules that it starts with, another library's included."""
    other = {name: value for name, value in _other(start).items() if name == "do_ga" or learner not in LEARNERS}
    other |= from_pyalcs(_other(start))
    inherited = other | dict(start.parameters)
    if learner != start.learner:  # Replay is a part of some learners, and another must ask for it.
        inherited.pop("replays", None)
    return inherited


def check_known(learner: str, model: Declared, name: str) -> None:
    if name in model.model_fields:
        return
    if users := " and ".join(other for other, used in LEARNERS.items() if name in used):
        raise InputError(f"{name} is a parameter of {users}, not of {learner}.")
    if ours := (PYALCS_NAMES | {"action_selector": "bias", "rho_update_version": "rho_version"}).get(name):
        raise InputError(f"pyalcs's {name} is called {ours} here.")
    raise unknown("parameter", name, model.model_fields)


def _defaults(
    learner: str, model: Declared, suited: Mapping[str, Any], start: Population | None, preset: str | None
) -> dict[str, Any]:
    """By rising precedence: the environment's defaults, a user's class's, those of the first rules, and a preset's."""
    users_own = declared_by(model, shipped=False)
    values = {name: value for name, value in suited.items() if name not in users_own}
    if start is not None:
        values |= _inherited(learner, start)
    # Rules that come from the preset's own library keep the settings that they were made with.
    if preset is not None and not (library := preset_named(preset)).shaped(values):
        values |= {**library.defaults, **library.habits}
    return values


def starting_parameters(
    learner: str,
    model: Declared,
    environment: Environment,
    chosen: Mapping[str, Any],
    start: Population | None,
    anticipates_chance: bool,
    preset: str | None,
) -> dict[str, Any]:
    """The checked value of every parameter: the one that was `chosen`, or else its default here."""
    for name in chosen:
        check_known(learner, model, name)
    suited = suited_to(environment, anticipates_chance)
    if chosen.get("rho_version") == 2:
        suited["epsilon"] = _EPSILON_FOR_RHO_VERSION_2
    values = _defaults(learner, model, suited, start, preset)
    if "beta" in chosen and PYALCS.shaped(values) and values.get("beta") == values.get("beta_rl"):
        values["beta_rl"] = chosen["beta"]  # pyalcs has one rate for both.
    if chosen.get("u_max"):  # Most rules then have one size, and would subsume others that they merely overlap.
        values["strict_subsumption"] = True
    values = {name: value for name, value in values.items() if name in model.model_fields} | dict(chosen)

    can_be_auto = declared_by(model, shipped=True) & {"consider_all", "max_sequence"}
    auto = {name: AUTO for name in can_be_auto if values.get(name) == AUTO}
    if isinstance(environment.dynamics, Tabulated) and (auto or values.get("guide_exploring")):
        setting = AUTO if auto else "guide_exploring"
        raise InputError(f"{setting} is for environments that Python steps, and {environment.spec.id} is compiled.")
    checked = model.checked({name: value for name, value in values.items() if name not in auto}).model_dump(mode="json")
    check_no_secrets(checked)
    return checked | auto


def unfollowed_settings(start: Population, parameters: Mapping[str, Any]) -> list[str]:
    """The settings of another library that shaped these rules, and have no counterpart among these parameters."""
    other = _other(start)
    names = [name for name in ("do_action_planning", "fitness_fcn") if other.get(name)]
    if other.get("action_selector", "EpsilonGreedy") not in list(PYALCS_BIASES):
        names.append("action_selector")
    names = [name for name in names if name not in parameters]
    if is_limited_by_u_max(other) and not parameters.get("u_max"):
        names.append("u_max")
    return [f"{name}={other[name]}" for name in names]
