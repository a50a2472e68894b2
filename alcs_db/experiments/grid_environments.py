"""The environments of a grid, and how they reach its workers."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import cloudpickle
from pydantic import BeforeValidator, Field, JsonValue

from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.catalogue import environment_from
from alcs_db.environments.environment import Environment
from alcs_db.environments.options import EnvironmentOptions
from alcs_db.errors import InputError, NotFoundError, described
from alcs_db.plugins import trust
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.parameters import Count

# TOML has no null, so a grid's file gives it as the text "null".
ParameterValue = Annotated[JsonValue, BeforeValidator(lambda value: None if value == "null" else value)]


class GridEnvironment(EnvironmentOptions):
    """An environment in a grid, with what `alcs train` takes as options."""

    id: Any
    name: str | None = None  # tells two settings of one environment apart
    passes: Annotated[Count, Field(ge=1)] | None = None

    @cached_property
    def environment(self) -> Environment:
        return environment_from(self.id, self).with_passes(self.passes)

    @property
    def title(self) -> str:
        """The name by which --env chooses this environment."""
        if isinstance(self.id, str | Path):
            return self.name or Path(self.id).name.removesuffix(".txt")
        return self.name or self.environment.spec.id


class GridEntry(GridEnvironment):
    """An environment in a grid's list, with any settings that replace the grid's for its runs."""

    trials: Count | None = None
    alternate: bool | None = None
    parameters: dict[str, ParameterValue] = Field(default_factory=dict)


# An environment can be given as its id alone.
_IS_TABLE = BeforeValidator(lambda value: value if isinstance(value, dict | GridEnvironment) else {"id": value})
AnyGridEnvironment = Annotated[GridEnvironment, _IS_TABLE]
AnyGridEntry = Annotated[GridEntry, _IS_TABLE]


@dataclass(frozen=True)
class Parcel:
    """An environment on its way to a task. It comes from the user's grid, and never from a store."""

    spec: EnvironmentSpec
    whole: bytes | Environment | None = None  # the environment itself, if its record cannot make it again
    maker: bytes | None = None  # the class from a user's file, which a worker may not have

    @classmethod
    def of(cls, environment: Environment, in_process: bool) -> "Parcel":
        from alcs_db.environments.gymnasium import makers

        if environment.dynamics.log:
            return cls(environment.spec, replace(environment, reader=None))
        try:
            if environment.spec.live and ":" not in environment.spec.id:
                return cls(environment.spec, cloudpickle.dumps(environment))
            from_file = makers.is_in_file(environment.spec.id) and not in_process
            return cls(
                environment.spec, maker=cloudpickle.dumps(makers.maker_of(environment.spec)) if from_file else None
            )
        except Exception as error:  # It is someone else's object, which can fail in any way.
            if in_process:
                return cls(environment.spec, environment)
            raise InputError(
                f"{environment.spec.id} cannot be sent to workers, so use --workers 1: {described(error)}."
            ) from None

    def opened(self) -> Environment:
        """The environment. It is a fresh copy if possible, so that no run's result depends on which ran before it."""
        if self.whole is not None:
            environment: Environment = cloudpickle.loads(self.whole) if isinstance(self.whole, bytes) else self.whole
            return environment
        if self.maker:
            from alcs_db.environments.gymnasium import makers

            makers.adopt(cloudpickle.loads(self.maker))
        trust.trust_for_now(trust.code_in(self.spec))
        try:
            return make_environment(self.spec)
        except NotFoundError:
            raise InputError(
                f"{self.spec.id} is registered in the program that started the experiment, but not on its workers. "
                f"Name the module that registers it, as in my_module:{self.spec.id}, or use --workers 1."
            ) from None
