"""The options that describe an environment. Every command that takes an environment takes them all."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer

import alcs_db as alcs
from alcs_db.errors import InputError

from . import options as opt

_LISTS = ("attribute_names", "action_names", "keep", "ignore", "characters")
_FOR_ANY_RECORD = ("slip", "env_arg", "reset_option")  # These can change a run's own environment too.


def _of_environment(meaning: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Environment")


def _of_log(meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Log")


@dataclass(frozen=True)
class EnvironmentOptions:
    slip: opt.Slip = None
    env_arg: opt.EnvArgs = None
    reset_option: Annotated[list[str] | None, _of_environment("An option for its reset.", "KEY=VALUE")] = None
    reward_weights: Annotated[
        str | None, _of_environment("What each value of a reward counts for, where it has several.", "W,W,...")
    ] = None
    bins: Annotated[
        str | None,
        _of_environment(
            "How to cut continuous observations: 6, or for each value 3:-2:2,-0.5/0/0.5, or angle=6,speed=3."
        ),
    ] = None
    split: Annotated[
        str | None, _of_environment("Read one number as several attributes, the last varying fastest.", "NAME=SIZE,...")
    ] = None
    action_mask: Annotated[
        bool | None,
        typer.Option(
            "--action-mask", help="Take only the actions that its mask allows.", rich_help_panel="Environment"
        ),
    ] = None
    max_steps: Annotated[int | None, _of_environment("End a trial here.")] = None
    phenotypes: Annotated[int | None, _of_environment("Act through paired-effector phenotypes.", "GENES")] = None
    resolution: Annotated[str | None, _of_environment("Of their votes: random, majority or blend.")] = None
    attribute_names: Annotated[str | None, _of_environment(metavar="A,B,...")] = None
    action_names: Annotated[
        str | None, _of_environment("One for each action, or for each part where actions have several.", "A,B,...")
    ] = None
    columns: Annotated[
        str | None, _of_log("Which column holds what, as in action=treatment,episode=patient.", "ROLE=COLUMN,...")
    ] = None
    keep: Annotated[str | None, _of_log("Take only these columns or attributes as the state.", "A,B,...")] = None
    ignore: Annotated[str | None, _of_log("Leave out these columns or attributes.", "A,B,...")] = None
    characters: Annotated[
        str | None, _of_log("Take each character of this column as an attribute, as for a board.", "COLUMN")
    ] = None
    first_state: Annotated[int | None, _of_log("The number that a state to be split is counted from.")] = None
    holdout: Annotated[float | None, _of_log("The share of episodes to measure on. Default: 0.2.")] = None

    @property
    def args(self) -> dict[str, Any]:
        """The arguments and the options for reset, as a record has them."""
        from alcs_db.rules.environment_spec import with_reset_options

        return with_reset_options(opt.assignments(self.env_arg), opt.assignments(self.reset_option))

    @property
    def shaping(self) -> dict[str, Any]:
        """The others that were given, as `alcs.environment` takes them."""
        given = {name: value for name, value in vars(self).items() if value is not None and name not in _FOR_ANY_RECORD}
        return {name: opt.names(value) if name in _LISTS else value for name, value in given.items()}

    def applied_to(self, name: str | None) -> Any:
        """A name without options stays one, so that a log can be read as a run's own was."""
        if name is None:
            for option in self.shaping:
                raise InputError(f"--{option.replace('_', '-')} needs an environment to apply to. Name it with --env.")
            return None
        if not (self.shaping or self.args or self.slip is not None):
            return name
        return alcs.environment(name, slip=self.slip, args=self.args, **self.shaping)

    def for_measuring(self, name: str | None) -> dict[str, Any]:
        """As `alcs.evaluate` and `alcs.trace` take them. Without a name, they change the rules' own environment."""
        return {"environment": self.applied_to(name), "slip": self.slip, "args": None if name else self.args}


def with_environment_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of EnvironmentOptions as an option, and the command gets them together as `setting`."""
    options = inspect.signature(EnvironmentOptions).parameters

    @functools.wraps(command)
    def with_them(**given: Any) -> None:
        setting = EnvironmentOptions(**{field.name: given.pop(field.name) for field in fields(EnvironmentOptions)})
        command(**given, setting=setting)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "setting"]
    with_them.__signature__ = inspect.Signature([*own, *options.values()])  # type: ignore[attr-defined]
    with_them.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *options.values()]}
    return with_them
