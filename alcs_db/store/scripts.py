"""The files under sql/, by name."""

from functools import cache
from importlib.resources import files


@cache
def script(name: str) -> str:
    return files("alcs_db.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


def views_script() -> str:
    """The views and macros that live in every store, from the files of sql/views in the order of their names.

    They are made again after each upgrade, so a change to one needs a new revision, even an empty one.
    DuckDB 1.5 must be able to run them, and it cannot run a stored if().
    """
    names = sorted(file.name for file in files("alcs_db.sql").joinpath("views").iterdir())
    return "\n".join(script(f"views/{name.removesuffix('.sql')}") for name in names if name.endswith(".sql"))


@cache
def populations_of_runs() -> str:
    """The view `populations` over just the rows of $runs. Given a filter, DuckDB would still join all the others."""
    view = views_script().partition("CREATE OR REPLACE VIEW populations AS")[2].partition(";")[0]
    return f"""
        WITH
            run AS (FROM main.run WHERE name IN $runs::VARCHAR[]),
            population AS (FROM main.population WHERE run_id IN (SELECT run_id FROM run)),
            metric AS (FROM main.metric WHERE run_id IN (SELECT run_id FROM run))
        {view} ORDER BY p.population_id
    """
