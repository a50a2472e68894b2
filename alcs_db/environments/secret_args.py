"""What this process knows of the arguments that records withhold, and of the code that arguments name."""

import logging
from collections.abc import Collection
from functools import cache
from typing import Any

from alcs_db.errors import InputError
from alcs_db.plugins import trust
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.secrets import MARK, has_free_text

logger = logging.getLogger(__name__)

# The arguments with their secrets, for as long as the process lasts. The key is the id with all the stored arguments,
# so that a record which differs in any of those cannot borrow the secrets.
_whole_args: dict[str, list[dict[str, Any]]] = {}


def _versions_of(spec: EnvironmentSpec) -> list[dict[str, Any]]:
    """Each set of full arguments that this process was given, and that is stored as this record's are."""
    return _whole_args.setdefault(spec.model_dump_json(include={"id", "args"}), [])


def remember_secrets(spec: EnvironmentSpec) -> None:
    """Keep the arguments of an environment that was given in full, so that its record can make it again."""
    versions = _versions_of(spec)
    if not spec.withheld and spec.args not in versions:
        versions.append(spec.args)


def with_secrets(spec: EnvironmentSpec) -> EnvironmentSpec:
    """The record with what it withholds filled in, if this process was given exactly one value for that."""
    remember_secrets(spec)
    if not spec.withheld:
        return spec
    versions = _versions_of(spec)
    if len(versions) != 1:
        name = spec.withheld[0]
        raise InputError(
            f"{spec.id} needs {name}, a secret that is not stored. train and evaluate take it as --env-arg {name}=..."
        )
    return spec.model_copy(update={"args": versions[0]})


@cache
def _say_once(message: str) -> None:
    logger.warning("%s", message)


def point_out_free_text(spec: EnvironmentSpec, given: Collection[str]) -> None:
    """No list of patterns knows every secret, so the user is told which of the `given` arguments are kept as text."""
    if names := [name for name, value in spec.as_stored().args.items() if name in given and has_free_text(value)]:
        _say_once(
            f"Stores and exports of {spec.id} keep the text of {', '.join(names)}. "
            f"To withhold an argument, give it as {MARK}{names[0]}=..."
        )


def trust_args(spec: EnvironmentSpec, given: Collection[str]) -> None:
    """Trust any code that the `given` arguments name, since the user has just named it.

    The list of trusted code is kept on disk, so code that a secret names is trusted only while this process lasts.
    """
    trust.trust_for_now(trust.code_in_args(spec.id, {name: spec.args[name] for name in given}))
    stored_args = spec.as_stored().args
    trust.remember(trust.code_in_args(spec.id, {name: stored_args[name] for name in given}))
