"""From an environment's id to the code that makes it: an entry of a registry, or a user's class or function."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import gymnasium

from alcs_db.environments.builtin.shipped import pyalcs_counterpart, shipped
from alcs_db.environments.gymnasium import old_gym
from alcs_db.errors import InputError, NotFoundError, described, unknown
from alcs_db.plugins import loading, trust
from alcs_db.plugins.digests import digest_of
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.shell import quoted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Maker:
    """The code that makes an environment, with what a record needs to find that code again."""

    id: str  # as the record has it, which names a file without its folder
    source: gymnasium.envs.registration.EnvSpec | Callable[..., Any]
    limit: int | None = None  # of a trial's steps, where the source is a class or function
    digest: str | None = None  # of a user's code, to tell whether it has been edited
    location: str | None = None  # from which a later command can load it again

    def make(self, spec: EnvironmentSpec) -> gymnasium.Env[Any, Any]:
        """A new Gymnasium object with the record's arguments and time limit."""
        try:
            if callable(self.source):
                return old_gym.modernised(self.source(**spec.constructor_args), spec.max_steps or self.limit)
            # Gymnasium's checker objects to a reward of several values.
            args = ({"disable_env_checker": True} if spec.reward_weights else {}) | spec.constructor_args
            made = gymnasium.make(self.source, max_episode_steps=spec.max_steps, **args)
            return old_gym.modernised(made)
        except Exception as error:  # an environment's constructor may refuse its arguments in any way
            reason = described(error).split(" was raised from")[0]  # Gymnasium goes on to list all the arguments.
            raise InputError(spec.without_secrets(f"Cannot make {spec.id}: {reason}")) from None


_of_files: dict[tuple[str, str | None], Maker] = {}  # the makers in files that this process was given, by id and digest


def is_in_file(identifier: str) -> bool:
    """Whether an id names code in a file, as FILE.py:NAME does."""
    return loading.names_code(identifier) and loading.split_code(identifier)[0].lower().endswith(".py")


def _registered(identifier: str, name: str) -> Maker | None:
    """The maker, recorded as `identifier`, of the entry that Gymnasium or the old gym has under this `name`.

    In MODULE:NAME, a name without a version means its latest.
    """
    entry = gymnasium.registry.get(name)
    if entry is None and identifier != name:
        versions = [version for version in gymnasium.registry.values() if version.id.rpartition("-v")[0] == name]
        entry = max(versions, key=lambda version: version.version or 0, default=None)
    if entry:
        return Maker(identifier, entry)
    if old_entry := old_gym.registered(name):
        make, limit = old_entry
        return Maker(identifier, make, limit)
    return None


def _from_code(code: loading.Code) -> Maker:
    """The maker for a class or function. If Gymnasium has it registered with one time limit, that limit holds."""
    if not (inspect.isclass(code.target) or inspect.isfunction(code.target)):
        raise InputError(f"{code.reference} is no class or function, so it cannot make an environment.")
    limits = {entry.max_episode_steps for entry in gymnasium.registry.values() if entry.entry_point is code.target}
    return Maker(
        code.reference, code.target, limits.pop() if len(limits) == 1 else None, digest_of(code.target), code.location
    )


def maker_named(text: str) -> Maker:
    """The maker for an id, MODULE:NAME or FILE.py:NAME. NAME is a class, a function or an id that it registers."""
    if not loading.names_code(text):
        if maker := _registered(text, text):
            return maker
        if counterpart := pyalcs_counterpart(text):
            raise NotFoundError(
                f"There is no environment {text!r}. pyalcs's of that name is called {counterpart} here."
            )
        raise unknown("environment", text, [*shipped(), *gymnasium.registry], "`alcs envs` lists ours.")
    holder = loading.load_holder(text)
    name = loading.split_code(text)[1]
    if hasattr(holder.target, name.partition(".")[0]) or not name:
        maker = _from_code(loading.load(text))
    elif registered := _registered(holder.reference, name):
        entry_point = getattr(registered.source, "entry_point", None)
        digest = digest_of(entry_point) if is_in_file(text) and inspect.isclass(entry_point) else None
        maker = replace(registered, digest=digest, location=holder.location)
    else:
        classes = [key for key, value in vars(holder.target).items() if inspect.isclass(value)]
        known = [*classes, *gymnasium.registry, *old_gym.registry()]
        raise unknown(f"environment in {loading.split_code(text)[0]} named", name, known)
    return adopt(maker)


def adopt(maker: Maker) -> Maker:
    """Remember a maker that is in a file, so that records with its id and digest find it in this process."""
    if is_in_file(maker.id):
        _of_files[maker.id, maker.digest] = maker
    return maker


def maker_of(spec: EnvironmentSpec) -> Maker:
    """The maker for a record that has passed `trust.check_named`. A file is only looked for where the user named it."""
    if not is_in_file(spec.id):
        maker = maker_named(spec.id)
    elif (spec.id, spec.digest) in _of_files:
        maker = _of_files[spec.id, spec.digest]
    else:
        trust.check_not_serving(spec.id)
        if len(locations := trust.locations_of(spec.id)) != 1:
            raise InputError(
                f"The environment {spec.id} is in a file, and only you can say where that is. "
                f"In its folder, run: alcs trust {quoted(spec.id)}"
            )
        maker = maker_named(locations[0])
    if spec.digest and maker.digest != spec.digest:
        _say_changed(spec.id, maker.digest)
    return maker


@cache
def _say_changed(identifier: str, digest: str | None) -> None:
    """Warn that a user's code has been edited. The cache lets that be said once for each version."""
    logger.warning("%s has changed since it was recorded, and is used as it is now.", identifier)
