"""The options that describe an environment. Every command that takes an environment takes them all."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import options as opt

if TYPE_CHECKING:  # It is imported when a command needs it, so that --help stays quick.
    from alcs_db.environments.options import EnvironmentRequest


def _of_environment(meaning: str | None = None, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Environment")


def _of_log(meaning: str, metavar: str | None = None) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Log")


@dataclass(frozen=True)
class EnvironmentFlags:
    """The text of each option, as it was typed. The library's `EnvironmentOptions` reads it."""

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
    def are_given(self) -> list[str]:
        """The names of those that the user gave."""
        return [name for name, value in vars(self).items() if value is not None]

    def request(self, name: str | None) -> "EnvironmentRequest":
        """The environment of this `name`, or without one the rules' own, with these options."""
        from alcs_db.environments.options import EnvironmentRequest

        options = dict(vars(self))
        args, reset_options = (opt.assignments(options.pop(flag)) for flag in ("env_arg", "reset_option"))
        return EnvironmentRequest.of(name, args=args, reset_options=reset_options, **options)


def with_environment_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of EnvironmentFlags as an option, and the command gets them together as `flags`."""

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        flags = EnvironmentFlags(**{field.name: given.pop(field.name) for field in fields(EnvironmentFlags)})
        command(**given, flags=flags)

    parameters = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "flags"]
    parameters += inspect.signature(EnvironmentFlags).parameters.values()
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
