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
    """Hyphens and signs belong to a word, so that "north-east" is not "north", nor "-1" "1"."""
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
        """The meanings of the longest name that begins at `start`, and where it ends. Without one, it ends there."""
        for end in range(min(len(words), start + self._most_words), start, -1):
            name = tuple(words[start:end])
            if meanings := self._as_written.get(name) or self._in_any_case.get(tuple(map(str.casefold, name))):
                return meanings, end
        return [], start


def _named_values(population: Population, names: Words) -> Iterable[tuple[str, tuple[int, str]]]:
    """A value is known by its words and by its symbol."""
    for attribute, used in enumerate(Layout.covering(population).alphabets):
        for symbol in {*map(str, used), *names.symbol_names.get(attribute, ())}:
            yield names.symbol(attribute, symbol), (attribute, symbol)
            yield symbol, (attribute, symbol)


_Read = tuple[list[Term], int] | None  # the terms that begin at some word, and where they end


class _Reader:
    """Each method that reads tries one way of saying a term, from the word at `start`."""

    def __init__(self, search: str, population: Population, names: Words) -> None:
        self.words, self.has_ranges = words_of(search), population.kind.has_ranges
        self.attributes = _Names((name, attribute) for attribute, name in enumerate(names.attribute_names))
        self.values = _Names(_named_values(population, names))
        self.actions = _Names((names.action(action), action) for action in range(population.action_span))
        self.in_outcome = False

    def terms(self) -> list[Term]:
        terms: list[Term] = []
        start = 0
        while start < len(self.words):
            read = self._statement(start) or self._action(start) or self._other_words(start)
            terms += read[0]
            start = read[1]
        return terms

    def _after(self, start: int, *choices: str) -> int:
        """Past the word at `start` if that is one of the choices, and else `start` itself."""
        return start + 1 if start < len(self.words) and self.words[start].casefold() in choices else start

    def _attribute_list(self, start: int) -> tuple[list[int], int]:
        """Such as "north, east and west"."""
        attributes, end = self.attributes.longest_at(self.words, start)
        listed = attributes[:1]
        while attributes:
            attributes, next_end = self.attributes.longest_at(self.words, self._after(end, "and"))
            if attributes:
                listed, end = [*listed, attributes[0]], next_end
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
        """Such as "data 0 and data 3 are 1", or "door is not open"."""
        attributes, verb = self._attribute_list(start)
        after_verb = self._after(verb, "is", "are")
        if not attributes or after_verb in (verb, len(self.words)):
            return None
        for value_start in (after_verb, self._after(after_verb, "not")):  # a value's own name may begin with "not"
            values, end = self.values.longest_at(self.words, value_start)
            number = "".join(self.words[value_start : value_start + 1])
            if self.has_ranges and end <= value_start + 1 and not math.isnan(interval_of(number)[0]):
                values, end = [*values, *((attribute, number) for attribute in attributes)], value_start + 1
            if values:
                return self._value_terms(attributes, values, negated=value_start > after_verb), end
        return [self._text_term(start, after_verb + 1)], after_verb + 1

    def _value_to_the_side(self, start: int) -> _Read:
        """As a maze's rules have it: "wall to the north and east", or "no exit to the south"."""
        value_start = self._after(start, "no")
        values, value_end = self.values.longest_at(self.words, value_start)
        after_to = self._after(value_end, "to")
        attributes, end = self._attribute_list(self._after(after_to, "the"))
        if not (values and after_to > value_end and attributes):
            return None
        return self._value_terms(attributes, values, negated=value_start > start), end

    def _action(self, start: int) -> _Read:
        """Such as "go north, then east". Without "go", a name counts only where nothing else has that name."""
        actions, end = self.actions.longest_at(self.words, start)
        if actions:
            if any(names.longest_at(self.words, start)[1] >= end for names in (self.attributes, self.values)):
                return None
        else:
            name_start = self._after(self._after(start, "do"), "go", "action")
            actions, end = self.actions.longest_at(self.words, name_start)
        sequence = actions[:1]
        while actions and (after_then := self._after(end, "then")) > end and not self._statement(after_then):
            actions, next_end = self.actions.longest_at(self.words, after_then)
            if actions:
                sequence, end = [*sequence, actions[0]], next_end
        return ([ActionTerm(tuple(sequence))], end) if sequence else None

    def _text_term(self, start: int, end: int) -> TextTerm:
        text = " ".join(self.words[start:end]).casefold()
        return TextTerm(text, unfinished=not text[-1].isdigit())

    def _other_words(self, start: int) -> tuple[list[Term], int]:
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
    """A statement is about the condition, unless it comes after "then"."""
    return _Reader(search, population, names).terms()
