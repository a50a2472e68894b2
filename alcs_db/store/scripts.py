"""The files under sql/, by name."""

from functools import cache
from importlib.resources import files


@cache
def script(name: str) -> str:
    return files("alcs_db.sql").joinpath(f"{name}.sql").read_text(encoding="utf-8")


@cache
def populations_of_runs() -> str:
    """The view `populations` over just the rows of $runs. Given a filter, DuckDB would still join all the others."""
    view = script("views").partition("CREATE OR REPLACE VIEW populations AS")[2].partition(";")[0]
    return f"""
        WITH
            run AS (FROM main.run WHERE name IN $runs::VARCHAR[]),
            population AS (FROM main.population WHERE run_id IN (SELECT run_id FROM run)),
            metric AS (FROM main.metric WHERE run_id IN (SELECT run_id FROM run))
        {view} ORDER BY p.population_id
    """
