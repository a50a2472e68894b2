"""What a list that no play has checked may lack, in sentences for its user."""

from collections.abc import Iterator

import numpy as np

from alcs_db.inference.record import Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.candidates import LOG, PLAN, Candidate
from alcs_db.policies.scoring import UNVISITED
from alcs_db.rules.decision_list import is_bin
from alcs_db.rules.population import Population

_THIN = 0.05  # the share of decisions at perceptions that the record lacks, from which that is pointed out
_RARELY = 1 / 3  # An action with less than this share of the commonest one's steps is a departure from the log.
_MUCH = 0.2  # of the decisions
_FEW_STEPS = 300


def _of_its_actions(chosen: Candidate, record: Record) -> Iterator[str]:
    if not (chosen.teacher == PLAN and chosen.search and chosen.found):
        return
    model, visits = chosen.search.model, chosen.found.score.visits
    taken = model.counts[np.arange(model.shape[0]), chosen.search.scorer.choices(chosen.found.drafts)]
    commonest = model.counts[:, [len(act.actions) == 1 for act in model.acts]].max(axis=1)
    logged = {record.perceptions[at] for at in np.flatnonzero(record.visits).tolist()}
    is_logged = np.array([perception in logged for perception in model.perceptions])
    if (unsupported := visits[(taken == 0) & is_logged].sum()) > UNVISITED:
        yield (
            f"In {unsupported / visits.sum():.1%} of its decisions it takes an action that the log never took there, "
            "so it may be far worse than the log."
        )
    departs = (taken > 0) & (taken < _RARELY * commonest) & (visits > 0)
    if visits[departs].sum() > _MUCH * visits.sum() and (steps := int(taken[departs].sum())) < _FEW_STEPS:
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
        yield from _of_its_actions(chosen, record)
        if spec.bins and any(map(is_bin, record.perceptions[0])) and not actions_ignore_perceptions(record):
            yield "It sees only bins, so it can fall short of a player who saw the values. Finer bins may come nearer."
    if record and record.share_of_new > _THIN:
        yield (
            f"The record is thin: about {record.share_of_new:.0%} of steps come to new perceptions, "
            "where it can only guess, and may do worse than the record did."
        )
