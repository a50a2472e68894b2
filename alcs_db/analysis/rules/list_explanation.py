"""What one rule of a policy is for: where it decides, and what the policy loses without it."""

from collections import Counter

from alcs_db.analysis.runs.evaluation import environment_of_run
from alcs_db.analysis.stored import StoredPopulation
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.bins import UNCUT
from alcs_db.errors import NotFoundError
from alcs_db.evaluation.assessing import frozen_figures
from alcs_db.evaluation.budget import default_budget
from alcs_db.evaluation.players import ListPlayer
from alcs_db.metrics.names import FROZEN
from alcs_db.phrasing import counted
from alcs_db.rows import Rows, cell_text, with_error
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words

_COLUMNS = ("perception", "decisions", "training_steps", "next_rule", "instead")
_MOST_ATTRIBUTES_NAMED = 6


def _named_symbols(perception: Perception, policy: Population, words: Words) -> str:
    """A perception as NAME=SYMBOL for each attribute, where that is short and says more than the symbols alone."""
    if words.in_maze or not policy.attribute_names or not 1 < len(perception) <= _MOST_ATTRIBUTES_NAMED:
        return perception_text(perception)
    named = zip(policy.attribute_names, perception, strict=True)
    return ", ".join(f"{name}={symbol}" for name, symbol in named if symbol != UNCUT) or UNCUT


def _change_in_play(
    stored: StoredPopulation, whole: DecisionList, without_rule: DecisionList
) -> tuple[str | None, Counter[Perception]]:
    """How play changes without a rule, and the whole list's decisions at each perception. A log has neither."""
    environment = environment_of_run(stored.store, stored.run, stored.rules)
    if not (environment and environment.playable):
        return None, Counter()
    seed = stored.run.seed or 0
    budget = default_budget(stored.rules, environment, seed)
    player = ListPlayer(whole, environment, seed)
    before = frozen_figures(player, budget)
    after = frozen_figures(ListPlayer(without_rule, environment, seed), budget)
    changes = [
        f"{name} goes from {with_error(before[name], before[error])} to {with_error(after[name], after[error])}"
        for name, error in ((FROZEN.reward, FROZEN.reward_error), (FROZEN.steps, FROZEN.steps_error))
        if before[name] != after[name]
    ]
    change = " and ".join(changes) or "play is the same"
    return f"{change}, over {before[FROZEN.trials] or 0:,} trials", player.decisions()


def explain_list_rule(stored: StoredPopulation, number: int) -> tuple[str, Rows]:
    """A summary of the policy's rule with this `number`, and a row for each known perception that it decides."""
    policy = stored.rules
    whole, words = DecisionList.of(policy), words_for(policy)
    rule = next((rule for rule in whole.rules if rule.rule_no == number), None)
    if rule is None:
        raise NotFoundError(f"{stored.reference} has no rule {number}.")
    without_rule = whole.without(number, policy.action_span)
    change_in_play, decisions = _change_in_play(stored, whole, without_rule)
    training_steps = stored.store.perceptions(stored.run_name)

    known = sorted({**training_steps, **decisions}, key=lambda perception: -decisions[perception])
    decided = [perception for perception in known if whole.matching(perception)[0] is rule]
    rows = []
    for perception in decided:
        next_rule = without_rule.matching(perception)[0]
        counts = decisions[perception], training_steps.get(perception, 0)
        rows.append((_named_symbols(perception, policy, words), *counts, next_rule.rule_no, words.act(next_rule.act)))

    share = sum(decisions[perception] for perception in decided) / decisions.total() if decisions else rule.usage
    share_text = "" if share is None else f", and {share:.1%} of the decisions"
    lines = [
        f"Rule {number} of {stored.reference}: {policy.kind.sentences(words)[whole.rules.index(rule)]}.",
        f"It decides {counted(len(decided), 'known perception')}{share_text}.",
    ]
    if rule.support is not None:
        steps = sum(training_steps.get(perception, 0) for perception in decided)
        lines.append(f"Its support is {rule.support:,}: the log acted so in that many of its {steps:,} steps there.")
    losses = [change_in_play] if change_in_play else []
    if rule.loss is not None:
        losses.append(f"in the learned model the discounted return falls by {cell_text(rule.loss)}")
    is_last = rule is whole.rules[-1]
    if losses:
        lines.append(f"{'With random actions in its place' if is_last else 'Without it'}, {'; '.join(losses)}.")

    columns = ["perception", "decisions", "training_steps"] if decisions else ["perception", "training_steps"]
    if not is_last:
        columns += ["next_rule", "instead"]
    return "\n".join(lines), Rows.of_tuples(rows, _COLUMNS).select(*columns)
