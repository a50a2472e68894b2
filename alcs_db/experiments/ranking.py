"""Which of an experiment's settings do best."""

from collections.abc import Sequence

from scipy.stats import rankdata

from alcs_db.analysis.runs.statistics import holm, welch
from alcs_db.experiments.results import Results, Row, grouped, sample
from alcs_db.rows import Rows

EXPLANATION = (
    "Settings are ranked in each environment by the mean over their seeds, before compaction: in a maze by frozen "
    "steps, on a log by accuracy, and elsewhere by frozen reward, with fewer steps breaking a tie. "
    "Where a grid stops on a condition, fewer trials break a tie that is left."
)
SIGNIFICANCE = 0.05
_LOWER_IS_BETTER = ("frozen_steps", "trials_done")
_DIGITS_COMPARED = 9  # Means that differ only beyond these are a tie.


def _criteria(runs: Sequence[Row]) -> list[str]:
    """The metrics that rank the runs of one environment, the first foremost. Each is one that all of them have."""

    def measured(*metrics: str) -> list[str]:
        return [metric for metric in metrics if all(run[metric] is not None for run in runs)]

    criteria = measured("frozen_steps") if runs[0]["in_maze"] else measured("frozen_reward", "frozen_steps")
    if not criteria:
        criteria = measured("accuracy", "knowledge")[:1]
    if criteria and runs[0]["schedule"].until:
        criteria.append("trials_done")
    return criteria


def _score(runs: Sequence[Row], criteria: Sequence[str]) -> tuple[float, ...]:
    """The means of one setting, signed so that the best setting sorts first."""
    means = {metric: round(sample(runs, metric).mean or 0, _DIGITS_COMPARED) for metric in criteria}
    return tuple(mean if metric in _LOWER_IS_BETTER else -mean for metric, mean in means.items())


def _ranked_in(environment: str, runs: Sequence[Row]) -> list[Row]:
    settings = grouped(runs, "variant")
    criteria = _criteria(runs)
    if len(settings) < 2 or not criteria:
        return []
    scores = [_score(of_setting, criteria) for of_setting in settings.values()]
    ranks = rankdata([sorted(scores).index(score) for score in scores]).tolist()
    samples = [sample(of_setting, criteria[0]) for of_setting in settings.values()]
    best = samples[ranks.index(min(ranks))]
    p_values = holm([None if other is best else welch(best, other)[1] for other in samples])
    rows = [
        {
            "environment": environment,
            "rank": rank,
            "learner": variant,
            "metric": criteria[0],
            "mean": over_seeds.mean,
            "margin": over_seeds.margin,
            "runs": over_seeds.n,
            "p_holm": p,
            "best": rank == min(ranks),
        }
        for rank, (variant,), over_seeds, p in zip(ranks, settings, samples, p_values, strict=True)
    ]
    return sorted(rows, key=lambda row: row["rank"])


def by_environment(results: Results) -> list[Row]:
    """Each setting's rank in each environment. `p_holm` is Welch's test against the best, corrected within that."""
    runs_in = grouped(results.finals, "environment_variant")
    return [row for (environment,), runs in runs_in.items() for row in _ranked_in(environment, runs)]


def overall(ranked: Sequence[Row]) -> Rows:
    """Each setting's mean rank over the environments, the best first."""
    rows = [
        {
            "learner": variant,
            "mean_rank": sample(placings, "rank").mean,
            "environments": len(placings),
            "best_in": sum(row["best"] for row in placings),
            "clearly_behind_in": sum(row["p_holm"] is not None and row["p_holm"] < SIGNIFICANCE for row in placings),
        }
        for (variant,), placings in grouped(ranked, "learner").items()
    ]
    return Rows.of(sorted(rows, key=lambda row: row["mean_rank"]))
