"""The text that chooses a group of runs, and the names that would be mistaken for it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from alcs_db.errors import InputError
from alcs_db.rules.parameters import Parameters
from alcs_db.store.records import check_name

FILTERABLE = (*Parameters.model_fields, "slip", "seed", "trials")
FILTER = re.compile(r"\w+=")
PATTERN = re.compile(r"[*?]")
GROUP = re.compile(rf"^{FILTER.pattern}|{PATTERN.pattern}")

_KEYS = ("tag", "env", "environment", "learner", "experiment", *FILTERABLE)
_NEXT_FILTER = re.compile(r",(?=\s*\w+\s*=|$)")
SHADOWING = re.compile(rf"^({'|'.join(_KEYS)})=|\*")


def filters_in(selector: str) -> list[tuple[str, str]]:
    """A comma that no KEY= follows belongs to a value."""
    parts = (part.partition("=") for part in _NEXT_FILTER.split(selector) if part)
    return [("environment" if key.strip() == "env" else key.strip(), value.strip()) for key, _, value in parts]


def fitting_labels(pattern: str, labels: Sequence[str]) -> list[str]:
    """A label that only adds to another that fits is its compaction's, and would count those rules twice."""
    if pattern in labels or not PATTERN.search(pattern):
        return [pattern] * (pattern in labels)
    fitting = [label for label in labels if fnmatchcase(label, pattern)]
    return [label for label in fitting if label.rpartition(".")[0] not in fitting]


def check_new_name(name: str) -> str:
    if SHADOWING.search(check_name(name)):
        raise InputError(f"The name {name!r} would be taken for a group of runs. Choose one without * or a first KEY=.")
    return name


def check_new_tags(tags: Sequence[str]) -> list[str]:
    for tag in tags:
        if _NEXT_FILTER.search(check_name(tag, "tag")):
            raise InputError(f"In tag={tag} the comma would end the tag. Choose another.")
    return sorted(set(tags))
