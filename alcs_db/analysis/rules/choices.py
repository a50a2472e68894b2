"""What a population chooses at each perception."""

from collections.abc import Sequence
from dataclasses import dataclass

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.rules.matching import NO_RULE
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception


@dataclass(frozen=True)
class Choice:
    """What a population does at one perception."""

    rule: int | None  # None where no rule can be chosen, and the learner acts at random
    chances: dict[int, float]  # of each first action that can be taken
    text: str
    value: float | None  # the rule's fitness; for a paired-effector rule, its mean return; none in a policy
    further: int = 0  # the number of actions that follow the first, in a sequence


def greedy_choices(population: Population, perceptions: Sequence[Perception]) -> list[Choice]:
    """The choice at each of the perceptions."""
    kind, words = population.kind, words_for(population)
    deciding = kind.deciding(perceptions)
    values, numbers = kind.values(), population.column("rule_no")
    choices = {NO_RULE: Choice(None, {}, "at random", None)}
    positions = sorted(set(deciding) - {NO_RULE})
    for position, act in zip(positions, kind.acts(positions), strict=True):
        value = None if values is None else float(values[position])
        further = len(act.actions) - 1 if act.shares is None else 0
        choices[position] = Choice(int(numbers[position]), act.chances, words.act(act), value, further)
    return [choices[position] for position in deciding]
