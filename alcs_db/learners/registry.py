"""From what a user calls a learner to its class."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from alcs_db.errors import InputError
from alcs_db.learners.learner import Learner
from alcs_db.plugins import loading, trust
from alcs_db.plugins.digests import digest_of
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.parameters import LEARNERS, recorded_learner

ENTRY_POINTS = "alcs_db.learners"
DIGEST = "learner"  # its key among a run's versions

_SHIPPED = "alcs_db.learners.shipped"  # imported when asked for, as a user's module is


@dataclass(frozen=True)
class Recipe:
    """A learner's class under the name that its runs have. A user's own also says where it is, as `loading.Code`
    does.
    """

    name: str
    kind: type[Learner]
    code: str | None = None
    location: str | None = None
    digest: str | None = None

    @property
    def versions(self) -> Mapping[str, str]:
        return {DIGEST: self.digest} if self.digest else {}

    def make(self, environment: Any, **options: Any) -> Learner:
        learner = self.kind(environment, **options)
        if not hasattr(learner, "parameters"):
            raise InputError(f"{self.name}'s __init__ must call super().__init__(environment, **options).")
        learner.learner = self.name
        return learner

    def remember(self) -> None:
        """Note where the class is, so that a later command can resume its runs without being told."""
        trust.remember([self.location] if self.location else [])


def _shipped() -> dict[str, type[Learner]]:
    kinds = (kind for kind in vars(import_module(_SHIPPED)).values() if getattr(kind, "__module__", "") == _SHIPPED)
    return {kind.name: kind for kind in kinds}


def _recipe(code: loading.Code, name: str | None = None) -> Recipe:
    kind = code.target
    if not (inspect.isclass(kind) and issubclass(kind, Learner)) or kind.__module__.startswith("alcs_db."):
        if kind in _shipped().values():
            return Recipe(kind.name, kind)
        raise InputError(f"{code.reference} is no learner. That is a subclass of alcs.Agent, or of alcs.Learner.")
    if inspect.isabstract(kind):
        raise InputError(f"{code.reference} lacks {' and '.join(sorted(kind.__abstractmethods__))}.")
    name = recorded_learner(name or kind.name)
    if name in LEARNERS or kind_of(name).learner_name:
        raise InputError(f'{code.reference} would pass for the shipped {name}. Give the class a name = "...".')
    return Recipe(name, kind, code.reference, code.location, digest_of(kind))


def learner_named(source: str | type[Learner] | Recipe) -> Recipe:
    """The recipe for a shipped name, file.py:Name, module:Name, the name of an entry point, or a class."""
    if isinstance(source, Recipe):
        return source
    if inspect.isclass(source):
        return _recipe(loading.code_of(source))
    if not isinstance(source, str):
        raise InputError(f"A learner is given by its name or its class, not as a {type(source).__name__} object.")
    if source.lower() in LEARNERS:
        return Recipe(source.lower(), _shipped()[source.lower()])
    if loading.names_code(source):
        return _recipe(loading.load(source))
    return _recipe(loading.load_installed(source, ENTRY_POINTS, "learner", LEARNERS, "FILE.py:CLASS"), source)
