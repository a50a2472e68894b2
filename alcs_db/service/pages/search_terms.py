"""Reading a search for rules, such as "address 0 is 1" or "go north, then exit to the east", into its terms.

Looking for each word by itself would find "address 0 is 0" as well, so the names that a population has for its
attributes, values and actions are recognised first. Only what is left over is looked for as text.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from alcs_db.rules.bits import Layout
from alcs_db.rules.decision_list import interval_of
from alcs_db.rules.population import Population
from alcs_db.rules.words import Words

Meaning = TypeVar("Meaning")

_JOINING_WORDS = {"and", "or", "is", "are", "to", "the", "do", "go", "action"}
_EQUALS_SIGN = re.compile(r"(?<![<>])=")
_WORD = re.compile(r"[^\s,;()]+")


def words_of(text: str) -> list[str]:
    """The words of a text. Hyphens and signs belong to a word, so "north-east" is not "north", and "-1" is not "1"."""
    return _WORD.findall(_EQUALS_SIGN.sub(" is ", text))


@dataclass(frozen=True)
class ValueTerm:
    """An attribute has one of these symbols, in a rule's condition or else in an outcome."""

    attribute: int
    symbols: frozenset[str]
    in_outcome: bool = False
    negated: bool = False


@dataclass(frozen=True)
class ActionTerm:
    """A rule's actions can begin with these."""

    actions: tuple[int, ...]


@dataclass(frozen=True)
class TextTerm:
    """These words stand in a rule, one after another. The last may be `unfinished`."""

    text: str
    unfinished: bool


Term = ValueTerm | ActionTerm | TextTerm


class _Names(Generic[Meaning]):
    """What each name means. A name can have several words."""

    def __init__(self, named: Iterable[tuple[str, Meaning]]) -> None:
        self._as_written: dict[tuple[str, ...], list[Meaning]] = defaultdict(list)
        self._in_any_case: dict[tuple[str, ...], list[Meaning]] = defaultdict(list)
        for name, meaning in named:
            self._as_written[tuple(words_of(name))].append(meaning)
            self._in_any_case[tuple(words_of(name.casefold()))].append(meaning)
        self._most_words = max(map(len, self._as_written), default=0)

    def longest_at(self, words: Sequence[str], start: int) -> tuple[list[Meaning], int]:
        """The meanings of the longest name that begins at `start`, and its end. Without one, the end is `start`."""
        for end in range(min(len(words), start + self._most_words), start, -1):
            name = tuple(words[start:end])
            if meanings := self._as_written.get(name) or self._in_any_case.get(tuple(map(str.casefold, name))):
                return meanings, end
        return [], start


def _named_values(population: Population, names: Words) -> Iterable[tuple[str, tuple[int, str]]]:
    """Each attribute and symbol under both of its names: its words, and the symbol itself."""
    for attribute, used in enumerate(Layout.covering(population).alphabets):
        for symbol in {*map(str, used), *names.symbol_names.get(attribute, ())}:
            yield names.symbol(attribute, symbol), (attribute, symbol)
            yield symbol, (attribute, symbol)


_Read = tuple[list[Term], int] | None  # the terms that begin at some word, and where they end


class _Reader:
    """Reads a search from left to right. Each method tries one way of saying a term, from the word at `start`."""

    def __init__(self, search: str, population: Population, names: Words) -> None:
        self.words = words_of(search)
        self.has_ranges = population.kind.has_ranges
        self.attributes = _Names((name, attribute) for attribute, name in enumerate(names.attribute_names))
        self.values = _Names(_named_values(population, names))
        self.actions = _Names((names.action(action), action) for action in range(population.action_span))
        self.in_outcome = False

    def terms(self) -> list[Term]:
        terms: list[Term] = []
        start = 0
        while start < len(self.words):
            new_terms, start = self._statement(start) or self._action(start) or self._other_words(start)
            terms += new_terms
        return terms

    def _after(self, start: int, *choices: str) -> int:
        """The position after the word at `start` if that is one of the choices, and else `start` itself."""
        return start + 1 if start < len(self.words) and self.words[start].casefold() in choices else start

    def _attribute_list(self, start: int) -> tuple[list[int], int]:
        """The attributes in a list such as "north, east and west", and where the list ends."""
        attributes, end = self.attributes.longest_at(self.words, start)
        listed = attributes[:1]
        while attributes:
            attributes, next_end = self.attributes.longest_at(self.words, self._after(end, "and"))
            if attributes:
                listed.append(attributes[0])
                end = next_end
        return listed, end

    def _value_terms(self, attributes: list[int], values: list[tuple[int, str]], negated: bool) -> list[Term]:
        return [
            ValueTerm(
                attribute, frozenset(symbol for owner, symbol in values if owner == attribute), self.in_outcome, negated
            )
            for attribute in attributes
        ]

    def _statement(self, start: int) -> _Read:
        return self._attribute_is_value(start) or self._value_to_the_side(start)

    def _attribute_is_value(self, start: int) -> _Read:
        """Read a statement such as "data 0 and data 3 are 1", or "door is not open"."""
        attributes, verb = self._attribute_list(start)
        after_verb = self._after(verb, "is", "are")
        if not attributes or after_verb in (verb, len(self.words)):
            return None
        for value_start in (after_verb, self._after(after_verb, "not")):  # a value's own name may begin with "not"
            values, end = self.values.longest_at(self.words, value_start)
            word = self.words[value_start] if value_start < len(self.words) else ""
            # Any number may lie in a rule's range, even if no rule names it.
            if self.has_ranges and end <= value_start + 1 and not math.isnan(interval_of(word)[0]):
                values = [*values, *((attribute, word) for attribute in attributes)]
                end = value_start + 1
            if values:
                return self._value_terms(attributes, values, negated=value_start > after_verb), end
        return [self._text_term(start, after_verb + 1)], after_verb + 1

    def _value_to_the_side(self, start: int) -> _Read:
        """Read a statement about a maze, such as "wall to the north and east", or "no exit to the south"."""
        value_start = self._after(start, "no")
        values, value_end = self.values.longest_at(self.words, value_start)
        after_to = self._after(value_end, "to")
        attributes, end = self._attribute_list(self._after(after_to, "the"))
        if not (values and after_to > value_end and attributes):
            return None
        return self._value_terms(attributes, values, negated=value_start > start), end

    def _action(self, start: int) -> _Read:
        """Read actions such as "go north, then east". Without "go", a name counts only if nothing else has it."""
        actions, end = self.actions.longest_at(self.words, start)
        if actions:
            if any(names.longest_at(self.words, start)[1] >= end for names in (self.attributes, self.values)):
                return None
        else:
            name_start = self._after(self._after(start, "do"), "go", "action")
            actions, end = self.actions.longest_at(self.words, name_start)
        sequence = actions[:1]
        while actions:
            after_then = self._after(end, "then")
            if after_then == end or self._statement(after_then):  # A statement after "then" is an outcome.
                break
            actions, next_end = self.actions.longest_at(self.words, after_then)
            if actions:
                sequence.append(actions[0])
                end = next_end
        return ([ActionTerm(tuple(sequence))], end) if sequence else None

    def _text_term(self, start: int, end: int) -> TextTerm:
        text = " ".join(self.words[start:end]).casefold()
        return TextTerm(text, unfinished=not text[-1].isdigit())

    def _other_words(self, start: int) -> tuple[list[Term], int]:
        """Read a name by itself or any other word as text. Joining words give no term."""
        word = self.words[start].casefold()
        end = max(names.longest_at(self.words, start)[1] for names in (self.attributes, self.values, self.actions))
        if end > start:
            return [TextTerm(" ".join(self.words[start:end]).casefold(), unfinished=False)], end
        if word in ("if", "then"):
            self.in_outcome = word == "then"
        elif word not in _JOINING_WORDS:
            return [self._text_term(start, start + 1)], start + 1
        return [], start + 1


def terms_of(search: str, population: Population, names: Words) -> list[Term]:
    """The terms of a search. A statement is about the condition, unless it comes after "then"."""
    return _Reader(search, population, names).terms()
