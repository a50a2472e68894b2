"""Reading the JSON form from text.

Parsed whole, junk would take thirty times its size before anything could refuse it, so a large text is read in
pieces.
"""

import re
from typing import Any

from alcs_db.errors import InputError
from alcs_db.formats.disk import JSON_DECODER, parse_json
from alcs_db.formats.json_form import FORMAT, from_document, is_rule
from alcs_db.rules.population import Population

_LONGEST_VALUE = 2**23  # characters in one rule or setting
_SLACK = _LONGEST_VALUE // 8  # The window of text is this much longer, so that it need seldom be cut afresh.
_MOST_KEYS = 20  # This is more than the form has.
_SIGN = re.compile(r"\s*(.?)\s*")


class _Cursor:
    def __init__(self, text: str) -> None:
        self.text, self.position, self._start, self._window = text, 0, 0, ""

    def skip(self, *signs: str) -> str | None:
        """Move past the next sign and give it, if it is one of these `signs`. The empty one stands for the end."""
        match = _SIGN.match(self.text, self.position)
        if not match or match[1] not in signs:
            return None
        self.position = match.end()
        return match[1]

    def expect(self, *signs: str) -> str:
        if (sign := self.skip(*signs)) is None:
            raise InputError(
                f"is not valid JSON: expected {' or '.join(signs) or 'its end'} at character {self.position:,}."
            )
        return sign

    def value(self) -> Any:
        if not self._window or self.position - self._start > _SLACK:
            self._start, self._window = (
                self.position,
                self.text[self.position : self.position + _LONGEST_VALUE + _SLACK],
            )
        try:
            value, end = JSON_DECODER.raw_decode(self._window, self.position - self._start)
        except (ValueError, RecursionError):
            raise InputError(
                f"the value at character {self.position:,} is not valid JSON, or is over {_LONGEST_VALUE // 2**20} MiB."
            ) from None
        self.position = self._start + end
        return value


def _piece_by_piece(cursor: _Cursor) -> dict[str, Any]:
    """The document, up to the first thing that `from_document` is sure to refuse."""
    document: dict[str, Any] = {}
    cursor.expect("{")
    while len(document) < _MOST_KEYS:
        if not isinstance(key := cursor.value(), str) or key in document:
            raise InputError(f"a key is not text, or stands twice, at character {cursor.position:,}.")
        cursor.expect(":")
        if key == "rules" and cursor.skip("["):
            rules = document[key] = list[Any]()
            while not cursor.skip("]"):
                if rules:
                    cursor.expect(",")
                rules.append(cursor.value())
                if not is_rule(rules[-1]):
                    return {"format": FORMAT} | document
        else:
            document[key] = cursor.value()
        if cursor.expect(",", "}") == "}":
            cursor.expect("")
            break
    return document


def from_json(text: str) -> Population:
    return from_document(parse_json(text) if len(text) <= _LONGEST_VALUE else _piece_by_piece(_Cursor(text)))
