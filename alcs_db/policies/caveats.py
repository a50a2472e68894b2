"""What a list that no play has checked may lack, in sentences for its user."""

from collections.abc import Iterator

import numpy as np

from alcs_db.inference.record import Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.candidates import LOG, PLAN, Candidate
from alcs_db.policies.scoring import UNVISITED
from alcs_db.rules.decision_list import is_bin
from alcs_db.rules.population import Population

_THIN = 0.05  # The user is told if more than this share of steps come to perceptions that the record lacks.
_RARE = 1 / 3  # An action with less than this share of the commonest one's steps is a departure from the log.
# The user is told of departures that make up more than this share of the decisions, and rest on fewer steps.
_MANY_DEPARTURES = 0.2
_FEW_STEPS = 300


def _unsupported_actions(chosen: Candidate, record: Record) -> Iterator[str]:
    """Sentences on the actions of a planned list that the log never took, or seldom."""
    if not (chosen.teacher == PLAN and chosen.search and chosen.scored):
        return
    model = chosen.search.model
    visits = chosen.scored.score.visits
    choices = chosen.search.scorer.choices(chosen.scored.drafts)
    times_logged = model.counts[np.arange(len(choices)), choices]

    logged_perceptions = set(record.perceptions_at(np.flatnonzero(record.visits)))
    is_logged = np.array([perception in logged_perceptions for perception in model.perceptions])
    unsupported_visits = visits[(times_logged == 0) & is_logged].sum()
    if unsupported_visits > UNVISITED:
        yield (
            f"In {unsupported_visits / visits.sum():.1%} of its decisions it takes an action that the log never took "
            "there, so it may be far worse than the log."
        )

    commonest = model.counts[:, model.is_single_action].max(axis=1)
    departs = (times_logged > 0) & (times_logged < _RARE * commonest) & (visits > 0)
    steps = int(times_logged[departs].sum())
    if visits[departs].sum() > _MANY_DEPARTURES * visits.sum() and steps < _FEW_STEPS:
        yield (
            f"It departs from the log's usual action on the evidence of {steps} steps, "
            f"in which a loss that comes less than once in {steps} may not have shown."
        )


def caveats(chosen: Candidate, record: Record | None, source: Population) -> Iterator[str]:
    spec = source.environment
    if not (record and spec and spec.log):
        yield "No play has checked it."
    elif chosen.teacher == LOG:
        yield (
            "Outcomes in the log depend on more than a perception shows, so it imitates the log. "
            "It cannot see all that the log's player saw, and only play can tell how near it comes."
        )
    else:
        yield from _unsupported_actions(chosen, record)
        if spec.bins and any(map(is_bin, record.perceptions[0])) and not actions_ignore_perceptions(record):
            yield "It sees only bins, so it can fall short of a player who saw the values. Finer bins may come nearer."
    if record and record.share_of_new > _THIN:
        yield (
            f"The record is thin: about {record.share_of_new:.0%} of steps come to new perceptions, "
            "where it can only guess, and may do worse than the record did."
        )
