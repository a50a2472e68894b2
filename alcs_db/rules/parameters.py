"""The learners and their parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from alcs_db.checking import Checked
from alcs_db.errors import InputError
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.genotypes import MAX_GENES
from alcs_db.rules.limits import MAX_BUFFER, MAX_COUNT, MAX_OUTCOMES, MAX_REWARD, MAX_SEQUENCE, check_text

AUTO = "auto"  # A run can have this for a parameter. Its populations have the value that it had come to.

RETIRED = ("wide_seeds",)  # Stored records can have these parameters, which no learner reads.

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
BufferCount = Annotated[int, Field(ge=0, le=MAX_BUFFER)]
Reward = Annotated[float, Field(ge=-MAX_REWARD, le=MAX_REWARD)]


class LearnerParameters(Checked):
    """What every learner has. `docs/algorithms.md` and `docs/paired.md` say what each parameter means.

    The defaults are the CRACS paper's, and what a record that lacks a parameter was made with.
    """


class _SharedParameters(LearnerParameters):
    beta_rl: Share = 0.05
    gamma: Share = 0.95
    theta_exp: Count = 20
    theta_as: Annotated[Count, Field(ge=2)] = 20
    mu: Share = 0.3
    chi: Share = 0.8


class ACS2Parameters(_SharedParameters):
    beta: Rate = 0.05
    epsilon: Share = 0.8
    theta_i: Share = 0.1
    theta_r: Share = 0.9
    theta_ga: Count = 100
    do_ga: bool = True
    consider_all: bool = False
    bootstrap_truncated: bool = False
    inherit_reward: bool = False
    guide_exploring: bool = False
    random_choice: Literal["rules", "actions"] = "rules"
    bias: Literal["both", "action_delay", "knowledge_array", "none"] = "both"
    bias_chance: Share = 0.5
    weigh_numerosity: bool = False
    random_ties: bool = False
    divide_negative: bool = True
    initial_quality: Rate = 0.5
    initial_experience: Count = 1
    strict_subsumption: bool = False
    ga_subsumption: bool = True
    u_max: Annotated[Count, Field(ge=1)] | None = None
    u_max_variant: Literal["butz", "pyalcs"] = "butz"
    max_action_set: Annotated[Count, Field(ge=2)] | None = None

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.theta_i > self.theta_r:
            raise ValueError(f"theta_i ({self.theta_i}) must not be above theta_r ({self.theta_r})")
        return self


class _ReplayParameters(Checked):
    replays: BufferCount = 0
    buffer_size: Annotated[BufferCount, Field(ge=1)] = 10_000
    buffer_min: BufferCount = 1000

    @model_validator(mode="after")
    def _buffer_can_fill(self) -> Self:
        if self.buffer_min > self.buffer_size:
            raise ValueError(f"buffer_min ({self.buffer_min}) must not be above buffer_size ({self.buffer_size})")
        return self


class ACS2ERParameters(_ReplayParameters, ACS2Parameters):
    replays: Annotated[BufferCount, Field(ge=1)] = 3


class _AverageRewardParameters(Checked):
    zeta: Share = 0.001
    rho_version: Literal[1, 2] = 1
    rho: Reward = 0.0  # the first estimate; a population has the one that learning came to


class AACS2Parameters(_AverageRewardParameters, ACS2Parameters):
    do_ga: bool = False  # with no discount, its overgeneral children outrank the right rules


class BACSParameters(ACS2Parameters):
    max_sequence: Annotated[int, Field(ge=1, le=MAX_SEQUENCE)] = 3


class PEPACSParameters(_ReplayParameters, ACS2Parameters):
    beta_pep: Rate = 0.01
    ga_before_alp: bool = False


class _BEACSSwitches(Checked):
    epe: bool = True
    behavioural_sequences: bool = True
    pai_detection: bool = True
    double_rewards: bool = True
    random_victim: bool = True
    guarded_mutation: bool = True


class BEACSParameters(_BEACSSwitches, _ReplayParameters, BACSParameters):
    theta_bseq: Count = 1000
    theta_outcomes: Annotated[int, Field(ge=2, le=MAX_OUTCOMES)] | None = None


class PairedParameters(_SharedParameters):
    genes: Annotated[int, Field(ge=1, le=MAX_GENES)] = 6
    encoding: Literal["paired", "binary", "symbol"] = "paired"
    resolution: Literal["random", "majority"] = "random"
    mutations: Annotated[float, Field(ge=0, le=MAX_GENES)] = 1.0
    ga_rate: Share = 0.002


class Parameters(BEACSParameters, PEPACSParameters, _AverageRewardParameters, PairedParameters):
    """The parameters of all the shipped learners together."""

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """The parameters in a population's record, where `other` holds those of users' learners and other libraries."""
        return cls.checked(
            {key: value for key, value in values.items() if key not in ("other", POLICY, *RETIRED)}, "parameter"
        )


BEACS_SWITCHES = tuple(_BEACSSwitches.model_fields)
NOISE_BOUNDS = frozenset({"max_action_set", "theta_outcomes"})  # a run whose record lacks them had neither
_MODELS: dict[str, type[LearnerParameters]] = {
    "acs2": ACS2Parameters,
    "acs2er": ACS2ERParameters,
    "aacs2": AACS2Parameters,
    "bacs": BACSParameters,
    "pepacs": PEPACSParameters,
    "beacs": BEACSParameters,
    "paired": PairedParameters,
}
# The shipped ones, whose records can be read without their code, with the defaults of their parameters.
LEARNERS: dict[str, dict[str, Any]] = {name: model().model_dump() for name, model in _MODELS.items()}


def check_seed(seed: int) -> int:
    if not 0 <= seed <= MAX_COUNT:
        raise InputError(f"A seed is a whole number from 0 to 2^53, not {seed}.")
    return seed


def recorded_learner(name: str) -> str:
    """A learner's name as it goes on record. Any name will do, and a shipped learner's is put in lower case."""
    if not isinstance(name, str):
        raise InputError(f"Give the learner's name as text here, not {name!r}.")
    return name.lower() if name.lower() in (*LEARNERS, POLICY) else check_text(name, "learner's name")


def completed_parameters(learner: str | None, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A run's parameters, with those that its release did not have yet at the values that it ran with."""
    recorded = {name: value for name, value in recorded.items() if name not in RETIRED}
    if learner in LEARNERS:
        return LEARNERS[learner] | recorded
    # A user's learner that extends a shipped one is known by having the rest of that one's parameters.
    bases = [defaults for defaults in LEARNERS.values() if defaults.keys() - NOISE_BOUNDS <= recorded.keys()]
    return {name: base[name] for base in bases for name in sorted(base.keys() & NOISE_BOUNDS)} | dict(recorded)
