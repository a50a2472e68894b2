"""Figures of play in a table for people, where each mean stands with its standard error."""

import alcs_db as alcs

from .output import say, show


def show_play(rows: "alcs.Rows") -> None:
    from alcs_db.learners.metrics import ERROR_OF, FROZEN, PRECISION
    from alcs_db.rows import with_error

    shown = [{name: value for name, value in row.items() if name not in PRECISION} for row in rows]
    for name, error in ERROR_OF.items():
        if any(row.get(error) for row in rows):
            for cells, row in zip(shown, rows, strict=True):
                cells[name] = with_error(row[name], row[error])
    show(alcs.Rows.of(shown, [name for name in rows.arrow.column_names if name not in PRECISION]), None)
    if counts := sorted({trials for row in rows if (trials := row.get(FROZEN.trials))}):
        trials = " or ".join(f"{count:,}" for count in counts)
        say(f"Frozen play is a mean over {trials} trials, and ± gives a mean's standard error.")
