"""The one type in which rules cross every boundary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.genotypes import Genotype
from alcs_db.rules.parameters import LEARNERS, Parameters
from alcs_db.rules.rule_tables import BEACS_ONLY, ESTIMATES, NEW_RULE, POLICY_ONLY, STATES, RuleTables
from alcs_db.rules.text import rule_texts
from alcs_db.rules.transitions import Perception

if TYPE_CHECKING:
    import pandas
    import polars

StepFinder = Callable[[Sequence[Perception] | None], Rows]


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
    def paired(self) -> bool:
        """Whether the rules have genotypes. All have, or none."""
        return self.rules["genotype"].null_count < len(self) or self.learner == "paired"

    @property
    def is_policy(self) -> bool:
        """Whether the rules are a decision list, as `alcs.policy` makes one."""
        return self.learner == POLICY

    @property
    def has_support(self) -> bool:
        """Whether its rules say how many logged steps bear them out, as those of a log's policy do."""
        return bool(self.rules["support"].null_count < len(self))

    @property
    def masked(self) -> bool:
        """Whether its environment's action mask is honoured in play."""
        return bool(self.environment and self.environment.action_mask)

    @property
    def action_span(self) -> int:
        """How many actions the rules know of."""
        if self.paired or (self.is_policy and self.action_count):
            return self.action_count or 2
        return max(len(self.action_names or ()), int(self.flat("actions").max(initial=0)) + 1)

    def genotypes(self) -> list[Genotype]:
        return [Genotype(text) for text in self.rules["genotype"].drop_null().to_pylist()]

    def action_probabilities(self) -> NDArray[np.float64]:
        """For paired-effector rules: [rule, action]."""
        actions, resolution = self.action_span, self.settings.resolution
        chances = [genotype.probabilities(actions, resolution) for genotype in self.genotypes()]
        return np.reshape(chances, (len(chances), actions))

    def needs(self) -> set[str]:
        """The abilities that a learner must have to go on from these rules."""
        found = {
            "action sequences": (self.lengths("actions") > 1).any(),
            "outcome lists": (self.lengths("outcome_counts") > 1).any(),
            "genotypes": self.paired and len(self),
            "effects": not self.paired and len(self),
            "distributions": self.effects["probability"].null_count < self.effects.num_rows,
        }
        return {ability for ability, needed in found.items() if needed}

    def acting_learner(self) -> str:
        """The shipped learner that plays these rules: their own, or else the simplest that makes such rules."""
        if self.learner in LEARNERS:
            return self.learner
        needs = self.needs() - {"effects"}
        if self.paired:
            return "paired"
        if "double_rewards" in self.parameters or "outcome lists" in needs or self.column("reward_b").any():
            return "beacs"
        return "pepacs" if "distributions" in needs else "bacs" if needs else "acs2"

    @property
    def double_rewards(self) -> bool:
        return self.acting_learner() == "beacs" and self.settings.double_rewards

    def to_arrow(self) -> pa.Table:
        """A row per rule, with condition, actions, effect and mark as readable text."""
        if self.is_policy:
            texts = rule_texts(self)
            named = {"rule_no": self.rules["rule_no"], "condition": texts["condition"], "actions": texts["actions"]}
            return pa.table(named | {name: self.rules[name] for name in POLICY_ONLY})
        if self.paired:
            texts = {"condition": rule_texts(self)["condition"], "genotype": self.rules["genotype"]}
            figures = {name: self.rules[name] for name in (*NEW_RULE, *ESTIMATES) if name not in BEACS_ONLY}
            return pa.table({"rule_no": self.rules["rule_no"], **texts, **figures})
        hidden = () if self.acting_learner() == "beacs" else BEACS_ONLY
        statistics = {name: self.rules[name] for name in (*NEW_RULE, *STATES) if name not in hidden}
        return pa.table({"rule_no": self.rules["rule_no"], **rule_texts(self), **statistics})

    def to_pandas(self) -> "pandas.DataFrame":
        return Rows(self.to_arrow()).to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        return Rows(self.to_arrow()).to_polars()

    def __repr__(self) -> str:
        place = f" in {self.environment.id}" if self.environment else ""
        return f"<Population of {len(self):,} {self.learner or self.acting_learner()} rules{place}>"

    def _repr_html_(self) -> str:
        return Rows(self.to_arrow())._repr_html_()
