"""The population that a view is about."""

from functools import cached_property

from alcs_db.compaction.method import Batch, reference_of
from alcs_db.environments.catalogue import environment
from alcs_db.environments.environment import Environment
from alcs_db.errors import AlcsError
from alcs_db.rules.population import Population
from alcs_db.service.pages.wording import Wording
from alcs_db.store.base import Store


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
