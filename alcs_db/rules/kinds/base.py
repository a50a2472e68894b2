"""What every kind of rule offers. Other code asks `population.kind` for these things, and never which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.errors import InputError
from alcs_db.rules.decision_list import Act, DecisionList
from alcs_db.rules.kinds.json_form import JsonForm
from alcs_db.rules.matching import NO_RULE, Indices, MatchSets
from alcs_db.rules.population import Population
from alcs_db.rules.text import rule_texts
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words


class Phrases(NamedTuple):
    """The parts of one rule in words."""

    condition: str
    action: str
    outcomes: list[str]  # the likeliest first


class RuleKind(ABC):
    """The rules of one population, as their kind understands them.

    Methods refer to a rule by its position in the population, and give their answers in the population's order.
    """

    # How the kind is known.
    description: ClassVar[str]  # completes "These rules are ..."
    learner_name: ClassVar[str | None] = None  # what its populations have as their `learner`
    telltale_column: ClassVar[str | None] = None  # tells the kind where rules do not name their learner

    # What it can do.
    has_effects: ClassVar[bool] = False  # Its rules anticipate, so they have knowledge, and plans can be made on them.
    is_learned: ClassVar[bool] = False  # The engine plays its rules, which have rewards, experience and parents.
    is_ordered: ClassVar[bool] = False  # A rule's meaning depends on the rules before it.
    names_actions: ClassVar[bool] = True  # Its rules list actions by number, so they can be renumbered.
    has_ranges: ClassVar[bool] = False  # A condition can ask for a set or a range of symbols.

    # Its columns.
    text_columns: ClassVar[tuple[str, ...]] = ("condition", "actions")  # These state a rule, and a file needs them.
    number_columns: ClassVar[tuple[str, ...]] = ()  # These are read from a file as numbers.
    exclusive_columns: ClassVar[tuple[str, ...]] = ()  # These are null in the rules of every other kind.
    default_sort: ClassVar[str] = "rule_no"

    json_form: ClassVar[JsonForm]

    def __init__(self, population: Population) -> None:
        self.population = population

    @classmethod
    def require_learned(cls, purpose: str) -> None:
        """Refuse rules that no learner made. The `purpose` reads like "to compact by"."""
        if not cls.is_learned:
            raise InputError(
                f"{cls.description.capitalize()} has no effects or rewards {purpose}. "
                "Use the rules that it was made from."
            )

    @abstractmethod
    def problems(self) -> Iterator[str]:
        """What is wrong with the rules by this kind's own standards. `invariants.py` checks what all kinds share."""

    def needs(self) -> set[str]:
        """The abilities that a learner must have to go on from these rules."""
        return set()

    def simplest_learner(self) -> str:
        """The simplest shipped learner that has the abilities that these rules need."""
        return "acs2"

    @property
    def action_span(self) -> int:
        """How many actions the rules know of."""
        highest = int(self.population.flat("actions").max(initial=0))
        return max(len(self.population.action_names or ()), highest + 1)

    # Choosing

    @property
    def decision_list(self) -> DecisionList | None:
        """The rules as a list in which the first that matches acts, if that is how they are played."""
        return None

    def matches(self, perceptions: Sequence[Perception]) -> tuple[Indices, Indices]:
        """The positions of every perception and rule that match each other, sorted."""
        return MatchSets(self.population, perceptions, self.action_span).matches

    def deciding(self, perceptions: Sequence[Perception]) -> list[int]:
        """The rule that acts at each perception, or NO_RULE where none does."""
        if (decision_list := self.decision_list) is None:
            return [NO_RULE] * len(perceptions)
        position_of = {rule_no: position for position, rule_no in enumerate(self.population.column("rule_no").tolist())}
        return [position_of.get(decision_list.matching(perception)[0].rule_no, NO_RULE) for perception in perceptions]

    def acts(self, positions: Sequence[int] | None = None) -> list[Act]:
        """What the rules at these `positions` do, or what all of the rules do."""
        table = self.population.rules.select(["actions", "shares"])
        if positions is not None:
            table = table.take(pa.array(positions, pa.int64()))
        return [Act(tuple(row["actions"]), row["shares"] and tuple(row["shares"])) for row in table.to_pylist()]

    def fitness(self) -> NDArray[np.float64]:
        """How strongly each rule is preferred. Rules that have no rewards are all alike."""
        return self.population.column("reward")

    def values(self) -> NDArray[np.float64] | None:
        """The return that each rule expects, if rules of this kind expect one."""
        return None

    def reliable(self) -> NDArray[np.bool_]:
        """Whether each rule can be relied on."""
        return np.ones(len(self.population), bool)

    # Showing

    @abstractmethod
    def phrases(self, words: Words) -> list[Phrases]:
        """The parts of each rule in words."""

    def sentences(self, words: Words) -> list[str]:
        """Each rule in words, such as "exit to the east; go east; then path to the east (86%) or no change (14%)"."""
        return [
            f"{condition}; {action}; then {' or '.join(outcomes)}" if outcomes else f"{condition}; {action}"
            for condition, action, outcomes in self.phrases(words)
        ]

    @abstractmethod
    def how_to_read(self) -> list[str]:
        """Paragraphs that explain the rules and their figures to someone who sees them for the first time."""

    def figures(self) -> pa.Table:
        """Each rule's number, and the figures that a list of rules shows beside it."""
        return self.population.rules.select(["rule_no", *self.number_columns])

    def texts(self) -> dict[str, pa.Array]:
        """The `text_columns`, in symbols."""
        texts = rule_texts(self.population)
        return {name: texts[name] for name in self.text_columns}

    def table(self) -> pa.Table:
        """A row for each rule, with every column that the kind uses."""
        rules = self.population.rules
        numbers = {name: rules[name] for name in self.number_columns}
        return pa.table({"rule_no": rules["rule_no"], **self.texts(), **numbers})

    def sortable_table(self, words: Words) -> pa.Table:
        """A row for each rule, with every column by which `alcs show` can sort."""
        return self.figures().append_column("rule", pa.array(self.sentences(words), pa.string()))

    def for_reading(self, rows: pa.Table, words: Words, in_words: bool, sort: str) -> pa.Table:
        """Some `rows` of the sortable table, with the columns that `alcs show` prints."""
        return rows

    # Spreadsheets

    def spreadsheet_cells(self) -> dict[str, pa.Array]:
        """The columns of `table` that must be written otherwise to come through a spreadsheet whole."""
        return {}

    @classmethod
    def from_spreadsheet(cls, row: Mapping[str, Any]) -> dict[str, Any]:
        """What the `spreadsheet_cells` of one row hold, in the JSON form."""
        return {}

    def without_figures(self) -> Population:
        """The population without any figures that an edit of its rules would make untrue."""
        return self.population
