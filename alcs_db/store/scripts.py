"""The files under sql/, by name."""

from functools import cache
from importlib.resources import files


@cache
def script(name: str) -> str:
    return files("alcs_db.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")
