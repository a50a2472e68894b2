"""Attributes, symbols and actions in the words of their environment, such as "exit to the east" and "go north"."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from alcs_db.phrasing import listing
from alcs_db.rules.decision_list import Act, is_bin
from alcs_db.rules.text import WILDCARD

_RARE = 0.005  # A share below this would read as 0%.
_TURNS = {"left", "right", "up", "down"}
_COMPASS_POINT = re.compile(r"((north|south)(east|west)?|east|west)([ ,]|$)")


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= _RARE else "<1%"


@dataclass(frozen=True)
class Words:
    """The names that an environment gives to attributes, symbols and actions, and the phrases made from them."""

    attribute_names: Sequence[str]
    action_names: Sequence[str]  # An action beyond these goes by its number.
    symbol_names: Mapping[int, Mapping[str, str]]  # by attribute, and then by symbol
    in_maze: bool  # In a maze, the attributes are directions.
    has_bins: bool
    unspoken: tuple[str, ...]  # the symbols that say nothing, such as the wildcard

    def action(self, action: int) -> str:
        return self.action_names[action] if action < len(self.action_names) else str(action)

    def sequence(self, actions: Sequence[int]) -> str:
        return ", then ".join(map(self.action, actions))

    def act(self, act: Act) -> str:
        """A sequence as "north, then east", or a draw among actions as "north (70%) or east (30%)"."""
        if act.shares is None or len(act.actions) == 1:
            return self.sequence(act.actions)
        likeliest_first = sorted(act.chances.items(), key=lambda entry: -entry[1])
        return listing([f"{self.action(action)} ({percent(chance)})" for action, chance in likeliest_first], "or")

    def command(self, act_text: str) -> str:
        """The text of an act as something to do, such as "go north", "pick up" or "action 2"."""
        if self.in_maze:
            return f"go {act_text}"
        if not self.action_names or act_text.startswith("("):  # An action of several parts is no verb.
            return f"action {act_text}"
        is_direction = set(self.action_names) <= _TURNS or _COMPASS_POINT.match(act_text)
        return f"go {act_text}" if is_direction else act_text

    def symbol(self, attribute: int, cell: str | Mapping[str, float]) -> str:
        """The name of a symbol, or of each symbol of a distribution with its chance."""
        if isinstance(cell, str) and self.has_bins and is_bin(cell):
            return cell.replace("<", "below ").replace(">=", "at least ").replace("..", " to ")
        if isinstance(cell, str):
            return self.symbol_names.get(attribute, {}).get(cell, cell)
        likeliest_first = sorted(cell.items(), key=lambda entry: -entry[1])
        return listing([f"{self.symbol(attribute, symbol)} ({chance:.0%})" for symbol, chance in likeliest_first], "or")

    def _phrase(self, attribute_names: Sequence[str], value: str) -> str:
        if self.in_maze:
            return f"{value} to the {listing(attribute_names)}"
        return f"{listing(attribute_names)} {'is' if len(attribute_names) == 1 else 'are'} {value}"

    def statement(self, attribute: int, symbol: str) -> str:
        """The phrase which says that one attribute has this symbol."""
        return self._phrase([self.attribute_names[attribute]], self.symbol(attribute, symbol))

    def cells(self, cells: Sequence[Any], if_empty: str) -> str:
        """A perception, condition or effect in words. Attributes with the same value share a phrase."""
        names_by_value: dict[str, list[str]] = {}
        for attribute, (name, cell) in enumerate(zip(self.attribute_names, cells, strict=True)):
            if cell not in self.unspoken:
                names_by_value.setdefault(self.symbol(attribute, cell), []).append(name)
        phrases = [self._phrase(names, value) for value, names in names_by_value.items()]
        has_lists = any(re.search(", | and | or ", phrase) for phrase in phrases)
        return ("; " if has_lists else ", ").join(phrases) or if_empty

    def change(self, before: Sequence[str], after: Sequence[str]) -> str:
        """What differs in the perception `after`."""
        changed = [WILDCARD if old == new else new for old, new in zip(before, after, strict=True)]
        return self.cells(changed, "no change")
