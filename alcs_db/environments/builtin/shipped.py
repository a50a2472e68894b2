"""The environments that run no code but ours: the shipped ones, and users' mazes."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from alcs_db.environments.builtin import chains
from alcs_db.environments.builtin.corridor import short_corridor
from alcs_db.environments.builtin.maze import MAX_STEPS, maze, maze_of, shipped_mazes
from alcs_db.environments.builtin.maze_text import parse_grid, wraps
from alcs_db.environments.builtin.multiplexer import ADDRESS_BITS, REAL_ADDRESS_BITS, multiplexer, real_multiplexer
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, naming
from alcs_db.formats.disk import as_text, read_bytes
from alcs_db.paths import user_path
from alcs_db.plugins.loading import names_code
from alcs_db.rows import Rows
from alcs_db.rules.environment_spec import EnvironmentSpec

logger = logging.getLogger(__name__)

GYMNASIUM_NAMESPACE = "alcs"


class Shipped(NamedTuple):
    """How to make a shipped environment, and the time limit with which Gymnasium registers it."""

    make: Callable[[EnvironmentSpec], Environment]
    limit: int | None = None  # of a trial's steps, unless every trial ends by itself


@cache
def shipped() -> dict[str, Shipped]:
    """Every shipped environment, by name."""
    return {
        **dict.fromkeys(shipped_mazes(), Shipped(maze, MAX_STEPS)),
        **dict.fromkeys(ADDRESS_BITS, Shipped(multiplexer)),
        **dict.fromkeys(REAL_ADDRESS_BITS, Shipped(real_multiplexer)),
        "ShortCorridor": Shipped(short_corridor, MAX_STEPS),
        **{f"Corridor{n}": Shipped(partial(chains.corridor, n), chains.CORRIDOR_LIMIT) for n in (20, 40, 100)},
        **{f"Grid{n}": Shipped(partial(chains.grid, n), chains.GRID_LIMIT) for n in (5, 10, 20, 40, 100)},
        **{f"FiniteStateWorld{n}": Shipped(partial(chains.finite_state_world, n)) for n in (5, 10, 20, 40)},
    }


def pyalcs_counterpart(identifier: str) -> str | None:
    """The shipped environment for an id of pyalcs's, such as fsw-10-v0."""
    name = identifier.lower().removesuffix("-v0").removesuffix("bit").removeprefix("boolean").replace("-", "")
    name = "maze7-pyalcs" if name == "maze7" else name.replace("fsw", "finitestateworld")
    return next((known for known in shipped() if known.lower() == name), None)


_maze_names = cache(shipped_mazes)


def is_builtin(spec: EnvironmentSpec) -> bool:
    """Whether making it runs no code but ours."""
    return not (spec.live or spec.log) and (spec.grid is not None or spec.id in shipped())


def is_maze(spec: EnvironmentSpec) -> bool:
    """Whether the record is that of a maze. This does not make the environment."""
    return is_builtin(spec) and (spec.grid is not None or spec.id in _maze_names())


@lru_cache(maxsize=64)
def _built(spec_json: str) -> Environment:
    """The environment of a record. That is given as JSON, since the cache needs a key that can be hashed."""
    spec = EnvironmentSpec.model_validate_json(spec_json)
    return (maze if spec.grid is not None else shipped()[spec.id].make)(spec)


def check_slip(environment: Environment) -> None:
    """Refuse slip in anything but a maze."""
    if environment.spec.slip and not maze_of(environment):
        raise InputError(f"Only mazes have slip, and {environment.spec.id} is not one.")


def builtin_environment(spec: EnvironmentSpec) -> Environment:
    """The environment of a record for which `is_builtin` holds. It has no state, so all callers share it."""
    built = _built(spec.model_dump_json())
    check_slip(built)
    return built


def identify(name: str, args: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The fields of the record for a shipped name, a maze file or a Gymnasium id. A file's `args` are its legend."""
    bare = name.removeprefix(f"{GYMNASIUM_NAMESPACE}/").removesuffix("-v0") if "/" in name else name
    for known in shipped():
        if known.lower() == bare.lower():
            return {"id": known, "args": args or {}}
    path = user_path(name)
    is_file = os.path.isfile(path)  # noqa: PTH113 - Path.is_file raises an error for a name that is too long.
    if path.suffix.lower() in (".txt", ".csv", ".tsv", ".maze") or (is_file and not names_code(path.name)):
        with naming(path):
            grid = parse_grid(as_text(read_bytes(path)), args or {})
        if wraps(grid):
            logger.warning("%s has an edge without a wall, so the maze wraps round there.", path)
        return {"id": path.stem, "grid": "\n".join(grid)}
    return {"id": name, "args": args or {}}


def shipped_environments() -> Rows:
    """The shipped environments. `aliased` counts the perceptions that several states share."""
    rows = []
    for name in shipped():
        environment, counts = builtin_environment(EnvironmentSpec(id=name)), {}
        if model := environment.model:
            perceptions = [model.seen[state] for state in set(model.moves["state"].tolist())]
            aliased = sum(cells > 1 for cells in Counter(perceptions).values())
            counts = {"states": len(perceptions), "perceptions": len(set(perceptions)), "aliased": aliased}
        rows.append({"name": name, "attributes": len(environment.alphabets), "actions": environment.actions, **counts})
    return Rows.of(rows)
