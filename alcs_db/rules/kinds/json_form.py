"""How the rules of one kind are written in the JSON form. `formats/json_form.py` has the rest of the document."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa
from pydantic import TypeAdapter

from alcs_db.rules.population import Population

RuleDocument = dict[str, Any]  # one rule in the JSON form


class JsonForm(ABC):
    rule_type: ClassVar[Any]  # a TypedDict with the keys of one rule
    inner_keys: ClassVar[tuple[str, ...]] = ()  # the keys of objects within a rule

    @cached_property
    def validator(self) -> TypeAdapter[Any]:
        """The checker of one rule. It is built on first use, which most commands never come to."""
        return TypeAdapter(self.rule_type)

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.rule_type.__annotations__, *self.inner_keys)

    def numbered(self, rules: Sequence[Any]) -> Sequence[Any]:
        """The rules of a file, still unchecked, with the numbers that they are to have."""
        return rules

    def problems(self, rule: RuleDocument, attributes: int) -> Iterator[str]:
        """What is wrong with one rule that its `rule_type` cannot say."""
        return iter(())

    @abstractmethod
    def tables(self, rules: Sequence[RuleDocument]) -> dict[str, pa.Table]:
        """The four tables of a population, from rules that have been checked and numbered."""

    @abstractmethod
    def documents(self, population: Population) -> list[RuleDocument]:
        """Each rule, with its `rule_no` and every key that applies."""

    def measured_digest(self, population: Population) -> str | None:
        """A hash of the rules for which figures were measured, by which a later edit of the file can be noticed."""
        return None


def wrong_lengths(lines: Mapping[str, Sequence[Any] | None], attributes: int) -> Iterator[str]:
    """A message for each of a rule's `lines`, such as its condition, that lacks a cell for every attribute."""
    for name, line in lines.items():
        if line is not None and len(line) != attributes:
            yield f"{name}: has {len(line)} attributes, but the population has {attributes}."
