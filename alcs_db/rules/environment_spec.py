"""The record from which an environment can be made again."""

from typing import Annotated, Any, Self

from pydantic import Field, JsonValue

from alcs_db.rules.checking import Checked
from alcs_db.rules.genotypes import MAX_GENES, Resolution
from alcs_db.rules.limits import MAX_COUNT
from alcs_db.rules.parameters import Share


class EnvironmentSpec(Checked):
    id: Annotated[str, Field(min_length=1)]
    slip: Share = 0.0
    grid: str | None = None  # a user's own maze, so that the run does not depend on the file
    args: dict[str, JsonValue] = Field(default_factory=dict)  # for gymnasium.make
    bins: list[list[float]] | None = None  # cut points, for each value of a Box observation
    max_steps: Annotated[int, Field(ge=1, le=MAX_COUNT)] | None = None
    phenotypes: Annotated[int, Field(ge=1, le=MAX_GENES)] | None = None  # genes, if the actions are phenotypes
    resolution: Resolution | None = None  # of their votes
    live: bool = False  # given as an object that its id does not describe, so it cannot be made again

    def distrusted(self) -> Self:
        """For a record from someone's file. Gymnasium would import the module of a `module:Name` id."""
        return self.model_copy(update={"live": True}) if ":" in self.id else self

    def document(self) -> dict[str, Any]:
        return {"id": self.id, "slip": self.slip, **self.model_dump(exclude_defaults=True)}
