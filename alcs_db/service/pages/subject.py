"""The population that a view is about."""

from functools import cached_property

from alcs_db.compaction.method import Batch, reference_of
from alcs_db.environments.catalogue import environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import AlcsError
from alcs_db.rules.bits import Layout
from alcs_db.rules.decision_list import HIGHEST, LOWEST, in_symbol_order
from alcs_db.rules.population import Population
from alcs_db.service.pages.paging import Reply
from alcs_db.service.pages.wording import Wording
from alcs_db.store.base import Store

_SYMBOLS_MET = """
    SELECT DISTINCT unnest(range(len(perception))) AS attribute, unnest(perception) AS symbol
    FROM transitions WHERE run = ?
"""


class Subject:
    def __init__(self, store: Store, reference: str) -> None:
        self.store, self.row = store, store.one(reference)
        self.run: str = self.row["run"]
        self.reference = reference_of(self.row)
        self.batch = Batch(store, [self.row])  # reads nothing until it is asked

    @cached_property
    def rules(self) -> Population:
        return self.store.population(self.reference)

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.rules)

    @cached_property
    def place(self) -> Environment | None:
        """Its environment, if a server can make that."""
        try:
            return environment(self.rules.environment) if self.rules.environment else None
        except AlcsError:
            return None

    @cached_property
    def alphabets(self) -> list[list[str]]:
        """The symbols that each attribute is known to take."""
        used = [set(map(str, symbols)) - {LOWEST, HIGHEST} for symbols in Layout.covering(self.rules).alphabets]
        for row in self.store.sql(_SYMBOLS_MET, [self.run]):
            if row["attribute"] < len(used):
                used[row["attribute"]].add(row["symbol"])
        declared = self.place.alphabets if self.place and len(self.place.alphabets) == len(used) else [()] * len(used)
        return [
            in_symbol_order(symbols) if isinstance(alphabet, OpenAlphabet) or not alphabet else list(alphabet)
            for symbols, alphabet in zip(used, declared, strict=True)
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
        if not (self.place and self.place.playable):
            return f"The server cannot make {spec.id}, which takes its owner's code, secrets or packages"
        return None

    @cached_property
    def has_steps(self) -> bool:
        """Whether its run kept a record of what it met."""
        return bool(len(self.store.sql("SELECT 1 FROM transitions WHERE run = ? LIMIT 1", [self.run])))
