"""The files under sql/, by name."""

from functools import cache
from importlib.resources import files


@cache
def script(name: str) -> str:
    """The text of sql/NAME.sql."""
    return files("alcs_db.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def views_script() -> str:
    """The views and macros that live in every store, from the files of sql/views in the order of their names.

    They are made again after each upgrade, so a change to one needs a new revision, even an empty one.
    DuckDB 1.5 must be able to run them, and it cannot run a stored if().
    """
    names = sorted(file.name for file in files("alcs_db.sql").joinpath("views").iterdir())
    return "\n".join(script(f"views/{name.removesuffix('.sql')}") for name in names if name.endswith(".sql"))


def empty_store_script() -> str:
    """The statements that make a store's tables, views and macros, just as the migrations would leave them."""
    return f"BEGIN; {script('tables')} {views_script()} COMMIT"
