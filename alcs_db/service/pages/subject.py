"""The population that a view is about."""

from functools import cached_property
from typing import Any

from alcs_db.analysis.stored import StoredPopulation
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import AlcsError
from alcs_db.rules.bits import Layout
from alcs_db.rules.decision_list import HIGHEST, LOWEST, in_symbol_order
from alcs_db.service.pages.paging import Reply
from alcs_db.service.pages.wording import Wording
from alcs_db.store.scripts import script


class Subject(StoredPopulation):
    """A stored population, with what several views need to know about it. Each part is worked out at most once."""

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.rules)

    @cached_property
    def environment(self) -> Environment | None:
        """Its environment, if a server can make that."""
        try:
            return make_environment(self.rules.environment) if self.rules.environment else None
        except AlcsError:
            return None

    @cached_property
    def _symbols_met(self) -> list[dict[str, Any]]:
        return self.store.sql(script("pages/symbols_met"), {"run": self.run_name}).to_dicts()

    @cached_property
    def alphabets(self) -> list[list[str]]:
        """The symbols that each attribute is known to take."""
        used = [set(map(str, symbols)) - {LOWEST, HIGHEST} for symbols in Layout.covering(self.rules).alphabets]
        for row in self._symbols_met:
            if row["attribute"] < len(used):
                used[row["attribute"]].add(row["symbol"])
        if not self.environment or len(self.environment.alphabets) != len(used):
            return [in_symbol_order(symbols) for symbols in used]
        return [
            in_symbol_order(symbols) if isinstance(alphabet, OpenAlphabet) or not alphabet else list(alphabet)
            for symbols, alphabet in zip(used, self.environment.alphabets, strict=True)
        ]

    @property
    def names(self) -> Reply:
        """Its `attributes`, each with its symbols and their words, and its `actions`."""
        words = self.wording.words
        attributes = [
            {"name": name, "symbols": [(symbol, words.symbol(attribute, symbol)) for symbol in alphabet]}
            for attribute, (name, alphabet) in enumerate(zip(words.attribute_names, self.alphabets, strict=True))
        ]
        return {"attributes": attributes, "actions": list(map(words.action, range(self.rules.action_span)))}

    @property
    def unplayable(self) -> str | None:
        """Why no trial can be played, if none can."""
        if not (spec := self.rules.environment):
            return "These rules were stored without an environment"
        if spec.log:
            return "These rules were learned from a log of recorded steps"
        if not (self.environment and self.environment.playable):
            return f"The server cannot make {spec.id}, which takes its owner's code, secrets or packages"
        return None

    @property
    def has_steps(self) -> bool:
        """Whether its run kept a record of what it met."""
        return bool(self._symbols_met)
