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
_CROWDED_ACTION_SET = 100  # rules: five times what the GA cuts an action set to


def extended(inherited: Declared, own: type) -> Declared:
    """A learner's inner class `Parameters` adds to those of its base, whether or not it says so."""
    if issubclass(own, inherited) or own.__module__ == Parameters.__module__:
        return own
    if issubclass(own, BaseModel):
        return type("Parameters", (own, inherited), {"__module__": own.__module__})
    kinds = {name: type(value) for name, value in vars(own).items() if not name.startswith("_")}
    kinds |= get_type_hints(own, include_extras=True)
    fields: dict[str, Any] = {name: (kind, getattr(own, name, ...)) for name, kind in kinds.items()}
    return create_model("Parameters", __base__=inherited, __module__=own.__module__, **fields)


def declared_by(model: Declared, ours: bool) -> set[str]:
    classes = (one for one in model.__mro__ if (one.__module__ == Parameters.__module__) == ours)
    return {name for one in classes for name in inspect.get_annotations(one)} & model.model_fields.keys()


def as_recorded(model: Declared, parameters: Mapping[str, Any], population: Population | None = None) -> dict[str, Any]:
    """For a population, beside any that it has. A user's are kept apart, to be read without their code."""
    shipped = declared_by(model, ours=True)
    other = {name: value for name, value in parameters.items() if name not in shipped}
    ours = {name: value for name, value in parameters.items() if name in shipped}
    if population is not None:
        ours, other = ours | dict(population.parameters), other | _other(population)
    return ours | ({"other": other} if other else {})


def _is_compiled(environment: Environment) -> bool:
    return isinstance(environment.dynamics, Tabulated)


def suited_to(environment: Environment, anticipates_chance: bool) -> dict[str, Any]:
    """Where the CRACS paper's settings, made for mazes, would mislead. `docs/algorithms.md` gives the reasons."""
    if maze_of(environment):
        return {}
    found: dict[str, Any] = {"bootstrap_truncated": True, "theta_outcomes": _LONG_LIST}
    if is_builtin(environment.spec):
        return found
    found |= {
        "consider_all": bool(environment.spec.bins) or AUTO,
        "max_sequence": AUTO,
        "inherit_reward": True,
        "guide_exploring": environment.dynamics.log is None,
        "max_action_set": _CROWDED_ACTION_SET,
    }
    if environment.pictorial:
        found |= {"do_ga": False, "epsilon": 0.5}
    if environment.model and environment.model.stochastic and anticipates_chance:
        found |= {"gamma": 0.99, "epsilon": 0.5}
    return found


def _other(start: Population) -> dict[str, Any]:
    other = start.parameters.get("other")
    return other if isinstance(other, dict) else {}


def _inherited(learner: str, start: Population) -> dict[str, Any]:
    """Release 0.1.0 kept most of pyalcs's settings under `other`."""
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


def starting_parameters(
    learner: str,
    model: Declared,
    environment: Environment,
    chosen: Mapping[str, Any],
    start: Population | None,
    anticipates_chance: bool,
    preset: str | None,
) -> dict[str, Any]:
    """By precedence: those chosen, a preset's, those of the rules to start from, a user's own, the environment's."""
    for name in chosen:
        check_known(learner, model, name)
    own, shipped = declared_by(model, ours=False), declared_by(model, ours=True)
    suited = suited_to(environment, anticipates_chance)
    if chosen.get("rho_version") == 2:  # its authors' value in the corridors, where it diverges under ours
        suited["epsilon"] = 0.2
    given = {name: value for name, value in suited.items() if name not in own}
    given |= {} if start is None else _inherited(learner, start)
    if preset is not None and not (library := preset_named(preset)).shaped(given):  # or its own rules would lose theirs
        given |= {**library.defaults, **library.habits}
    if "beta" in chosen and PYALCS.shaped(given) and given.get("beta") == given.get("beta_rl"):
        given["beta_rl"] = chosen["beta"]  # it has one rate for both
    if chosen.get("u_max"):  # most rules then have one size, and would subsume others that they merely overlap
        given["strict_subsumption"] = True
    given = {name: value for name, value in given.items() if name in model.model_fields} | dict(chosen)
    auto = {name: AUTO for name in shipped & {"consider_all", "max_sequence"} if given.get(name) == AUTO}
    if auto and _is_compiled(environment):
        raise InputError(f"auto is for environments that Python steps, and {environment.spec.id} is compiled.")
    if given.get("guide_exploring") and _is_compiled(environment):
        raise InputError(
            f"guide_exploring is for environments that Python steps, and {environment.spec.id} is compiled."
        )
    fixed = {name: value for name, value in given.items() if name not in auto}
    values = model.checked(fixed).model_dump(mode="json")
    check_no_secrets(values)
    return values | auto


def unfollowed_settings(start: Population, parameters: Mapping[str, Any]) -> list[str]:
    """The settings of another library that shaped these rules, and have no counterpart among these parameters."""
    other = _other(start)
    found = [name for name in ("do_action_planning", "fitness_fcn") if other.get(name)]
    found += ["action_selector"] * (other.get("action_selector", "EpsilonGreedy") not in list(PYALCS_BIASES))
    found += ["u_max"] * (is_limited_by_u_max(other) and not parameters.get("u_max"))
    return [f"{name}={other[name]}" for name in found if name not in parameters or name == "u_max"]
