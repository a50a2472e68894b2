"""Opening the store that a path or a URL names."""

import os
from pathlib import Path

from alcs_db.errors import InputError
from alcs_db.store.base import Store
from alcs_db.store.local import LocalStore


def open_store(location: str | Path | None = None, *, token: str | None = None) -> Store:
    """Open a store. The first write creates its file.

    Args:
        location: A path or a URL. Default: ALCS_STORE, and else ./alcs.duckdb.
        token: The server's token. Default: ALCS_TOKEN.
    """
    chosen = str(location or os.environ.get("ALCS_STORE") or "alcs.duckdb")
    if chosen.lower().startswith(("http://", "https://")):
        from alcs_db.store.remote import RemoteStore

        return RemoteStore(chosen, token or os.environ.get("ALCS_TOKEN"))
    if "://" in chosen:
        raise InputError(f"A store is a file or an http(s):// URL, not {chosen.partition('://')[0]}://.")
    return LocalStore(chosen)
