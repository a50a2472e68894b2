"""What a request can ask of compaction: a shipped method, and never anyone's code."""

from pydantic import field_validator

from alcs_db.compaction.cracs import CracsOptions
from alcs_db.compaction.registry import SHIPPED
from alcs_db.compaction.request import CompactionRequest


class Options(CracsOptions):
    method: str = "cracs"
    label: str | None = None

    @field_validator("method")
    @classmethod
    def _is_shipped(cls, name: str) -> str:
        if name not in SHIPPED:
            raise ValueError(f"a server runs only {', '.join(SHIPPED)}")
        return name

    def request(self) -> CompactionRequest:
        return CompactionRequest.of(self.model_dump())
