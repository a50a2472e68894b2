"""Which of an experiment's settings do best."""

from collections.abc import Sequence

from scipy.stats import rankdata

from alcs_db.analysis.runs.statistics import holm, welch
from alcs_db.experiments.results import Results, Row, grouped, sample
from alcs_db.rows import Rows
from alcs_db.store.records import FINAL

EXPLANATION = (
    "Settings are ranked in each environment by the mean over their seeds, before compaction: in a maze by frozen "
    "steps, on a log by accuracy, and elsewhere by frozen reward, with fewer steps breaking a tie. "
    "Where a grid stops on a condition, fewer trials break a tie that is left."
)
_LOWER_IS_BETTER = ("frozen_steps", "trials_done")


def _criteria(rows: Sequence[Row]) -> list[str]:
    wanted = ["frozen_steps"] if rows[0]["in_maze"] else ["frozen_reward", "frozen_steps"]
    measured = [name for name in (*wanted, "accuracy", "knowledge") if all(row[name] is not None for row in rows)]
    return ([name for name in measured if name in wanted] or measured[:1]) + ["trials_done"] * bool(
        measured and rows[0]["schedule"].until
    )


def by_environment(results: Results) -> list[Row]:
    """`p_holm` is Welch's test against the best, corrected within the environment."""
    ranked = []
    for (place,), runs in grouped((row for row in results.rows if row["label"] == FINAL), "place").items():
        settings, criteria = grouped(runs, "variant"), _criteria(runs)
        if len(settings) < 2 or not criteria:
            continue
        scores = [
            tuple(
                round((sample(own, name).mean or 0) * (1 if name in _LOWER_IS_BETTER else -1), 9) for name in criteria
            )
            for own in settings.values()
        ]
        ranks = rankdata([sorted(scores).index(score) for score in scores]).tolist()
        samples = [sample(own, criteria[0]) for own in settings.values()]
        best = samples[ranks.index(min(ranks))]
        chances = holm([None if one is best else welch(best, one)[1] for one in samples])
        ranked += [
            {"environment": place, "rank": rank, "learner": variant, "metric": criteria[0]}
            | {
                "mean": one.mean,
                "margin": one.margin,
                "runs": one.n,
                "p_holm": p,
                "best": rank == min(ranks),
            }
            for rank, (variant,), one, p in sorted(
                zip(ranks, settings, samples, chances, strict=True), key=lambda entry: entry[0]
            )
        ]
    return ranked


def overall(ranked: Sequence[Row]) -> Rows:
    rows = [
        {
            "learner": variant,
            "mean_rank": sample(own, "rank").mean,
            "environments": len(own),
            "best_in": sum(row["best"] for row in own),
            "clearly_behind_in": sum(row["p_holm"] is not None and row["p_holm"] < 0.05 for row in own),
        }
        for (variant,), own in grouped(ranked, "learner").items()
    ]
    return Rows.of(sorted(rows, key=lambda row: row["mean_rank"]))
