"""What a request for a policy's file holds."""

from typing import Literal

from pydantic import BaseModel, Field


class UnstoredPolicy(BaseModel):
    """One of the lists that /api/policies gives, under a label of the reader's choice."""

    label: str
    document: str = Field(description="The list in the JSON form.")
    frozen_reward: float | None = None
    frozen_steps: float | None = None
    frozen_trials: int | None = None
    frozen_reward_error: float | None = None
    frozen_steps_error: float | None = None
    estimated_reward: float | None = None
    estimated_low: float | None = None
    estimated_high: float | None = None
    logged_reward: float | None = None
    departures: float | None = None


class Download(BaseModel):
    reference: str = Field(description="A stored policy, or the rules that the `unstored` one was made from.")
    ending: Literal[".py", ".sql", ".md", ".tex", ".json", ".csv"]
    dialect: str | None = Field(default=None, description="For .sql: duckdb, which is the default, or sqlite.")
    unstored: UnstoredPolicy | None = None
