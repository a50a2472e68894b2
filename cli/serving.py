"""The command that serves."""

from importlib.util import find_spec
from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import InputError

from . import options as opt

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    token: Annotated[str | None, typer.Option(envvar="ALCS_TOKEN", help="What every request must give.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse every write.")] = False,
    max_seconds: Annotated[float | None, typer.Option(help="For one request. Default: 20.")] = None,
    max_memory_mb: Annotated[int | None, typer.Option(help="For one request. Default: 1,024.")] = None,
    max_rows: Annotated[int | None, typer.Option(help="For one query. Default: 250,000.")] = None,
    max_upload_mb: Annotated[int | None, typer.Option(help="For one request. Default: 256.")] = None,
    store: opt.StoreOption = None,
) -> None:
    """Serve the store to other machines, with a page to browse it."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "plotly"))):
        raise InputError('The server needs its extra. In the alcs-db checkout: pip install -e ".[serve]"')
    limits = {
        "max_seconds": max_seconds,
        "max_memory_mb": max_memory_mb,
        "max_rows": max_rows,
        "max_upload_mb": max_upload_mb,
    }
    chosen_limits = {name: value for name, value in limits.items() if value is not None}
    alcs.serve(opt.store_at(store), host=host, port=port, token=token, read_only=read_only, **chosen_limits)
