"""The record from which an environment can be made again."""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote_plus

from pydantic import Field, FiniteFloat, JsonValue, SerializerFunctionWrapHandler, model_serializer, model_validator

from alcs_db.checking import Checked
from alcs_db.rules.genotypes import MAX_GENES, Resolution
from alcs_db.rules.limits import MAX_COUNT
from alcs_db.rules.parameters import Share
from alcs_db.rules.secrets import MARK, WITHHELD, secrets_in, withholding

_OF_THE_FILE = ("columns", "fields", "reading")  # The same steps in another form are the same log.

_OF_RESET = "reset:"  # It marks the options for reset among the arguments, so their secrets are withheld alike.

FieldKind = Literal["text", "truth", "number", "float32"]


def with_reset_options(args: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments and the options for reset together, as a record has them. The mark of a secret stays in front."""
    together = dict(args)
    for name, value in options.items():
        mark = MARK if name.startswith(MARK) else ""
        together[f"{mark}{_OF_RESET}{name.removeprefix(MARK)}"] = value
    return together


class LogField(Checked):
    """Where a log's rows hold an attribute, and what its values are. Predictions and exports read rows by it."""

    name: str
    column: str  # as the file's header has it
    path: list[Annotated[int, Field(ge=0)] | str] = Field(default_factory=list)  # keys and positions within a cell
    kind: FieldKind
    decimal_commas: bool = False
    spellings: list[str] = Field(default_factory=list)  # its symbols that other texts mean too, such as yes or True
    character: Annotated[int, Field(ge=0)] | None = None  # its position, where it is one character of a text

    @property
    def lookup(self) -> list[int | str | slice]:
        """The path, and then the slice that gives its character."""
        return [*self.path] if self.character is None else [*self.path, slice(self.character, self.character + 1)]


class LogReading(Checked):
    """What the user has said of how to read a log's columns. `alcs.environment` explains each."""

    columns: dict[str, str] = Field(default_factory=dict)
    keep: list[str] = Field(default_factory=list)
    ignore: list[str] = Field(default_factory=list)
    characters: list[str] = Field(default_factory=list)
    first_state: int | None = None


class LogSpec(Checked):
    """What is on record of a log of steps. That is enough to read its rules, and to know the log again."""

    digest: str  # of its steps, whatever form the file had
    steps: Annotated[int, Field(ge=1)]
    attributes: Annotated[list[str], Field(min_length=1)]
    columns: list[str] | None = None  # the same as the file had them, if that was in another order
    binned: list[str] = Field(default_factory=list)  # the attributes that the bins are for, in order
    actions: Annotated[int, Field(ge=1)]
    action_names: list[str] | None = None  # where the log has names in place of numbers
    holdout: Annotated[float, Field(ge=0, lt=1)]
    fields: Annotated[list[LogField], Field(min_length=1)] | None = None  # in order; or the one state that is split
    first_state: int = 0  # the number whose digits are all 0, where the state is split
    reading: LogReading | None = None

    @model_validator(mode="after")
    def _columns_are_the_attributes(self) -> Self:
        if sorted(self.columns or self.attributes) != sorted(set(self.attributes)):
            raise ValueError("the columns must be the attributes, each once")
        return self


class EnvironmentSpec(Checked):
    id: Annotated[str, Field(min_length=1)]
    slip: Share = 0.0
    grid: str | None = None  # a user's own maze, so that the run does not depend on the file
    args: dict[str, JsonValue] = Field(default_factory=dict)  # for gymnasium.make; every dump withholds secrets
    bins: list[list[float]] | None = None  # cut points, for each value of a Box observation
    max_steps: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    phenotypes: Annotated[int, Field(ge=1, le=MAX_GENES)] | None = None  # genes, if the actions are phenotypes
    resolution: Resolution | None = None  # of their votes
    live: bool = False  # given as an object that its id does not describe, so it cannot be made again
    split: dict[str, Annotated[int, Field(ge=1)]] | None = None  # one number as attributes, the last varying fastest
    action_mask: bool = False  # whether the environment's mask is honoured
    digest: str | None = None  # of the class, where that is a user's own
    log: LogSpec | None = None
    secrets: list[str] | None = None  # the arguments that the user has marked, which are withheld whatever they hold
    reward_weights: Annotated[list[FiniteFloat], Field(min_length=1)] | None = None  # where a reward has several values

    @model_validator(mode="after")
    def _log_fits_its_record(self) -> Self:
        if self.log and self.split and sorted(self.split) != sorted(self.log.attributes):
            raise ValueError("a log's attributes must be those of its split")
        fields = self.log and not self.split and self.log.fields
        if self.log and fields and sorted(field.name for field in fields) != sorted(self.log.attributes):
            raise ValueError("a log's fields must be its attributes, each once")
        return self

    @model_serializer(mode="wrap")
    def _withholding(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        if "args" in fields:
            fields["args"] = withholding(fields["args"]) | dict.fromkeys(self._marked(fields["args"]), WITHHELD)
        return fields

    def _marked(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in args.items() if name in (self.secrets or ())}

    @property
    def constructor_args(self) -> dict[str, Any]:
        return {name: value for name, value in self.args.items() if not name.startswith(_OF_RESET)}

    @property
    def reset_options(self) -> dict[str, Any]:
        return {name.removeprefix(_OF_RESET): value for name, value in self.args.items() if name.startswith(_OF_RESET)}

    def as_stored(self) -> Self:
        """The record without its secrets, even in memory."""
        return self.model_copy(update={"args": self.model_dump()["args"]})

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """The fields without secrets, since a notebook keeps what it has shown."""
        return self.model_dump().items()

    @property
    def withheld(self) -> list[str]:
        """The arguments that must be given again."""
        return [name for name, value in self.args.items() if WITHHELD in repr(value)]

    @property
    def secret_args(self) -> list[str]:
        """The arguments that a dump withholds, wholly or in part."""
        return [name for name, value in self.model_dump()["args"].items() if WITHHELD in repr(value)]

    def without_secrets(self, text: str) -> str:
        """The `text` with every secret of this record withheld, however it is quoted or escaped there."""
        forms = {
            form
            for value in (*secrets_in(self.args), *secrets_in(self._marked(self.args), MARK))
            for form in (value, repr(value)[1:-1], json.dumps(value)[1:-1], quote_plus(value))
        }
        for secret in sorted(forms, key=len, reverse=True):
            text = text.replace(secret, WITHHELD)
        return text

    def document(self) -> dict[str, Any]:
        return {"id": self.id, "slip": self.slip, **self.model_dump(exclude_defaults=True)}

    def has_other_code_than(self, recorded: "EnvironmentSpec | None") -> bool:
        """Whether a user's class has been edited since it was recorded, which may or may not have changed the task."""
        return bool(self.digest and recorded and recorded.digest and self.digest != recorded.digest)

    def _facts(self) -> dict[str, Any]:
        """What makes this environment the one that it is, each under the words that a message has for it."""
        facts = self.model_dump(exclude={"live", "digest", "secrets"})
        args, log = facts.pop("args"), facts.pop("log") or {}
        facts["split"] = self.split and ",".join(f"{name}={size}" for name, size in self.split.items())
        facts |= {f"the argument {name}": value for name, value in args.items() if name != "render_mode"}
        return facts | {f"the log's {name}": value for name, value in log.items() if name not in _OF_THE_FILE}

    def difference_from(self, recorded: "EnvironmentSpec") -> str | None:
        """The first way in which this is another environment than the recorded one."""
        # What the record has marked is a secret here too, however it was given this time.
        marked = self.model_copy(update={"secrets": [*(self.secrets or ()), *(recorded.secrets or ())]})
        now, before = marked._facts(), recorded._facts()
        too_long_to_quote = {"grid": "its maze is drawn otherwise", "the log's digest": "the log has other steps"}
        for name in now | before:
            if now.get(name) != before.get(name):
                return too_long_to_quote.get(name) or f"{name} is {now.get(name)!r}, not {before.get(name)!r}"
        return None
