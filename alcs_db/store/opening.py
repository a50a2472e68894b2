"""From a location to a store."""

import os
from pathlib import Path

from alcs_db.store.base import Store
from alcs_db.store.local import LocalStore


def open_store(location: str | Path | None = None) -> Store:
    """The store at `location`, else at ALCS_STORE, else ./alcs.duckdb. The first write creates the file."""
    return LocalStore(location or os.environ.get("ALCS_STORE") or "alcs.duckdb")
