"""What one rule of a policy is for."""

from collections import Counter
from typing import Any

from alcs_db.analysis.runs.evaluation import environment_of_run
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.bins import UNCUT
from alcs_db.errors import NotFoundError
from alcs_db.evaluation.assessing import frozen_figures
from alcs_db.evaluation.budget import default_budget
from alcs_db.evaluation.players import ListPlayer
from alcs_db.metrics.names import FROZEN
from alcs_db.rows import Rows, cell_text, with_error
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words
from alcs_db.store.base import Store

_COLUMNS = ("perception", "decisions", "training_steps", "next_rule", "instead")
_MOST_NAMED = 6  # attributes


def _text(perception: Perception, policy: Population, words: Words) -> str:
    if words.in_maze or not policy.attribute_names or not 1 < len(perception) <= _MOST_NAMED:
        return perception_text(perception)
    named = zip(policy.attribute_names, perception, strict=True)
    return ", ".join(f"{name}={symbol}" for name, symbol in named if symbol != UNCUT) or UNCUT


def explain_list_rule(store: Store, row: dict[str, Any], number: int) -> tuple[str, Rows]:
    """A summary, and a row for each known perception that it decides. `row` is the policy's in `populations`."""
    reference, run = f"{row['run']}:{row['label']}", store.run(row["run"])
    policy = store.population(reference)
    whole, words = DecisionList.of(policy), words_for(policy)
    if (rule := next((one for one in whole.rules if one.rule_no == number), None)) is None:
        raise NotFoundError(f"{reference} has no rule {number}.")
    rest, met, decisions = whole.without(number, policy.action_span), store.perceptions(run.name), Counter[Perception]()
    lost, is_last = [], rule is whole.rules[-1]
    if (place := environment_of_run(store, run, policy)) and place.playable:
        budget = default_budget(policy, place, seed := run.seed or 0)
        ours = frozen_figures(player := ListPlayer(whole, place, seed), budget)
        others, decisions = frozen_figures(ListPlayer(rest, place, seed), budget), player.decisions()
        changes = [
            f"{name} goes from {with_error(ours[name], ours[error])} to {with_error(others[name], others[error])}"
            for name, error in ((FROZEN.reward, FROZEN.reward_error), (FROZEN.steps, FROZEN.steps_error))
            if ours[name] != others[name]
        ]
        lost.append(f"{' and '.join(changes) or 'play is the same'}, over {ours[FROZEN.trials] or 0:,} trials")
    if rule.loss is not None:
        lost.append(f"in the learned model the discounted return falls by {cell_text(rule.loss)}")
    rows = [
        (_text(one, policy, words), decisions[one], met.get(one, 0), following.rule_no, words.act(following.act))
        for one in sorted({**met, **decisions}, key=lambda one: -decisions[one])
        if whole.matching(one)[0] is rule
        for following in rest.matching(one)[:1]
    ]
    share = sum(row[1] for row in rows) / decisions.total() if decisions else rule.usage
    lines = [f"Rule {number} of {reference}: {policy.kind.sentences(words)[whole.rules.index(rule)]}."]
    lines.append(f"It decides {len(rows):,} known perception{'s' * (len(rows) != 1)}")
    lines[-1] += "." if share is None else f", and {share:.1%} of the decisions."
    if rule.support is not None:
        steps = sum(row[2] for row in rows)
        lines.append(f"Its support is {rule.support:,}: the log acted so in that many of its {steps:,} steps there.")
    if lost:
        lines.append(f"{'With random actions in its place' if is_last else 'Without it'}, {'; '.join(lost)}.")
    columns = _COLUMNS[:3] if is_last else _COLUMNS
    return "\n".join(lines), Rows.of_tuples(rows, _COLUMNS).select(
        *(c for c in columns if decisions or c != "decisions")
    )
