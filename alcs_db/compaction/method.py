"""What every compaction method is, ours or a user's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from alcs_db.checking import Checked
from alcs_db.environments.recorded import environment_of
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions
from alcs_db.store.base import Store
from alcs_db.store.records import RunRecord

Source = Mapping[str, Any]  # a row of the `populations` view

CODE = "code"  # the key, among a compaction's settings, of what is on record of a user's method
RESERVED = (CODE, "method", "label", "store", "populations", "dry_run", "progress")  # so no option can be named so


def shown_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a compaction, with the start of a hash in place of a user's code."""
    code = settings.get(CODE)
    return dict(settings) | ({CODE: str(code.get("sha256"))[:12]} if isinstance(code, Mapping) else {})


@dataclass
class Batch:
    """Populations that are judged together. Their rules are read only if they are asked for, and then all at once."""

    store: Store
    sources: Sequence[Source]
    _transitions: dict[str, Transitions | None] = field(default_factory=dict)

    @cached_property
    def _records(self) -> dict[str, RunRecord]:
        runs, labels = ([source[key] for source in self.sources] for key in ("run", "label"))
        return {record.run.name: record for record in self.store.read(runs, sorted(set(labels)))}

    def population(self, source: Source) -> Population:
        return self._records[source["run"]].population(source["label"])

    def transitions(self, source: Source) -> Transitions | None:
        """The environment's own transitions, or where it lists none, those that the run met in training."""
        if (run := source["run"]) not in self._transitions:
            environment = environment_of(self.population(source))
            self._transitions[run] = (environment and environment.transitions) or self.store.transitions(run)
        return self._transitions[run]


@dataclass(kw_only=True)
class Method(ABC):
    name: str  # on record: a shipped name, or else mine.sql, mine.py:function or module:function
    label: str  # of its results, by default
    options: type[Checked]
    reasons: Mapping[str, str]  # a sentence for each, in which {subsumer} stands for that rule's number
    code: Mapping[str, Any] | None = None  # of a user's own: its hash, and the text of a query
    uses_transitions: bool = False

    def settings_for(self, source: Source, options: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that go on record. They include the sentences, so that `why` needs no user's code."""
        return dict(options) | ({CODE: {**self.code, "reasons": dict(self.reasons)}} if self.code else {})

    def keeps_knowledge(self, source: Source, settings: Mapping[str, Any]) -> bool:
        """Whether the method is certain to keep all knowledge, which then need not be measured."""
        return False

    @abstractmethod
    def judge(self, batch: Batch, sources: Sequence[Source], options: Mapping[str, Any]) -> Iterator[pa.Table]:
        """The VERDICTS of each of these sources, which are among the batch's."""
