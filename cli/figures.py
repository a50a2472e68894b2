"""Tables of metrics for people to read, in which each mean stands with its standard error."""

import alcs_db as alcs

from .output import headline, say

TABLE_WIDTH = 100  # characters

# What a summary shows after the population's name, most important first.
_SUMMARY_IN_A_MAZE = ("rules", "reliable", "knowledge", "frozen_steps", "steps", "ep_error", "specificity")
_SUMMARY_ELSEWHERE = (
    "rules",
    "frozen_reward",
    "random_reward",
    "estimated_reward",
    "logged_reward",
    "frozen_steps",
    "knowledge",
    "accuracy",
)


def with_errors(rows: "alcs.Rows") -> "alcs.Rows":
    """The rows with each standard error in the cell of its mean, and without the counts of trials."""
    from alcs_db.rows import with_error

    names, table = rows.arrow.column_names, rows.arrow
    for position, name in enumerate(names):
        if f"{name}_error" in names and any(errors := rows[f"{name}_error"]):
            table = table.set_column(position, name, [list(map(with_error, rows[name], errors))])
    precision = [name for name in names if name.endswith(("steps_error", "reward_error", "_trials"))]
    return alcs.Rows(table.drop_columns(precision))


def _metrics_with_values(rows: "alcs.Rows") -> list[str]:
    metrics = [name for name in rows.arrow.column_names if name != "population"]
    return [name for name in metrics if any(value is not None for value in rows[name])]


def _tables_that_fit(rows: "alcs.Rows", metrics: list[str]) -> list["alcs.Rows"]:
    """The metrics, in order, divided among as many tables as the width requires. Each names the populations."""
    groups: list[list[str]] = [[]]
    for name in metrics:
        lines = rows.select("population", *groups[-1], name).aligned()
        if groups[-1] and max(map(len, lines)) > TABLE_WIDTH:
            groups.append([])
        groups[-1].append(name)
    return [rows.select("population", *group) for group in groups]


def _print_tables(tables: list["alcs.Rows"], measured: "alcs.Rows") -> None:
    headline("\n\n".join("\n".join(table.aligned()) for table in tables), None)
    if counts := sorted({row["frozen_trials"] for row in measured if row.get("frozen_trials")}):
        trials = " or ".join(f"{count:,}" for count in counts)
        say(f"Frozen play is a mean over {trials} trials, and ± gives a mean's standard error.")


def show_all_metrics(measured: "alcs.Rows") -> None:
    """Print every metric that has a value."""
    rows = with_errors(measured)
    _print_tables(_tables_that_fit(rows, _metrics_with_values(rows)), measured)


def show_summary(measured: "alcs.Rows", in_a_maze: bool) -> None:
    """Print the metrics that matter most, as many as fit one table. In a maze, those are the CRACS paper's."""
    rows = with_errors(measured)
    available = _metrics_with_values(rows)
    wanted = _SUMMARY_IN_A_MAZE if in_a_maze else _SUMMARY_ELSEWHERE
    _print_tables(_tables_that_fit(rows, [name for name in wanted if name in available])[:1], measured)
