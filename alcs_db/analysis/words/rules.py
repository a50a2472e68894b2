"""Rules in words: "exit to the east; go east; then path to the east (86%) or no change (14%)"."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from alcs_db.environments.bins import UNCUT
from alcs_db.environments.builtin.maze import DIRECTIONS
from alcs_db.environments.builtin.shipped import is_own
from alcs_db.environments.catalogue import environment
from alcs_db.environments.gymnasium.documented import documented_symbols
from alcs_db.rules.decision_list import is_bin
from alcs_db.rules.genotypes import Genotype
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD

_RARE = 0.005  # outcomes below this would read as 0%


def listing(items: Sequence[str], last: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {last} {items[-1]}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= _RARE else "<1%"


class Words:
    """The names that a population's environment gives to attributes, symbols and actions."""

    def __init__(self, population: Population) -> None:
        spec = population.environment
        place = environment(spec) if spec and is_own(spec) else None
        self.in_maze = bool(place and place.grid)
        self.symbol_names: Mapping[int, Mapping[str, str]] = documented_symbols(spec) if spec else {}  # by attribute
        if place:
            self.symbol_names = dict.fromkeys(range(population.attributes), place.symbol_names)
        self.attribute_names = population.attribute_names or [f"attribute {n}" for n in range(population.attributes)]
        self.action_names = dict(enumerate(population.action_names or ()))
        self._binned = bool(spec and spec.bins)
        self._silent = (WILDCARD, UNCUT) if spec and [] in (spec.bins or ()) else (WILDCARD,)
        self._voting = population.action_span, population.settings.resolution

    def action(self, action: int) -> str:
        return self.action_names.get(action, str(action))

    def sequence(self, actions: Sequence[int]) -> str:
        return ", then ".join(map(self.action, actions))

    def chances(self, genotype: str) -> dict[int, float]:
        """The probability of each action that a genotype can give."""
        found = Genotype(genotype).probabilities(*self._voting)
        return {action: float(chance) for action, chance in enumerate(found) if chance}

    def mixture(self, chances: Mapping[int, float]) -> str:
        likeliest = sorted(chances, key=lambda action: -chances[action])
        shares = [f"{self.action(action)} ({_percent(chances[action])})" for action in likeliest]
        return listing(shares, "or") if shares[1:] else self.action(likeliest[0])

    def doing(self, names: str) -> str:
        if self.in_maze:
            return f"go {names}"
        if not self.action_names or names.startswith("("):  # An action of several parts is no verb.
            return f"action {names}"
        turns = set(self.action_names.values()) <= {"left", "right", "up", "down"}
        return f"go {names}" if turns or re.split("[ ,]", names)[0] in DIRECTIONS else names

    def symbol(self, attribute: int, cell: str | Mapping[str, float]) -> str:
        if isinstance(cell, str) and self._binned and is_bin(cell):
            return cell.replace("<", "below ").replace(">=", "at least ").replace("..", " to ")
        if isinstance(cell, str):
            return self.symbol_names.get(attribute, {}).get(cell, cell)
        likeliest = sorted(cell.items(), key=lambda entry: -entry[1])
        return listing([f"{self.symbol(attribute, symbol)} ({chance:.0%})" for symbol, chance in likeliest], "or")

    def _phrase(self, names: Sequence[str], value: str) -> str:
        if self.in_maze:
            return f"{value} to the {listing(names)}"
        return f"{listing(names)} {'are' if names[1:] else 'is'} {value}"

    def statement(self, attribute: int, symbol: str) -> str:
        """That one attribute has this symbol."""
        return self._phrase([self.attribute_names[attribute]], self.symbol(attribute, symbol))

    def cells(self, cells: Sequence[Any], nothing: str) -> str:
        """Attributes with the same value form a group. Where a group holds a list, semicolons part the groups."""
        names_by_value: dict[str, list[str]] = {}
        for attribute, (name, cell) in enumerate(zip(self.attribute_names, cells, strict=True)):
            if cell not in self._silent:
                names_by_value.setdefault(self.symbol(attribute, cell), []).append(name)
        phrases = [self._phrase(names, value) for value, names in names_by_value.items()]
        has_lists = any(re.search(", | and | or ", phrase) for phrase in phrases)
        return ("; " if has_lists else ", ").join(phrases) or nothing

    def change(self, before: Sequence[str], after: Sequence[str]) -> str:
        return self.cells(
            [WILDCARD if old == new else new for old, new in zip(before, after, strict=True)], "no change"
        )

    def outcomes(self, effects: Sequence[Mapping[str, Any]]) -> list[str]:
        """The likeliest first."""
        if len(effects) == 1:
            return [self.cells(effects[0]["symbols"], "no change")]
        total = sum(effect["count"] for effect in effects)
        return [
            f"{self.cells(effect['symbols'], 'no change')} ({_percent(effect['count'] / total)})"
            for effect in sorted(effects, key=lambda effect: -effect["count"])
        ]

    def parts(self, rule: Mapping[str, Any]) -> tuple[str, str, list[str]]:
        """The condition, the action and the outcomes of a rule in the JSON form."""
        condition = self.cells(rule["condition"], "anywhere")
        if "genotype" in rule:
            return condition, self.doing(self.mixture(self.chances(rule["genotype"]))), []
        return condition, self.doing(self.sequence(rule["actions"])), self.outcomes(rule["effects"])

    def rule(self, rule: Mapping[str, Any]) -> str:
        condition, action, outcomes = self.parts(rule)
        return f"{condition}; {action}" + f"; then {' or '.join(outcomes)}" * bool(outcomes)
