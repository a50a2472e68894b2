"""The shipped learners. Each is an Agent with its parameters and its choice of the engine's mechanisms."""

from dataclasses import replace

from alcs_db.errors import InputError
from alcs_db.learners.agent import Agent
from alcs_db.rules.genotypes import Genotype, channels_for
from alcs_db.rules.parameters import (
    BEACS_SWITCHES,
    AACS2Parameters,
    ACS2ERParameters,
    BACSParameters,
    BEACSParameters,
    PairedParameters,
    PEPACSParameters,
)
from alcs_db.rules.population import Population

_PROBE_TRIALS = 500  # of greedy play, for each point of the paired learner's curves


class ACS2(Agent):
    """The anticipatory classifier system that the others build on. Butz and Stolzmann, 2001."""

    name = "acs2"


class ACS2ER(Agent):
    """ACS2 with experience replay. Unold, Kozlowski and Smierzchala, GECCO 2022 Companion."""

    name = "acs2er"
    Parameters = ACS2ERParameters
    mechanisms = ("replay",)


class AACS2(Agent):
    """ACS2 with average reward in place of a discount. Kozlowski and Unold, Applied Sciences 11(3), 2021."""

    name = "aacs2"
    Parameters = AACS2Parameters
    mechanisms = ("average_reward",)


class BACS(Agent):
    """ACS2 with behavioural sequences. Orhand et al., PPSN 2020."""

    name = "bacs"
    Parameters = BACSParameters
    mechanisms = ("bacs_sequences",)


class PEPACS(Agent):
    """ACS2 with probability-enhanced predictions. Orhand et al., GECCO 2020."""

    name = "pepacs"
    Parameters = PEPACSParameters
    mechanisms = ("pep",)
    anticipates_chance = True


class BEACS(Agent):
    """ACS2 with lists of outcomes, and sequences where a test finds aliasing. Orhand et al., EuroGP 2022."""

    name = "beacs"
    Parameters = BEACSParameters
    mechanisms = BEACS_SWITCHES
    anticipates_chance = True


class Paired(Agent):
    """A learner of Booker's paired-effector rules."""

    name = "paired"
    Parameters = PairedParameters
    mechanisms = ("paired",)
    default_trials = 1_000_000  # it learns once from a trial, where the others learn from each step

    def _genome(self, population: Population | None) -> tuple[int, int]:
        """The channels of each rule, and the genes of each channel."""
        actions, encoding = self.environment.actions, self.parameters["encoding"]
        channels, genes, binary = channels_for(actions), self.parameters["genes"], encoding == "binary"
        if binary:
            genes = (2 * genes).bit_length()  # the fewest bits that give at least as many phenotypes
        elif encoding == "symbol":
            genes = 1
        if not population:
            return channels, genes
        example = Genotype(population.rules["genotype"][0].as_py())
        if encoding == "paired":
            _, genes, _ = example.shape  # rules that were written with another number of genes keep it
        if example.shape != (channels, genes, binary):
            raise InputError(f"Genotypes such as {example} do not fit {actions} actions and this encoding.")
        return channels, genes

    def census(self) -> dict[str, float]:
        """The figures of a learning curve.

        Half of the exploring trials try a bad rule, so their steps say little. Where compiled code plays a model, the
        steps of greedy play are measured too.
        """
        figures = self._driver.paired_census()
        if self.environment.model and not self.stepped_in_python and not self._stepper.in_trial:
            played = self.play_frozen(_PROBE_TRIALS)
            figures["greedy_steps"] = played.steps / played.trials
        return figures

    def population(self) -> Population:
        """The rules as they stand."""
        return replace(super().population(), learner=Paired.name, action_count=self.environment.actions)
