"""A stored population that is read at most once, so that the steps of one command can hand it to each other."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from alcs_db.rules.kinds.base import RuleKind
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.store.base import Store
from alcs_db.store.records import Run, RunRecord, reference_of, split_reference
from alcs_db.store.selectors import GROUP, PATTERN

Row = dict[str, Any]  # of the `populations` view


def _may_be_group(reference: str) -> bool:
    run, label = split_reference(reference)
    return bool(GROUP.search(run) or PATTERN.search(label))


class StoredPopulation:
    """A population's row of the `populations` view, with its run and its rules, which are read when first needed."""

    def __init__(
        self, store: Store, row: Row, record: RunRecord | None = None, siblings: Sequence[Row] | None = None
    ) -> None:
        self.store = store
        self.row = row
        self.run_name: str = row["run"]
        self.label: str = row["label"]
        self.reference = reference_of(row)
        self._record = record
        self._siblings = siblings

    @classmethod
    def named(cls, store: Store, reference: str) -> Self:
        """The population that a `reference` names. It is an error if that means none, or several."""
        return cls.each_named(store, [reference])[0]

    @classmethod
    def each_named(cls, store: Store, references: Sequence[str]) -> list[Self]:
        """The population of each reference. One query finds all that are named plainly, with their siblings."""
        runs = [split_reference(reference)[0] for reference in references if not _may_be_group(reference)]
        rows = {(row["run"], row["label"]): row for row in store.populations_of(runs)} if runs else {}
        populations = []
        for reference in references:
            if row := rows.get(split_reference(reference)):
                siblings = [other for other in rows.values() if other["run"] == row["run"]]
                populations.append(cls(store, row, siblings=siblings))
            else:
                populations.append(cls(store, store.one(reference)))
        return populations

    @classmethod
    def stream(cls, store: Store, rows: Sequence[Row]) -> Iterator[list[Self]]:
        """The populations of these rows with their rules, a few runs at a time, so that memory stays small."""
        wanted = {(row["run"], row["label"]): row for row in rows}
        for records in store.stream([run for run, _ in wanted], sorted({label for _, label in wanted})):
            yield [
                cls(store, wanted[record.run.name, label], record)
                for record in records
                for label in record.populations
                if (record.run.name, label) in wanted
            ]

    @staticmethod
    def read_together(populations: Sequence["StoredPopulation"]) -> None:
        """Read the rules of several populations of one store in a single call."""
        unread = [population for population in populations if population._record is None]
        if unread:
            runs = list(dict.fromkeys(population.run_name for population in unread))
            labels = list(dict.fromkeys(population.label for population in unread))
            records = {record.run.name: record for record in unread[0].store.read(runs, labels)}
            for population in unread:
                population._record = records[population.run_name]

    @property
    def kind(self) -> type[RuleKind]:
        return kind_of(self.row["learner"])

    @property
    def record(self) -> RunRecord:
        """The record of the run, with this population and any that it is a compaction of."""
        if self._record is None:
            [self._record] = self.store.read([self.run_name], [self.label])
        return self._record

    @cached_property
    def run(self) -> Run:
        """The run, for whose sake alone no rules are read."""
        return self._record.run if self._record else self.store.run(self.run_name)

    @cached_property
    def rules(self) -> Population:
        """The rules, as `Store.population` gives them."""
        return self.store.population_in(self.record, self.label)

    @property
    def siblings(self) -> Sequence[Row]:
        """The rows of all populations of the run, this one included, oldest first."""
        if self._siblings is None:
            self._siblings = self.store.populations_of(self.run_name).to_dicts()
        return self._siblings

    def sibling(self, label: str) -> Self:
        """Another population of the same run. It shares whatever has been read."""
        row = next((row for row in self.siblings if row["label"] == label), None)
        record = self._record if self._record and label in self._record.populations else None
        return type(self)(self.store, row or self.store.one(f"{self.run_name}:{label}"), record, self.siblings)

    def compactions(self) -> list[Self]:
        """The compactions that were made from this population."""
        return [self.sibling(row["label"]) for row in self.siblings if row["method"] and row["source"] == self.label]
