"""A store's views and tables as SQLAlchemy objects. The views have plural names, and are the place to start."""

from alcs_db.store.schema import ancestor, condition, effect, mark, metric, population, rule, run, transition, verdict
from alcs_db.store.views import (
    ancestors,
    conditions,
    curves,
    effects,
    held_out,
    marks,
    metrics,
    populations,
    removals,
    retentions,
    rules,
    runs,
    transitions,
)

__all__ = [
    "ancestor",
    "ancestors",
    "condition",
    "conditions",
    "curves",
    "effect",
    "effects",
    "held_out",
    "mark",
    "marks",
    "metric",
    "metrics",
    "population",
    "populations",
    "removals",
    "retentions",
    "rule",
    "rules",
    "run",
    "runs",
    "transition",
    "transitions",
    "verdict",
]
