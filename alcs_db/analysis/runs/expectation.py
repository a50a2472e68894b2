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

NO_ESTIMATE = "no_estimate"  # the column that says why a policy has no estimate


def expectation(policy: Population, log: Environment, learned: pa.Table) -> tuple[dict[str, Any], str | None]:
    """A policy's figures on a log, and the reason if they lack an estimate. `learned` has the steps of its run."""
    from alcs_db.inference.estimate import estimate  # SciPy takes a while to import.

    record = policy_record_of(policy)
    training_log = policy.environment.log if policy.environment else None
    is_training_log = holds_out_more = False
    if training_log and log.spec.log:
        is_training_log = training_log.digest == log.spec.log.digest
        holds_out_more = log.spec.log.holdout > training_log.holdout  # Then some of its episodes were learned from.
    estimated = estimate(
        DecisionList.of(policy),
        learned if is_training_log else TRANSITIONS.empty_table(),
        log.dynamics.held_out,
        record.ignored if is_training_log or policy.attribute_names == log.attribute_names else (),
        was_chosen_on_all=is_training_log and (record.used_held_out or holds_out_more),
    )
    return estimated.figures, estimated.why_none


def expectation_in_words(row: Mapping[str, Any]) -> str | None:
    """What to expect of a policy, from its row of `populations` or of `evaluate`. It is None except on a log."""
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
