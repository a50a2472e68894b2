"""Compiling ahead of any run."""

from collections.abc import Callable, Sequence
from pathlib import Path

from alcs_db.errors import InputError
from alcs_db.learners.agent import Agent
from alcs_db.learners.engine.compiler import code_cache
from alcs_db.learners.registry import learner_named
from alcs_db.rules.parameters import LEARNERS

# The engine is built once for bit vectors of one word, and once for longer ones.
_ONE_OF_EACH_WIDTH = ("Woods100", "Multiplexer37")


def compile_learners(learners: Sequence[str] = (), progress: Callable[[int, int], None] | None = None) -> Path:
    """Compile all that runs can need, as when an image is built, and give the folder that holds it.

    Args:
        learners: As `alcs.train` takes them, each with its default mechanisms. Default: the shipped ones.
        progress: Called with the learners done, and their number.
    """
    recipes = [learner_named(name) for name in learners or LEARNERS]
    if (folder := code_cache.writable_folder()) is None:
        raise InputError(f"{code_cache.folders()[0]} cannot be written. Name another folder in NUMBA_CACHE_DIR.")
    for done, recipe in enumerate(recipes, 1):
        for environment in _ONE_OF_EACH_WIDTH:
            learner = recipe.make(environment)
            if isinstance(learner, Agent):
                learner._driver.load_everything()
        if progress:
            progress(done, len(recipes))
    return folder
