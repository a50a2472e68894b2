"""Figures of play in a table for people, where each mean stands with its standard error."""

import alcs_db as alcs

from .output import say, show


def with_errors(rows: "alcs.Rows") -> "alcs.Rows":
    """Each standard error joins its mean in one cell, and the counts of trials are left out."""
    from alcs_db.rows import with_error

    names, table = rows.arrow.column_names, rows.arrow
    for at, name in enumerate(names):
        if f"{name}_error" in names and any(errors := rows[f"{name}_error"]):
            table = table.set_column(at, name, [list(map(with_error, rows[name], errors))])
    precision = [name for name in names if name.endswith(("steps_error", "reward_error", "_trials"))]
    return alcs.Rows(table.drop_columns(precision))


def show_play(rows: "alcs.Rows") -> None:
    show(with_errors(rows), None)
    if counts := sorted({trials for row in rows if (trials := row.get("frozen_trials"))}):
        trials = " or ".join(f"{count:,}" for count in counts)
        say(f"Frozen play is a mean over {trials} trials, and ± gives a mean's standard error.")
