"""What to expect of a policy whose environment is a log, as figures and in words."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from alcs_db.analysis.runs.policy_record import policy_record_of
from alcs_db.environments.environment import Environment
from alcs_db.metrics.names import DEPARTURES, ESTIMATED, LOGGED_REWARD
from alcs_db.rows import cell_text
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import TRANSITIONS

NO_ESTIMATE = "no_estimate"  # the column that says why there is none


def expectation(policy: Population, log: Environment, learned: pa.Table) -> tuple[dict[str, Any], str | None]:
    """The figures, and why they lack an estimate if they do. `learned` has the steps of the policy's run."""
    from alcs_db.inference.estimate import estimate  # SciPy takes a while to import.

    record, own = policy_record_of(policy), policy.environment and policy.environment.log
    given = log.spec.log
    is_own_log = bool(own and given and own.digest == given.digest)
    holds_out_more = bool(own and given and given.holdout > own.holdout)  # Some of those episodes were learned from.
    found = estimate(
        DecisionList.of(policy),
        learned if is_own_log else TRANSITIONS.empty_table(),
        log.dynamics.held_out,
        record.ignored if is_own_log or policy.attribute_names == log.attribute_names else (),
        was_chosen_on_all=is_own_log and (record.used_held_out or holds_out_more),
    )
    return found.figures, found.why_none


def expectation_in_words(row: Mapping[str, Any]) -> str | None:
    """From a policy's row of `populations` or of `evaluate`. It is None unless its environment is a log."""
    sentences = [row.get(NO_ESTIMATE)]
    if row.get(ESTIMATED[0]) is not None:
        reward, low, high = (cell_text(row[name]) for name in ESTIMATED)
        sentences.append(f"By the held-out episodes, expect {reward} an episode (90% interval: {low} to {high}).")
    if row.get(LOGGED_REWARD) is not None:
        sentences.append(
            f"The log's own episodes earned {cell_text(row[LOGGED_REWARD])}, "
            f"and the policy departs from the log in {row[DEPARTURES]:.3g}% of its decisions."
        )
    return " ".join(filter(None, sentences)) or None
