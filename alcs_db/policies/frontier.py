"""How well a population's policies play at each size, beside the population and its compactions."""

from collections.abc import Iterator
from typing import Any

from alcs_db.analysis.runs.evaluation import environment_of_run
from alcs_db.compaction.method import Batch
from alcs_db.compaction.request import CompactionRequest
from alcs_db.errors import InputError, naming
from alcs_db.evaluation.assessing import frozen_figures, random_play
from alcs_db.evaluation.budget import default_budget
from alcs_db.evaluation.players import ListPlayer, player_for
from alcs_db.metrics.names import FROZEN
from alcs_db.policies.building import stored_chooser
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import reference_of

_COMPACTIONS = ("cracs", "cover")
_COLUMNS = ("population", "rules", *FROZEN)


def _compactions(store: Store, row: dict[str, Any], source: Population) -> Iterator[tuple[str, Population]]:
    """The compactions of the source by their names. They are worked out here, and not stored."""
    requests = [CompactionRequest.of({"method": name}).suited_to(row) for name in _COMPACTIONS]
    for name, request in {request.method.name: request for request in requests}.items():
        [verdicts] = request.method.judge(Batch(store, [row]), [row], request.options)
        yield name, request.compaction(row, verdicts).apply(source)


def _source_row(store: Store, population: str) -> dict[str, Any]:
    """The population's row, or for a policy that of the rules which it was made from."""
    row = store.one(population)
    if kind_of(row["learner"]).is_learned:
        return row
    if not row["source"]:
        raise InputError(f"{population} is a policy, and the store lacks the rules that it was made from.")
    return store.one(f"{row['run']}:{row['source']}")


@on_store
def frontier(store: Store, population: str, *, max_rules: int | None = None, environment: Any = None) -> Rows:
    """The frozen play of the best list of each size, of the rules, of CRACS and cover, and of random actions.

    Args:
        store: Holds the population. Nothing is stored.
        population: The rules; or a policy, for those that it was made from.
        max_rules: The longest list. Default: the one that `alcs.policy` gives.
        environment: The object that the run was trained in, where no record can make it again.
    """
    row = _source_row(store, population)
    reference = reference_of(row)
    run = store.run(row["run"])
    source = store.population(reference)
    seed = run.seed or 0
    with naming(reference):
        environment = environment_of_run(store, run, source, environment)
        if not (environment and environment.playable):
            raise InputError("a frontier is measured in play, and these rules have no environment to play in.")
        options = PolicyOptions.checked({"max_rules": max_rules}, "option")
        chooser = stored_chooser(store, run.name, row["label"], environment, options)
        best = chooser.best()
        candidates = [*chooser.shorter_than(best), best]

        budget = default_budget(source, environment, seed)
        rows: list[dict[str, Any]] = []
        for candidate in candidates:
            figures = frozen_figures(ListPlayer(candidate.rules, environment, seed), budget)
            rows.append({"population": POLICY, "rules": len(candidate), **figures})
        for name, rules in [(row["label"], source), *_compactions(store, row, source)]:
            figures = frozen_figures(player_for(rules, environment, seed), budget)
            rows.append({"population": name, "rules": len(rules), **figures})
        random_figures = random_play(run.learner, environment, seed, budget)
    as_frozen = {name.replace("random", "frozen"): value for name, value in random_figures.items()}
    return Rows.of([*rows, {"population": "random", **as_frozen}], _COLUMNS)
