"""The rules of ACS2 and its descendants, and of any learner that does not say otherwise."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.rules import limits
from alcs_db.rules.decision_list import Act
from alcs_db.rules.kinds.anticipatory.json_form import AnticipatoryForm
from alcs_db.rules.kinds.base import Phrases
from alcs_db.rules.kinds.learned import LearnedRules
from alcs_db.rules.limits import between
from alcs_db.rules.matching import weighed_by
from alcs_db.rules.rule_tables import BEACS_ONLY, NEW_RULE, STATES
from alcs_db.rules.text import rule_texts
from alcs_db.rules.words import Words, percent

_SHORTER_WINS_BY = 1e-6  # In BEACS, this breaks the tie between a sequence and a single action with equal rewards.

_RULES_EXPLAINED = (
    "Where its condition holds, a rule takes its action, and expects what is listed after it to change. All else stays "
    "as it is. Quality is how often a rule's expectation has lately come true. Experience counts the steps that it "
    "learned from, and numerosity its copies."
)
_ONE_REWARD_EXPLAINED = "Reward is the return that it expects, and fitness is quality times reward."
_TWO_REWARDS_EXPLAINED = (
    "A BEACS rule keeps two estimates of the return that it expects: its reward and a second one, reward_b. Fitness is "
    "quality times the higher of the two, so it can exceed the reward. The longer a sequence is, the nearer to the "
    "lower one it counts."
)


def _outcomes_in_words(effects: Sequence[Mapping[str, Any]], words: Words) -> list[str]:
    if len(effects) == 1:
        return [words.cells(effects[0]["symbols"], "no change")]
    total = sum(effect["count"] for effect in effects)
    return [
        f"{words.cells(effect['symbols'], 'no change')} ({percent(effect['count'] / total)})"
        for effect in sorted(effects, key=lambda effect: -effect["count"])
    ]


class AnticipatoryRules(LearnedRules):
    description = "anticipatory rules"
    has_effects = True
    text_columns = ("condition", "actions", "effect")
    number_columns = tuple(NEW_RULE)
    default_sort = "fitness"
    json_form = AnticipatoryForm()

    def problems(self) -> Iterator[str]:
        if not between(self.population.lengths("actions"), 1, limits.MAX_SEQUENCE):
            yield "a rule has no actions, or too many"

    def needs(self) -> set[str]:
        population = self.population
        is_needed = {
            "effects": len(population) > 0,
            "action sequences": (population.lengths("actions") > 1).any(),
            "outcome lists": (population.lengths("outcome_counts") > 1).any(),
            "distributions": population.effects["probability"].null_count < population.effects.num_rows,
        }
        return {ability for ability, needed in is_needed.items() if needed}

    def simplest_learner(self) -> str:
        needs, population = self.needs(), self.population
        if "double_rewards" in population.parameters or "outcome lists" in needs or population.column("reward_b").any():
            return "beacs"
        if "distributions" in needs:
            return "pepacs"
        return "bacs" if "action sequences" in needs else "acs2"

    def fitness(self) -> NDArray[np.float64]:
        """Quality times reward. BEACS takes the higher of its two rewards, and nearer the lower for a sequence."""
        population = self.population
        reward = population.column("reward")
        if population.double_rewards:
            second_reward = population.column("reward_b")
            high, low = np.maximum(reward, second_reward), np.minimum(reward, second_reward)
            further_actions = population.lengths("actions") - 1
            most_further_actions = max(population.settings.max_sequence - 1, 1)
            reward = high - (high - low + _SHORTER_WINS_BY) * further_actions / most_further_actions
        return weighed_by(population, "quality", reward)

    def values(self) -> NDArray[np.float64]:
        return self.fitness()

    def phrases(self, words: Words) -> list[Phrases]:
        return [
            Phrases(
                words.cells(rule["condition"], "anywhere"),
                words.command(words.sequence(rule["actions"])),
                _outcomes_in_words(rule["effects"], words),
            )
            for rule in self.json_form.documents(self.population)
        ]

    def how_to_read(self) -> list[str]:
        settings = self.population.settings
        sentences = [_TWO_REWARDS_EXPLAINED if self.population.double_rewards else _ONE_REWARD_EXPLAINED]
        if settings.divide_negative:
            sentences.append("A negative return is divided by quality instead, so that a poor rule never gains by it.")
        candidates = "the rules that match" if settings.consider_all else "the matching rules that expect a change"
        score = "fitness weighed by numerosity" if settings.weigh_numerosity else "fitness"
        sentences.append(f"Of {candidates}, the one with the highest {score} is chosen.")
        return [_RULES_EXPLAINED, " ".join(sentences)]

    def figures(self) -> pa.Table:
        # BEACS's fitness goes by both of its rewards, and could not be understood from one.
        rewards = ["reward", "reward_b"] if self.population.double_rewards else ["reward"]
        table = self.population.rules.append_column("fitness", pa.array(self.fitness()))
        return table.select(["rule_no", "quality", *rewards, "fitness", "experience", "numerosity"])

    def table(self) -> pa.Table:
        rules = self.population.rules
        hidden = () if self.population.acting_learner() == "beacs" else BEACS_ONLY
        statistics = {name: rules[name] for name in (*NEW_RULE, *STATES) if name not in hidden}
        return pa.table({"rule_no": rules["rule_no"], **rule_texts(self.population), **statistics})

    def in_symbols(
        self, rows: pa.Table, acts: Sequence[Act], figure_names: Sequence[str], words: Words, sort: str
    ) -> pa.Table:
        leading = ["rule_no", "condition", "actions"]
        if self.population.action_names:
            names = [", ".join(map(words.action, act.actions)) for act in acts]
            rows = rows.append_column("action_names", pa.array(names, pa.string()))
            leading.append("action_names")
        # The effect can be very long, so it comes last.
        return rows.select(list(dict.fromkeys([*leading, *figure_names, sort, "mark", "effect"])))
