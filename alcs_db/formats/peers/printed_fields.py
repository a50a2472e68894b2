"""A printout as rules of fields. Every version of both libraries prints a head, and then figures with their labels.

The head is a condition, the actions and an effect, with or without C:, A: and E:, and sometimes a mark.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from alcs_db.errors import InputError, naming
from alcs_db.formats.peers.objects import STATISTICS

_TEXTS = ("mark", "aliased_state", "pai_state", "can_be_generalized")
_FIGURES = (*STATISTICS, "f", "fit", "err")
_LABEL = re.compile(rf"(?<![\w{{])({'|'.join(_FIGURES + _TEXTS)}):[ \t]*", re.IGNORECASE)
_VALUE = re.compile(r"(-?[\d.]{1,30}(?:e[-+]?\d{1,3})?|True|False|None)(?![\w.])")
_FIRST = ("q", "fit")  # the labels that can follow a head
_ALWAYS_OR_NEVER = ("r", "ra", "exp", "num", "tav", "mark")  # within a printout

_INNER = r"[^()\[\]{}]"
_GROUP = rf"[(\[{{](?:{_INNER}|[(\[{{]{_INNER}*+[)\]}}])*+[)\]}}]"
_WORD = re.compile(rf"(?:{_GROUP}|[^\s()\[\]{{}}])++")
_LABELLED = re.compile(r"(?>.*?(?<!\w)C:\s*)(?>(.+?)\sA:\s*)(\S++)(?>(.*?)\sE:\s*)(.+)")  # atomic, to stay linear
_DASHED = re.compile(r"(?<!\S)([^\s\[]{1,2000}?)(?:-| - )(\w+|-)(?:-| - )(\S+)$")
_OUTCOME = re.compile(r"(.+):#?(\d{1,15})")
_LONGEST_HEAD = 100_000


@dataclass
class PrintedRule:
    """One rule, with its symbols still run together."""

    line: int
    condition: str
    actions: list[int]
    outcomes: list[tuple[str, int | None]]
    labelled: bool  # whether its head has C:, A: and E:
    has_sequence: bool  # whether a sequence is printed, or a None in place of one
    fields: dict[str, str] = field(default_factory=dict)


def words(text: str) -> list[str]:
    """The words of a text. What is in brackets stays together."""
    return _WORD.findall(text)


def _outcomes(effect: str) -> list[tuple[str, int | None]] | None:
    """The outcomes and counts of an effect that is a list of them, and None for any other effect."""
    matches = [_OUTCOME.fullmatch(part.strip()) for part in effect[1:-1].split(",")]
    is_list = effect[0] + effect[-1] == "()" and matches[0]
    if is_list and not all(matches):
        raise InputError("an outcome has no count.")
    return [(match[1], int(match[2])) for match in matches if match] if is_list else None


def _parts(head: str) -> tuple[str, str, list[str], str, str | None] | None:
    """The condition, the first action, what stands between that and the effect, the effect, and any mark."""
    if match := _LABELLED.match(head):
        return match[1].strip(), match[2], words(match[3]), match[4].strip(), None
    unread, mark = words(head), None
    if unread and re.fullmatch(r"\(.*\)", unread[-1]) and not _outcomes(unread[-1]):
        mark = re.sub(r"\s*\[(True|False).*", "", unread.pop()[1:-1])
    match = _DASHED.search(" ".join(unread[-5:]))
    if match and (len(unread) < 3 or " - " in match[0] or not unread[-2].isdecimal()):
        return match[1], match[2], [], match[3], mark
    if len(unread) < 3:
        return None
    effect, between = unread.pop(), list[str]()
    while unread and (unread[-1] == "None" or unread[-1].startswith("[")):
        between.insert(0, unread.pop())
    width = len(words(listed[0][0])) if (listed := _outcomes(effect)) else 1
    if len(unread) <= width or not unread[-1].isdecimal():
        return None
    return " ".join(unread[-1 - width : -1]).lstrip(","), unread[-1], between, effect, mark


def _rule(line: int, head: str) -> PrintedRule | None:
    head = re.sub(r"@ 0[xX]\w+", "", head[-_LONGEST_HEAD:]).rstrip(' \t[";,')
    if (parts := _parts(head.lstrip("[( ,") if not head.lstrip().startswith("C:") else head)) is None:
        return None
    condition, action, between, effect, mark = parts
    if not action.isdecimal():
        raise InputError(f"the action {action[:20]!r} is printed as a name, and its number is not known.")
    later_actions = re.findall(r"\d+", between[0]) if between and "'" not in between[0] else []
    actions, outcomes = [int(number[:9]) for number in (action, *later_actions)], _outcomes(effect) or [(effect, None)]
    return PrintedRule(
        line, condition, actions, outcomes, "C:" in head, bool(between), {} if mark is None else {"mark": mark}
    )


def _pieces(text: str) -> Iterator[tuple[int, str | None, str]]:
    """The line, label and value of each field. Any other text has no label."""
    for number, line in enumerate(text.split("\n"), 1):
        before, *labels_and_values = _LABEL.split(line)
        yield number, None, before
        for label, value in zip(map(str.lower, labels_and_values[::2]), labels_and_values[1::2], strict=True):
            if label not in _FIGURES:
                yield number, label, value.strip()
            elif figure := _VALUE.match(value):
                yield number, label, figure[0]
                yield number, None, value[figure.end() :]  # The next rule can begin on the same line.
            else:
                yield number, label, ""


def _check_whole(rules: list[PrintedRule]) -> None:
    """Refuse a rule that was cut short: one that lacks what the others have, or stops among its time stamps."""
    usual = Counter(name for rule in rules for name in rule.fields)
    for rule in rules:
        wanted = ["q", *(name for name in _ALWAYS_OR_NEVER if 2 * usual[name] >= len(rules))]
        if rule.labelled or rule.fields.keys() & {"tga", "talp"}:
            wanted += ["exp", "num", "tav"]
        for name in [*wanted, *sorted(rule.fields.keys() & _FIGURES)]:
            if not rule.fields.get(name):
                raise InputError(f"line {rule.line}: the rule is cut short or damaged: it has no {name}.")


def _starts_like(rule: PrintedRule, text: str) -> bool:
    first = text.strip().partition(" ")[0]
    return "C:" in text if rule.labelled else "#" in first and len(first) == len(rule.condition)


def printed_rules(text: str) -> list[PrintedRule]:
    rules: list[PrintedRule] = []
    head, head_line = "", 0  # the latest text without a label, which is a rule's head if figures follow it
    line_of_label: dict[str, int] = {}  # where each figure of the present rule first stood
    for line, label, value in _pieces(text):
        with naming(f"line {line}"):
            if label is None:
                if value.strip(' \t,[]";'):
                    if _LABELLED.match(head):
                        raise InputError("the rule before this line is cut short: it has no figures.")
                    head, head_line = value, line
                continue
            if label in _FIRST and (rule := _rule(head_line, head)):
                rules.append(rule)
                line_of_label = {}
            head = ""
            # What people append to a line repeats its figures less exactly.
            if (
                line_of_label.setdefault(label, line) != line
                or not rules
                or (label == "talp" and label in rules[-1].fields)
            ):
                raise InputError("these figures follow no rule that reads as a condition, an action and an effect.")
            rules[-1].fields.setdefault(label, value)
    if rules and _starts_like(rules[-1], head):
        raise InputError(f"line {head_line}: the last rule is cut short: it has no figures.")
    _check_whole(rules)
    return rules
