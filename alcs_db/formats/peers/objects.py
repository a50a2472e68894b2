"""Populations from the classifiers of pyalcs and of the CRACS authors' library, live or unpickled.

Class paths moved between versions, so a classifier is recognised by its fields.
"""

import numbers
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from alcs_db.errors import InputError, abridged
from alcs_db.formats.json_form import FORMAT, from_document
from alcs_db.formats.own_tables import checked_population
from alcs_db.formats.peers.configuration import learner_and_parameters
from alcs_db.formats.peers.fields import field_of, plain_number
from alcs_db.formats.peers.unpickling import PickledObject
from alcs_db.rules import limits
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD

# Their field for each of our keys. Where two give one key, the first is the newer.
STATISTICS = {
    "q": "quality",
    "r": "reward",
    "ra": "reward",
    "r_bis": "reward_b",
    "rb": "reward_b",
    "ir": "immediate_reward",
    "num": "numerosity",
    "exp": "experience",
    "ee": "enhanceable",
    "talp": "t_alp",
    "tga": "t_ga",
    "tav": "t_av",
    "tbseq": "t_bseq",
}
XCS = "XCS classifiers, which predict a reward but no effect"
_FOREIGN = {
    XCS: ("prediction", "error"),
    "YACS classifiers, which keep a trace in place of a quality": ("trace",),
    "MACS classifiers, whose effects have don't-know symbols": ("g", "b"),
}
_MOST_CELLS = 100_000_000  # A pickle can repeat one object any number of times at no cost.
_COST_OF_A_LIST = 8  # in cells, so that empty lists count too
_LONGEST_LABEL = 120


def _members(holder: Any) -> Sequence[Any] | None:
    """The items of anything that is a kind of list or set."""
    if (items := field_of(holder, "_items")) is not None:
        holder = items
    if isinstance(holder, PickledObject):
        if holder.items:
            return holder.items
        if holder.arguments and isinstance(holder.arguments[-1], list | tuple | str):  # It was made from its items.
            return holder.arguments[-1]
        return None if holder.fields else []
    if isinstance(holder, set | frozenset | deque):
        return list(holder)
    return holder if isinstance(holder, Sequence) else None


def is_classifier(candidate: Any) -> bool:
    return field_of(candidate, "condition") is not None and any(
        field_of(candidate, name) is not None for name in ("action", "effect")
    )


def foreign_rules(description: str) -> InputError:
    return InputError(f"holds {description}. alcs-db holds the rules of ACS2 and the learners built on it.")


def _foreign_kind(classifier: Any) -> str | None:
    """What kind of classifier this is, in words, if it is of a kind that alcs-db does not hold."""
    for description, names in _FOREIGN.items():
        if all(field_of(classifier, name) is not None for name in names):
            return description
    if field_of(classifier, "effect") is None or field_of(classifier, "q") is None:
        return "classifiers without an effect and a quality, such as those of XCS"
    symbols = (_members(field_of(classifier, "condition")) or ())[: limits.MAX_ATTRIBUTES]
    has_intervals = any(not isinstance(symbol, str) and field_of(symbol, "x1") is not None for symbol in symbols)
    return "rACS classifiers, whose attributes are intervals" if has_intervals else None


class _Converter:
    """Turns classifiers into rules of the JSON form, and counts their cells against the limit."""

    def __init__(self, wildcard: Any) -> None:
        self.wildcard, self.cells = wildcard if isinstance(wildcard, str) else WILDCARD, 0

    def _list(self, holder: Any, name: str) -> Sequence[Any]:
        members = _members(holder)
        if members is None:
            raise InputError(f"a classifier's {name} is not a sequence.")
        self.cells += len(members) + _COST_OF_A_LIST
        if self.cells > _MOST_CELLS:
            raise InputError(f"a population has more than the limit of {_MOST_CELLS:,} symbols in all.")
        return members

    def _symbol(self, symbol: Any) -> str:
        if not isinstance(symbol, str | numbers.Real) or (isinstance(symbol, int) and symbol.bit_length() > 64):
            raise InputError("a classifier has a symbol that is neither text nor a number.")
        if symbol == WILDCARD != self.wildcard:
            raise InputError(f"a classifier has {WILDCARD} as a symbol, which alcs-db keeps for the wildcard.")
        return WILDCARD if symbol == self.wildcard else str(symbol)

    def _symbols(self, holder: Any, name: str) -> list[str]:
        return [self._symbol(symbol) for symbol in self._list(holder, name)]

    def _effect(self, effect: Any) -> list[Any]:
        cells: list[Any] = []
        for cell in self._list(effect, "effect"):
            chances = (cell.entries or [None, *cell.arguments][-1]) if isinstance(cell, PickledObject) else cell
            if isinstance(chances, dict):
                symbols = self._symbols(list(chances), "effect")
                cells.append(dict(zip(symbols, map(plain_number, chances.values()), strict=True)))
            else:
                cells.append(self._symbol(cell))
        return cells

    def _effects(self, effect: Any) -> list[dict[str, Any]]:
        if (outcomes := field_of(effect, "effect_list")) is None:
            return [{"symbols": self._effect(effect)}]
        outcomes = self._list(outcomes, "effect")
        counts = self._list(field_of(effect, "effect_detailled_counter"), "list of counts")
        if len(counts) != len(outcomes):
            raise InputError("a classifier has more outcomes than counts, or fewer.")
        return [
            {"symbols": self._effect(outcome), "count": plain_number(count)}
            for outcome, count in zip(outcomes, counts, strict=True)
        ]

    def rule(self, classifier: Any) -> dict[str, Any]:
        if description := _foreign_kind(classifier):
            raise foreign_rules(description)
        later_actions = self._list(field_of(classifier, "behavioral_sequence") or (), "sequence")
        rule: dict[str, Any] = {
            "condition": self._symbols(field_of(classifier, "condition"), "condition"),
            "actions": [plain_number(action) for action in (field_of(classifier, "action"), *later_actions)],
            "effects": self._effects(field_of(classifier, "effect")),
        }
        if (mark := field_of(classifier, "mark")) is not None:
            rule["mark"] = [self._symbols(symbols, "mark") for symbols in self._list(mark, "mark")]
        for name in ("aliased_state", "pai_state"):
            if (state := field_of(classifier, name)) is not None:
                rule[name] = self._symbols(state, name) or None
        values = {
            key: field_of(classifier, name)
            for name, key in STATISTICS.items()
            if field_of(classifier, name) is not None
        }
        return rule | {key: plain_number(value) for key, value in values.items()}


def from_classifiers(classifiers: Sequence[Any], agent: Any) -> Population:
    converter = _Converter(field_of(field_of(classifiers[0], "cfg"), "classifier_wildcard"))
    rules = [converter.rule(classifier) for classifier in classifiers]
    learner, parameters = learner_and_parameters(classifiers[0], agent)
    return from_document({"format": FORMAT, "learner": learner, "parameters": parameters, "rules": rules})


def from_peer(source: Any) -> Population:
    """The population of a `source` from either library: a live agent, its population, or a list of classifiers."""
    members = _members(source.get_population() if hasattr(source, "get_population") else source)
    if not members or not all(map(is_classifier, members)):
        raise InputError(f"Expected an agent or a population with some classifiers, not this {type(source).__name__}.")
    return from_classifiers(members, source)


def _contents(holder: Any) -> Iterator[tuple[Any, Any]]:
    """What lies in a container, each with its key; None for a key that a person would not know."""
    if isinstance(holder, dict):
        yield from holder.items()
    elif isinstance(holder, list | tuple):
        yield from enumerate(holder)
    elif isinstance(holder, PickledObject):
        yield from ((None if str(key).startswith("_") else key, value) for key, value in holder.fields.items())
        yield from [*holder.entries.items(), *enumerate(holder.items), (None, holder.arguments)]


def _label(keys: tuple[Any, ...]) -> str:
    """A population's label, from the keys that lead to it in a pickle."""
    parts = [part for key in keys for part in (key if isinstance(key, tuple) else [key])]
    texts = [
        str(part) if isinstance(part, str | float) or part in range(-(2**63), 2**63) else "item"
        for part in parts
        if isinstance(part, str | int | float)
    ]
    printable = "".join(character if character.isprintable() else "-" for character in ".".join(texts))
    return printable[-_LONGEST_LABEL:].strip() or "population"


def populations_in(root: Any, notice: Callable[[str], object]) -> dict[str, Population]:
    """Every list of classifiers in unpickled data, labelled by where it lies. `notice` is told of other kinds."""
    skipped: dict[str, list[str]] = defaultdict(list)
    populations: dict[str, Population] = {}
    waiting: deque[tuple[tuple[Any, ...], int, Any, Any]] = deque([((), 0, root, None)])  # as unpacked below
    visited: set[int] = set()
    while waiting:
        keys, depth, holder, agent = waiting.popleft()
        if (
            not isinstance(holder, dict | list | tuple | PickledObject)
            or id(holder) in visited
            or is_classifier(holder)
        ):
            continue
        visited.add(id(holder))
        if depth > limits.MAX_NESTING:
            raise InputError(f"is nested more deeply than the limit of {limits.MAX_NESTING}.")
        members = holder.items if isinstance(holder, PickledObject) else () if isinstance(holder, dict) else holder
        if members and all(map(is_classifier, members)):
            label, distinct = _label(keys), {id(member): member for member in members}
            kinds = {identity: _foreign_kind(member) for identity, member in distinct.items()}
            for description in filter(None, dict.fromkeys(kinds.values())):
                skipped[description].append(label)
            if classifiers := [member for member in members if not kinds[id(member)]]:
                populations[label if label not in populations else f"{label}.{len(populations)}"] = from_classifiers(
                    classifiers, agent
                )
        else:
            agent = agent if field_of(holder, "population") is None else holder
            waiting += (((*keys, key), depth + 1, value, agent) for key, value in _contents(holder))
    for description, labels in skipped.items():
        if not populations:
            raise foreign_rules(description)
        notice(f"skipped the {description}, in {abridged(labels, 6)}.")
    if not populations:
        raise InputError("is a pickle, but holds no list of classifiers from pyalcs or the CRACS authors' library.")
    return populations


def population_of(rules: Any) -> Population:
    """A checked population, from a user's own tables or from another library's live objects."""
    return checked_population(rules) if isinstance(rules, Population) else from_peer(rules)
