"""Telling which arguments and parameters are secrets: by the user's mark, by their names, and by their form."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from alcs_db.errors import InputError

WITHHELD = "<withheld>"
MARK = "secret:"  # before the name of any argument that the user wants withheld

_SHORTEST_SECRET = 4  # characters
_SHORTEST_KEY_WITHOUT_DIGITS = 8

# Whatever stands under these names is a secret.
_ALWAYS = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authori[sz]ation|(api|access|private|license|licence)_?key"
    r"|(^|_)(pass|pwd?|auth|bearer|cookies?|jwt)$|(api|access|auth)_?token$"
)
# A task may have a key or a token too, so under these names the value must look like a secret.
_TOKEN = re.compile(r"tokens?$")
_KEY = re.compile(r"(^|_)(key|pat|sig|signature)$")
_PLAIN_WORDS = re.compile(r"[a-z_ ]+")  # as in obs_key=position
# In the middle of a name, as in db_pass_prod, these are passwords unless they hold a small number or tune a filter.
_LEAST_NUMERIC_PASSWORD = 1000
_WITHIN = re.compile(r"(^|_)(?<!low_)(?<!high_)(?<!band_)(pass|pwd?|auth|jwt)_")

# The forms of a secret within a text. Each pattern has it as the group `secret`, and some give it a `name` to go by.
_QUOTED = rf"'[^']*'|\"[^\"]*\"|{WITHHELD}(?=[,}}])"  # In JSON, withholding has taken the quotes.
_FORMS = {
    "a URL's user and password": r"://(?P<secret>[^/\s]+)(?=@)",
    "user:password@host": r"(?<![^\s=;,\"'])(?P<secret>[\w.%+-]+:(?!//)\S+)(?=@[\w(\[/])",
    "a query or connection string": rf"(?<![\w-])(?P<name>[\w-]+) ?= ?(?P<secret>{_QUOTED}|\{{[^}}]*\}}|[^&;\s]+)",
    "a header, or JSON": rf"(?<![\w/-])(?P<name>[\w-]+)[\"']?:[ \t]*(?!//)(?P<secret>{_QUOTED}|[^\s{{\[][^\r\n]*)",
    "a command line": r"(?<!\S)--(?P<name>[\w-]+) +(?P<secret>\S+)",
    "an HTTP credential": r"\b(?:[Bb]earer +|Basic +(?=\S*[0-9=]))(?P<secret>[^\s\"']+)",
    "a well-known token": r"\b(?P<secret>(?:sk-|hf_|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|eyJ)[\w.-]{16,})",
    "a private key": r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*)",
}
# In a list, an option or a header names the item after it.
_NAME = re.compile(r"--[\w-]+|[A-Z]\w*(-\w+)+|Authorization|Cookie")


def _looks_like_a_key(text: str, name: str) -> bool:
    """Plain words, as in obs_key=position, are no secret, unless the name is just "key" or they speak of one."""
    is_plain = name != "key" and _PLAIN_WORDS.fullmatch(text) and not _ALWAYS.search(text)
    if len(text) >= _SHORTEST_KEY_WITHOUT_DIGITS and not is_plain:
        return True
    return len(text) >= _SHORTEST_SECRET and any(map(str.isdigit, text))


def _is_secret(name: str, value: Any) -> bool:
    """Whether a value, as a whole, is a secret by the name that it stands under."""
    if value is None or isinstance(value, bool) or value == "":
        return False
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()
    text = value if isinstance(value, str) else ""
    could_be_password = bool(text) or (isinstance(value, int) and value >= _LEAST_NUMERIC_PASSWORD)
    return bool(
        _ALWAYS.search(snake_case)
        or (_WITHIN.search(snake_case) and could_be_password)
        or (_TOKEN.search(snake_case) and len(text) >= _SHORTEST_SECRET)
        or (_KEY.search(snake_case) and _looks_like_a_key(text, snake_case))
    )


def _secret_spans(text: str) -> list[tuple[int, int]]:
    """Where the secrets lie in a text, in order and without overlaps."""
    spans = []
    for form in map(re.compile, _FORMS.values()):
        start = 0
        while match := form.search(text, start):
            has_name = "name" in form.groupindex
            is_secret = not has_name or _is_secret(match["name"], match["secret"].strip("'\""))
            if is_secret:
                spans.append(match.span("secret"))
            start = match.end() if is_secret else match.start("secret")  # A harmless value may hold another name.
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _named_items(items: list[Any], name: str) -> Iterator[tuple[str, Any]]:
    """Each item with its name. That is the list's, unless the item before names it, as in ["--password", "..."]."""
    for previous, item in zip([None, *items], items, strict=False):
        follows_name = isinstance(previous, str) and _NAME.fullmatch(previous) and _is_secret(previous, item)
        yield str(previous) if follows_name else name, item


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """Each secret within a value, which may be nested, as text."""
    if isinstance(value, dict | list):
        secret = _is_secret(name, value)
        for key, part in value.items() if isinstance(value, dict) else _named_items(value, name):
            yield from secrets_in(part, name if secret else key)
    elif _is_secret(name, value):
        yield str(value)
    elif isinstance(value, str):
        for start, end in _secret_spans(value):
            yield value[start:end]
            # An error may repeat just the token of "Bearer token", or the password of "user:password".
            last_part = re.split(r"[ :]", value[start:end].strip("'\""))[-1]
            if len(last_part) >= _SHORTEST_SECRET:
                yield last_part


def withholding(value: Any, name: str = "") -> Any:
    """The value with WITHHELD in place of each secret."""
    if _is_secret(name, value):
        return WITHHELD
    if isinstance(value, dict):
        return {key: withholding(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [withholding(item, own_name) for own_name, item in _named_items(value, name)]
    for start, end in reversed(_secret_spans(value)) if isinstance(value, str) else ():
        value = value[:start] + WITHHELD + value[end:]
    return value


def unmarked(args: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The arguments under their own names, and the names of those that the user has marked as secrets."""
    marked = [name.removeprefix(MARK) for name in args if str(name).startswith(MARK)]
    if twice := [name for name in marked if name in args]:
        raise InputError(f"The argument {twice[0]} is given both with and without {MARK}")
    return {name.removeprefix(MARK) if isinstance(name, str) else name: value for name, value in args.items()}, marked


def has_free_text(value: Any) -> bool:
    """Whether any text is left in a value from which the secrets have been withheld."""
    if isinstance(value, dict | list):
        return any(map(has_free_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value not in ("", WITHHELD)


def secret_parameters(parameters: Mapping[str, Any]) -> list[str]:
    """The names of the parameters that hold secrets. A number is none, as in second_pass=3."""
    texts = {name: value for name, value in parameters.items() if not isinstance(value, int | float)}
    return [name for name, value in texts.items() if any(secrets_in(value, name))]


def check_no_secrets(parameters: Mapping[str, Any]) -> None:
    """Refuse a secret among parameters. They go into every export, and a run cannot be repeated with one withheld."""
    if names := secret_parameters(parameters):
        raise InputError(
            f"{names[0]} looks like a secret, and would be stored. "
            "Have your code read it from an environment variable, or rename it if it is none."
        )
