"""What a population chooses at each perception."""

from collections.abc import Sequence
from dataclasses import dataclass

from alcs_db.analysis.words.decision_lists import ListWords
from alcs_db.analysis.words.rules import Words
from alcs_db.learners.reading import NO_RULE, Reading, fitness_of
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception


@dataclass(frozen=True)
class Choice:
    rule: int | None  # None where no rule can be chosen, and the learner acts at random
    chances: dict[int, float]  # of each first action that can be taken
    text: str
    value: float | None  # the rule's fitness; for a paired-effector rule, its mean return; none in a policy
    further: int = 0  # actions that follow the first, in a sequence


def _decisions(policy: Population, perceptions: Sequence[Perception]) -> list[Choice]:
    rules, words = DecisionList.of(policy), ListWords(policy)
    choices = {
        rule.rule_no: Choice(rule.rule_no, act.chances, words.choice(rule), None, len(act.actions) - len(act.chances))
        for rule in rules.rules
        for act in [rule.act]
    }
    return [choices[rules.matching(perception)[0].rule_no] for perception in perceptions]


def greedy_choices(population: Population, perceptions: Sequence[Perception]) -> list[Choice]:
    if population.is_policy:
        return _decisions(population, perceptions)
    best, words = Reading(population, perceptions, population.action_span).greedy(), Words(population)
    values = population.column("baseline") if population.paired else fitness_of(population)
    choices = []
    for at in best.tolist():
        if at == NO_RULE:
            choices.append(Choice(None, {}, "at random", None))
            continue
        [rule] = population.rules.slice(at, 1).to_pylist()
        if population.paired:
            chances = words.chances(rule["genotype"])
            text = words.mixture(chances)
        else:
            chances, text = {rule["actions"][0]: 1.0}, words.sequence(rule["actions"])
        choices.append(Choice(rule["rule_no"], chances, text, float(values[at]), len(rule["actions"][1:])))
    return choices
