"""How a server is set up."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from alcs_db.checking import Checked
from alcs_db.store.remote import is_loopback

_SHORTEST_TOKEN = 12
_TOKEN = re.compile(f"[!-~]{{{_SHORTEST_TOKEN},}}")  # the printable ASCII characters, without the space


class Settings(Checked):
    """The options of `alcs serve`, under the same names."""

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    token: str | None = Field(None, repr=False)
    read_only: bool = False
    max_seconds: Annotated[float, Field(gt=0)] = 20
    max_memory_mb: Annotated[int, Field(ge=256)] = 1024
    max_rows: Annotated[int, Field(ge=1)] = 250_000
    max_upload_mb: Annotated[int, Field(ge=1)] = 256

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        advice = "`openssl rand -hex 16` makes a good one"
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"Other machines can reach {self.host!r}, so the server needs a token in ALCS_TOKEN. {advice}"
            )
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ValueError(f"A token has at least {_SHORTEST_TOKEN} ASCII characters and no spaces. {advice}")
        return self
