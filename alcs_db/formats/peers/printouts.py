"""The printouts of pyalcs and of the CRACS authors' library, as pasted from a notebook."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from alcs_db.errors import InputError, naming
from alcs_db.formats.json_form import FORMAT, from_document
from alcs_db.formats.peers.objects import STATISTICS, XCS, foreign_rules
from alcs_db.formats.peers.printed_fields import PrintedRule, printed_rules, words
from alcs_db.formats.peers.splitting import count_attributes, split_among, split_symbols
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import STATES
from alcs_db.rules.text import WILDCARD

logger = logging.getLogger(__name__)

LOSSES = "A printout rounds its numbers and holds no parameters, and pyalcs prints no probabilities."

_HEAD_CHARACTERS, _HEAD_LINES = 100_000, 20  # within which a table has its header
_FOREIGN = {
    XCS: re.compile(r"Cond:.{1,300}Act:|\bpred(iction)?: "),
    "rACS classifiers, whose attributes are intervals": re.compile(
        r"UBR\(|\bx1=|\[-?[\d.]+; ?-?[\d.]+\]|^[O.]{2,99}\|[O.]", re.MULTILINE
    ),
    "MACS classifiers, whose effects have don't-know symbols": re.compile(r"\S-\d+-[^\s?]{0,256}\?"),
    "YACS classifiers, which keep a trace in place of a quality": re.compile(
        r"\S-\d+-\S{1,999}+ @ 0x\w++(?![^\n]{0,999}\bq:)"
    ),
}
_BRACED = re.compile(r"\{[^{}]*\}")


@dataclass(frozen=True)
class _Splitter:
    """Splits the conditions, effects and marks of one printout into their cells."""

    attributes: int
    separator: str | None  # without one, symbols are run together
    short: bool  # whether every symbol is one character

    @classmethod
    def of(cls, printed: Sequence[PrintedRule], attributes: int | None) -> Self:
        texts = list(
            dict.fromkeys(
                text for rule in printed for text in (rule.condition, *(outcome for outcome, _ in rule.outcomes))
            )
        )
        conditions = [rule.condition for rule in printed]
        if all(" " in condition for condition in conditions):
            return cls(len(words(conditions[0])), " ", False)
        if all(rule.labelled and re.fullmatch(r"[^.]+(\.[^.]+)+", rule.condition) for rule in printed):
            return cls(conditions[0].count(".") + 1, ".", False)
        attributes = count_attributes(texts, attributes)
        return cls(attributes, None, all(len(_BRACED.sub(WILDCARD, text)) == attributes for text in texts))

    def _separated(self, text: str) -> list[str] | None:
        """The cells of a text, if separators give the right number. A rule's fields need not all be written one way."""
        cells = (
            re.findall(r"\{[^{}]*\}|[^.]+", text)
            if self.separator == "."
            else words(text.replace(", ", " ") if "{" not in text else text)
        )
        return cells if len(cells) == self.attributes else None

    def cells(self, text: str) -> list[str]:
        return self._separated(text) or split_symbols(text, self.attributes)

    def members(self, cell: str) -> list[str]:
        """The symbols of one cell, which may be a set in braces."""
        if not cell.startswith("{"):
            return [] if cell == WILDCARD else [cell]
        if self.separator or " " in cell:
            return cell[1:-1].replace(self.separator or " ", " ").split()
        if not self.short:
            raise InputError(
                f"symbols of several characters are run together in {cell[:40]}. Import the pickle instead."
            )
        return list(cell[1:-1])

    def effect(self, cell: str) -> Any:
        """One cell of an effect in the JSON form. A set without percentages gets equal chances."""
        if not cell.startswith("{"):
            return cell
        stated = re.findall(r"([^\s{,:]+):\s*(\d+(?:\.\d+)?)%", cell)
        weights = {symbol: float(percent) for symbol, percent in stated} or dict.fromkeys(self.members(cell), 1.0)
        return {symbol: weight / (sum(weights.values()) or 1) for symbol, weight in weights.items()}

    def rule(self, printed: PrintedRule) -> dict[str, Any]:
        effects = [
            {"symbols": [self.effect(cell) for cell in self.cells(text)]} | ({"count": count} if count else {})
            for text, count in printed.outcomes
        ]
        rule = {"condition": self.cells(printed.condition), "actions": printed.actions, "effects": effects}
        if (mark := printed.fields.get("mark", "empty")) != "empty":
            rule["mark"] = [self.members(cell) for cell in self.cells(mark)]
        known = {
            STATISTICS[name]: value for name, value in printed.fields.items() if name in STATISTICS and value != "None"
        }
        try:
            return rule | {
                key: value == "True" if key == "enhanceable" else float(value) for key, value in known.items()
            }
        except ValueError as error:
            raise InputError(f"{error}.") from None

    def state(self, text: str, condition: Sequence[str], shown: Sequence[set[str]]) -> list[str] | None:
        """The symbols of a state. Some versions run those together, and then the symbols in use may settle them."""
        if cells := self._separated(text):
            return cells
        if self.short or len(text) == self.attributes:
            return split_symbols(text, self.attributes)
        narrowed = [
            symbols if symbol == WILDCARD else {symbol} for symbol, symbols in zip(condition, shown, strict=False)
        ]
        return split_among(text, shown) or split_among(text, narrowed)


def _add_states(splitter: _Splitter, printed: Sequence[PrintedRule], rules: Sequence[dict[str, Any]]) -> None:
    lines = [line for rule in rules for line in (rule["condition"], *(effect["symbols"] for effect in rule["effects"]))]
    shown = [{cell for cell in column if isinstance(cell, str)} - {WILDCARD} for column in zip(*lines, strict=False)]
    lost = 0
    for printed_rule, rule in zip(printed, rules, strict=True):
        for name in (name for name in STATES if printed_rule.fields.get(name, "") not in ("", "empty", "None")):
            with naming(f"line {printed_rule.line}"):
                rule[name] = splitter.state(printed_rule.fields[name], rule["condition"], shown)
            lost += rule[name] is None
    if lost:
        logger.warning("%s aliased or PAI states are run together past telling, and are left out.", lost)


def _learner(printed: Sequence[PrintedRule], population: Population, on_one_line: bool) -> str:
    """The learner, told mainly by the rules' shapes. Without labels, each of the authors' learners had its own
    layout.
    """
    if any(count for rule in printed for _, count in rule.outcomes):
        return "beacs"
    if not (printed[0].labelled or printed[0].has_sequence):
        return "acs2" if on_one_line else "pepacs"
    simplest = population.acting_learner()
    return "bacs" if simplest == "acs2" and not printed[0].labelled else simplest


def check_no_xcs_table(text: str) -> None:
    """Refuse a table of an XCS library, which has a prediction and its error or fitness, and no effect."""
    for line in text[:_HEAD_CHARACTERS].lower().splitlines()[:_HEAD_LINES]:
        names = {cell.strip("\"' ") for cell in re.split(r"[,;\t|]", line)}
        if "prediction" in names and names & {"fitness", "error", "numerosity"} and not names & {"effect", "effects"}:
            raise foreign_rules(XCS)


def looks_printed(text: str) -> bool:
    return bool(re.search(r"\b(q|talp|exp):", text)) or any(shape.search(text) for shape in _FOREIGN.values())


def from_printout(text: str, attributes: int | None = None) -> Population:
    """The population in a printout. `attributes` helps to split symbols that are run together."""
    # A sheet that the lines were pasted into puts quotes round them and separators after them.
    text = "\n".join(line.strip(' \t";,') for line in text.replace("\xa0", " ").splitlines())
    for description, shape in _FOREIGN.items():
        if shape.search(text):
            raise foreign_rules(description)
    if not (printed := printed_rules(text)):
        raise InputError("holds no whole rule as pyalcs or the CRACS authors' library prints them.")
    if re.search(r"^\.\.\.\]?$", text, re.MULTILINE):
        logger.warning("The printout was shortened with '...', so it holds only some of the rules.")
    splitter, rules = _Splitter.of(printed, attributes), []
    for rule in printed:
        with naming(f"line {rule.line}"):
            rules.append(splitter.rule(rule))
    _add_states(splitter, printed, rules)
    population = from_document({"format": FORMAT, "rules": rules})
    return replace(population, learner=_learner(printed, population, on_one_line="Mark:" not in text))
