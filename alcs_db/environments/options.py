"""The options that describe an environment, as users give them to a command, a function or a grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from alcs_db.checking import Checked
from alcs_db.environments.reward_weights import weights_of
from alcs_db.environments.symbols import split_of
from alcs_db.errors import InputError, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec, LogReading, with_reset_options
from alcs_db.rules.secrets import unmarked

# A record has fields of these names, which the options replace.
_IN_THE_RECORD = ("slip", "max_steps", "phenotypes", "resolution", "split", "action_mask", "reward_weights")
# These can change a run's own environment, while the others need one to be named.
_FOR_ANY_RECORD = ("slip", "args", "reset_options", "secrets")


def _names_in(text: Any) -> Any:
    return [name.strip() for name in text.split(",")] if isinstance(text, str) else text


def _columns_in(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(role.strip() and header.strip() for role, _, header in pairs):
        raise InputError(f"Columns are given as ROLE=COLUMN, such as action=treatment, and not as {text!r}.")
    return {role.strip(): header.strip() for role, _, header in pairs}


_Names = Annotated[list[str], BeforeValidator(_names_in)]


class EnvironmentOptions(Checked):
    """An option that is None was not given. `alcs.environment` says what each one means."""

    slip: float | None = None
    args: dict[Any, Any] | None = None
    bins: Any = None
    max_steps: int | None = None
    phenotypes: int | None = None
    resolution: str | None = None
    attribute_names: _Names | None = None
    action_names: _Names | None = None
    split: Annotated[dict[str, int], BeforeValidator(split_of)] | None = None
    action_mask: bool | None = None
    secrets: _Names | None = None
    reset_options: dict[str, Any] | None = None
    reward_weights: Annotated[list[float], BeforeValidator(weights_of)] | None = None
    holdout: float | None = None
    columns: Annotated[dict[str, str], BeforeValidator(_columns_in)] | None = None
    keep: _Names | None = None
    ignore: _Names | None = None
    characters: _Names | None = None
    first_state: int | None = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that are not None, by name."""
        values = {name: getattr(self, name) for name in EnvironmentOptions.model_fields}
        return {name: value for name, value in values.items() if value is not None}

    def over(self, recorded: "EnvironmentOptions") -> "EnvironmentOptions":
        """These options, with the `recorded` ones wherever none was given. Arguments are merged one by one."""
        merged = recorded.given | self.given
        # An argument may be marked as a secret on one side only, so the marks are gathered apart from the names.
        merged["args"], merged["reset_options"] = recorded.all_args | self.all_args, None
        merged["secrets"] = [*recorded.secret_names, *self.secret_names]
        return EnvironmentOptions.model_construct(**merged)

    @property
    def _args_and_marks(self) -> tuple[dict[str, Any], list[str]]:
        return unmarked(with_reset_options(self.args or {}, self.reset_options or {}))

    @property
    def all_args(self) -> dict[str, Any]:
        """The arguments and the options for reset together, under the names that a record gives them."""
        return self._args_and_marks[0]

    @property
    def secret_names(self) -> list[str]:
        """The arguments that the user has marked as secrets, in either of the two ways."""
        return [*self._args_and_marks[1], *(self.secrets or ())]

    @property
    def record_fields(self) -> dict[str, Any]:
        """The given options that stand in a record as they are."""
        return {name: value for name, value in self.given.items() if name in _IN_THE_RECORD}

    @property
    def log_reading(self) -> LogReading:
        """The given options that say how to read a log's columns."""
        return LogReading.checked(
            {name: value for name, value in self.given.items() if name in LogReading.model_fields}
        )

    def applied_to(self, record: EnvironmentSpec | Mapping[str, Any]) -> EnvironmentSpec:
        """The `record` of an environment, or the fields of a new one, as these options change it."""
        fields, marked = dict(record), set(self.secret_names)
        args = fields.get("args", {}) | self.all_args
        for name in marked - args.keys():  # A mark may be for an argument that is left out, but not for a mistyped one.
            if get_close_matches(name, args.keys() - marked):
                raise unknown("argument", name, args)
        secrets = sorted(args.keys() & {*marked, *(fields.get("secrets") or ())})
        return EnvironmentSpec.checked(fields | self.record_fields | {"args": args, "secrets": secrets or None})


@dataclass(frozen=True)
class EnvironmentRequest:
    """An environment as a user asks for it. Every function that takes an `environment` takes one of these too."""

    source: Any  # a name, file, class, object, data frame or record; or None for the rules' own environment
    options: EnvironmentOptions

    def __post_init__(self) -> None:
        shaping = [name for name in self.options.given if name not in _FOR_ANY_RECORD]
        if self.source is None and shaping:
            raise InputError(f"--{shaping[0].replace('_', '-')} needs an environment to apply to. Name it with --env.")

    @classmethod
    def of(cls, source: Any, **options: Any) -> Self:
        """The request for a `source`, which may be a request already, with these `options` over any that it has."""
        checked = EnvironmentOptions.checked(options, "option")
        if isinstance(source, EnvironmentRequest):
            return cls(source.source, checked.over(source.options))
        return cls(source, checked)

    @property
    def is_empty(self) -> bool:
        """Whether it asks for nothing but the rules' own environment, unchanged."""
        return self.source is None and self.options.slip is None and not self.options.all_args
