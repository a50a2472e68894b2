"""What every route works with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from alcs_db.service.sandbox import Sandbox
from alcs_db.service.settings import Settings
from alcs_db.store.local import LocalStore


@dataclass(frozen=True)
class Context:
    store: LocalStore
    sandbox: Sandbox
    settings: Settings


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Served = Annotated[Context, Depends(_context)]
