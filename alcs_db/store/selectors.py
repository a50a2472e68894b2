"""The text that chooses a group of runs, and the names that would be mistaken for it."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from alcs_db.errors import InputError
from alcs_db.rules.parameters import Parameters
from alcs_db.store.records import check_name

FILTERABLE = (*Parameters.model_fields, "slip", "seed", "trials")
FILTER = re.compile(r"\w+=")  # the start of one filter, as in learner=bacs
PATTERN = re.compile(r"[*?]")
GROUP = re.compile(rf"^{FILTER.pattern}|{PATTERN.pattern}")  # text that may stand for several runs

_KEYS = ("tag", "env", "environment", "learner", "experiment", *FILTERABLE)
_COMMA_BETWEEN_FILTERS = re.compile(r",(?=\s*\w+\s*=|$)")
# A run with such a name would hide the group that the same text stands for.
HIDES_A_GROUP = re.compile(rf"^({'|'.join(_KEYS)})=|\*")


def filters_in(selector: str) -> list[tuple[str, str]]:
    """Each KEY=VALUE of a selector. A comma that no KEY= follows belongs to a value."""
    filters = []
    for text in filter(None, _COMMA_BETWEEN_FILTERS.split(selector)):
        key, _, value = map(str.strip, text.partition("="))
        filters.append(("environment" if key == "env" else key, value))
    return filters


def fitting_labels(pattern: str, labels: Sequence[str]) -> list[str]:
    """The labels that a pattern, or a plain label, stands for.

    Where both LABEL and LABEL.METHOD fit, the compaction is left out, since it would count the same rules twice.
    """
    if pattern in labels:
        return [pattern]
    if not PATTERN.search(pattern):
        return []
    fitting = [label for label in labels if fnmatchcase(label, pattern)]
    return [label for label in fitting if label.rpartition(".")[0] not in fitting]


def check_new_name(name: str) -> str:
    """The name, if a new run may have it."""
    if HIDES_A_GROUP.search(check_name(name)):
        raise InputError(f"The name {name!r} would be taken for a group of runs. Choose one without * or a first KEY=.")
    return name


def check_new_tags(tags: Sequence[str]) -> list[str]:
    """The tags, sorted and without repeats, if each can be chosen with tag=."""
    for tag in tags:
        if _COMMA_BETWEEN_FILTERS.search(check_name(tag, "tag")):
            raise InputError(f"In tag={tag} the comma would end the tag. Choose another.")
    return sorted(set(tags))
