"""The rules of the paired learner, which have a genotype in place of actions and effects."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.errors import InputError
from alcs_db.rules.decision_list import Act
from alcs_db.rules.genotypes import Genotype, channels_for
from alcs_db.rules.kinds.base import Phrases
from alcs_db.rules.kinds.learned import LearnedRules, condition_cells
from alcs_db.rules.kinds.paired.json_form import PairedForm
from alcs_db.rules.limits import MAX_REWARD, between
from alcs_db.rules.rule_tables import BEACS_ONLY, ESTIMATES, NEW_RULE
from alcs_db.rules.text import rule_texts
from alcs_db.rules.words import Words

_ACTIONS_OF_ONE_CHANNEL = 2


class PairedRules(LearnedRules):
    description = "paired-effector rules"
    learner_name = "paired"
    telltale_column = "genotype"
    names_actions = False
    text_columns = ("condition", "genotype")
    number_columns = (*NEW_RULE, *ESTIMATES)
    exclusive_columns = ("genotype",)
    default_sort = "reward"
    json_form = PairedForm()

    def problems(self) -> Iterator[str]:
        population = self.population
        if not len(population):
            return
        if population.rules["genotype"].null_count or population.learner not in (None, self.learner_name):
            yield "the paired learner's rules have a genotype, and no other learner's do"
        if not all(between(population.column(name), -MAX_REWARD, MAX_REWARD) for name in ESTIMATES):
            yield "a rule's estimates are missing or out of range"
        if population.lengths("actions").any():
            yield "a rule with a genotype has actions too"
        try:
            shapes = {Genotype(text).shape for text in population.rules["genotype"].unique().to_pylist()}
        except InputError as error:
            yield str(error).rstrip(".")
            return
        if len(shapes) > 1:
            yield "the genotypes differ in length; a spreadsheet may have dropped leading zeros"
        channels = shapes.pop()[0]
        if channels != channels_for(self.action_span):
            fewest, most = 2 ** (channels - 1) + 1, 2**channels
            yield f"genotypes of {channels} channels need an action_count from {fewest} to {most}"

    def needs(self) -> set[str]:
        return {"genotypes"} if len(self.population) else set()

    def simplest_learner(self) -> str:
        return "paired"

    @property
    def action_span(self) -> int:
        return self.population.action_count or _ACTIONS_OF_ONE_CHANNEL

    def acts(self, positions: Sequence[int] | None = None) -> list[Act]:
        """Each rule draws one of the actions to which its votes give a chance."""
        resolution = self.population.settings.resolution

        @cache
        def act_of(genotype: str) -> Act:
            chances = Genotype(genotype).probabilities(self.action_span, resolution)
            possible = np.flatnonzero(chances)
            return Act(tuple(possible.tolist()), tuple(chances[possible].tolist()))

        genotypes = self.population.rules["genotype"]
        if positions is not None:
            genotypes = genotypes.take(pa.array(positions, pa.int64()))
        return list(map(act_of, genotypes.to_pylist()))

    def values(self) -> NDArray[np.float64]:
        """The mean return of each rule's trials. Its reward only ranks it among its rivals."""
        return self.population.column("baseline")

    def phrases(self, words: Words) -> list[Phrases]:
        return [
            Phrases(words.cells(condition, "anywhere"), words.command(words.act(act)), [])
            for condition, act in zip(condition_cells(self.population).values(), self.acts(), strict=True)
        ]

    def how_to_read(self) -> list[str]:
        return [
            "Reward ranks the rules that match one perception: the one in use has 0. Advantage is how much better a "
            "rule's trials turned out than that one's. Experience counts those trials, and numerosity its copies."
        ]

    def figures(self) -> pa.Table:
        return self.population.rules.select(["rule_no", "reward", "advantage", "experience", "numerosity"])

    def texts(self) -> dict[str, pa.Array]:
        return {"condition": rule_texts(self.population)["condition"], "genotype": self.population.rules["genotype"]}

    def table(self) -> pa.Table:
        return super().table().drop_columns([name for name in BEACS_ONLY if name in self.number_columns])

    def in_symbols(
        self, rows: pa.Table, acts: Sequence[Act], figure_names: Sequence[str], words: Words, sort: str
    ) -> pa.Table:
        choices = pa.array(map(words.act, acts), pa.string())
        return rows.select(["rule_no", *self.text_columns, *figure_names]).append_column("choice", choices)

    def spreadsheet_cells(self) -> dict[str, pa.Array]:
        """A genotype stands in quotes, or a spreadsheet would take 001101 for a number."""
        genotypes = self.population.rules["genotype"].to_pylist()
        return {"genotype": pa.array([f'"{genotype}"' for genotype in genotypes], pa.string())}

    @classmethod
    def from_spreadsheet(cls, row: Mapping[str, Any]) -> dict[str, Any]:
        return {"genotype": str(row["genotype"]).strip('"')}
