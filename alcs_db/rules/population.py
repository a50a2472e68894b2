"""A population of rules. Learners, stores, files and analyses all give and take rules in this one type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from alcs_db.rows import Rows
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.parameters import LEARNERS, Parameters
from alcs_db.rules.rule_tables import RuleTables
from alcs_db.rules.transitions import Perception

if TYPE_CHECKING:
    import pandas
    import polars

    from alcs_db.rules.kinds.base import RuleKind

StepFinder = Callable[[Sequence[Perception] | None], Rows]


@dataclass
class _FilledColumns:
    """The names of the columns in which some rule has a value."""

    rules: pa.Table

    def __contains__(self, name: object) -> bool:
        return bool(self.rules[name].null_count < self.rules.num_rows)


@dataclass(frozen=True, repr=False)
class Population(RuleTables):
    """An immutable set of rules, with what is known of where they came from."""

    learner: str | None = None
    environment: EnvironmentSpec | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    attribute_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    time: int | None = None  # the learner's step count
    action_count: int | None = None  # which paired-effector rules need, to turn votes into probabilities
    # Rules that come straight from a store can look up their run's record. A changed or pickled copy cannot.
    _look_up_steps: StepFinder | None = field(default=None, init=False, compare=False)

    def with_record(self, look_up_steps: StepFinder) -> Self:
        """The same rules, whose `recorded_steps` come from `look_up_steps`."""
        linked = replace(self)
        object.__setattr__(linked, "_look_up_steps", look_up_steps)
        return linked

    def recorded_steps(self, perceptions: Sequence[Perception] | None = None) -> Rows:
        """The transitions that its run met from these `perceptions`, or from any. Only stored rules have them."""
        return self._look_up_steps(perceptions) if self._look_up_steps else Rows.of([])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_look_up_steps": None}

    @property
    def settings(self) -> Parameters:
        """The recorded parameters, with defaults for the rest."""
        binned = bool(self.environment and self.environment.bins)
        return Parameters.recorded({"consider_all": binned, **self.parameters})

    @property
    def kind(self) -> "RuleKind":
        """These rules as their kind understands them: how they are checked, chosen among, and put into words."""
        from alcs_db.rules.kinds.registry import kind_of  # The kinds are written in terms of this class.

        return kind_of(self.learner, _FilledColumns(self.rules))(self)

    @property
    def masked(self) -> bool:
        """Whether its environment's action mask is honoured in play."""
        return bool(self.environment and self.environment.action_mask)

    @property
    def action_span(self) -> int:
        """How many actions the rules know of."""
        return self.kind.action_span

    def needs(self) -> set[str]:
        """The abilities that a learner must have to go on from these rules."""
        return self.kind.needs()

    def acting_learner(self) -> str:
        """The shipped learner that plays these rules: their own, or else the simplest that makes such rules."""
        return self.learner if self.learner in LEARNERS else self.kind.simplest_learner()

    @property
    def double_rewards(self) -> bool:
        """Whether each rule keeps two estimates of its return, as in BEACS."""
        return self.acting_learner() == "beacs" and self.settings.double_rewards

    def to_arrow(self) -> pa.Table:
        """A row per rule, with condition, actions, effect and mark as readable text."""
        return self.kind.table()

    def to_pandas(self) -> "pandas.DataFrame":
        return Rows(self.to_arrow()).to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        return Rows(self.to_arrow()).to_polars()

    def __repr__(self) -> str:
        where = f" in {self.environment.id}" if self.environment else ""
        return f"<Population of {len(self):,} {self.learner or self.acting_learner()} rules{where}>"

    def _repr_html_(self) -> str:
        return Rows(self.to_arrow())._repr_html_()
