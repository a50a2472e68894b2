"""The learners and their parameters."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from alcs_db.checking import Checked
from alcs_db.errors import InputError
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.genotypes import MAX_GENES
from alcs_db.rules.limits import MAX_COUNT, MAX_SEQUENCE, check_text

AUTO = "auto"  # for a run. The populations that it stores have the value that this had come to.

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]


class LearnerParameters(Checked):
    """What every learner has. `docs/algorithms.md` and `docs/paired.md` say what each parameter means.

    The defaults are the CRACS paper's, and what a record that lacks a parameter was made with.
    """

    wide_seeds: bool = True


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

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.theta_i > self.theta_r:
            raise ValueError(f"theta_i ({self.theta_i}) must not be above theta_r ({self.theta_r})")
        return self


class BACSParameters(ACS2Parameters):
    max_sequence: Annotated[int, Field(ge=1, le=MAX_SEQUENCE)] = 3


class PEPACSParameters(ACS2Parameters):
    beta_pep: Rate = 0.01


class _BEACSSwitches(Checked):
    epe: bool = True
    behavioural_sequences: bool = True
    pai_detection: bool = True
    double_rewards: bool = True
    random_victim: bool = True
    guarded_mutation: bool = True


class BEACSParameters(_BEACSSwitches, BACSParameters):
    theta_bseq: Count = 1000


class PairedParameters(_SharedParameters):
    genes: Annotated[int, Field(ge=1, le=MAX_GENES)] = 6
    encoding: Literal["paired", "binary", "symbol"] = "paired"
    resolution: Literal["random", "majority"] = "random"
    mutations: Annotated[float, Field(ge=0, le=MAX_GENES)] = 1.0
    ga_rate: Share = 0.002


class Parameters(BEACSParameters, PEPACSParameters, PairedParameters):
    """Those of all the shipped learners."""

    @classmethod
    def recorded(cls, values: Mapping[str, Any]) -> Self:
        """From a population's record, where `other` holds those of users' learners and of other libraries."""
        return cls.checked({key: value for key, value in values.items() if key not in ("other", POLICY)}, "parameter")


BEACS_SWITCHES = tuple(_BEACSSwitches.model_fields)
LEARNERS: dict[str, tuple[str, ...]] = {  # the shipped ones, whose records can be read without their code
    "acs2": tuple(ACS2Parameters.model_fields),
    "bacs": tuple(BACSParameters.model_fields),
    "pepacs": tuple(PEPACSParameters.model_fields),
    "beacs": tuple(BEACSParameters.model_fields),
    "paired": tuple(PairedParameters.model_fields),
}


def check_seed(seed: int) -> int:
    if not 0 <= seed <= MAX_COUNT:
        raise InputError(f"A seed is a whole number from 0 to 2^53, not {seed}.")
    return seed


def recorded_learner(name: str) -> str:
    """Any name will do. A shipped learner's is in lower case."""
    if not isinstance(name, str):
        raise InputError(f"Give the learner's name as text here, not {name!r}.")
    return name.lower() if name.lower() in (*LEARNERS, POLICY) else check_text(name, "learner's name")


def completed_parameters(learner: str | None, recorded: Mapping[str, Any]) -> dict[str, Any]:
    """A run's parameters, with those that its release did not have yet at the values that it ran with."""
    return {name: Parameters.model_fields[name].default for name in LEARNERS.get(learner or "", ())} | dict(recorded)
