"""Compiling the engine, or loading it from Numba's cache, and saying which."""

import logging
from typing import Any

from numba.core import event, types

from alcs_db.learners.engine import step as engine
from alcs_db.learners.engine import stepwise
from alcs_db.learners.engine.memory import Memory
from alcs_db.learners.engine.native import INTERPRETED

logger = logging.getLogger(__name__)


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    def __init__(self, what: str) -> None:
        self.what, self.given = what, False

    def on_start(self, _: Any) -> None:
        if not self.given:
            entry: Any = engine.step
            how_often = (
                "happens once"
                if entry.stats.cache_path
                else "happens in every run until NUMBA_CACHE_DIR names a folder that can be written,"
            )
            logger.warning("Compiling %s. This %s and takes up to a minute.", self.what, how_often)
        self.given = True

    def on_end(self, _: Any) -> None:
        """Numba requires the method; there is nothing to say."""


def _compile(what: str, entries: list[tuple[Any, tuple[Any, ...]]]) -> None:
    with event.install_listener("numba:compile", _CompilationNotice(what)):
        for function, signature in () if INTERPRETED else entries:
            function.compile(signature)


def _size(memory: Memory) -> str:
    return "" if len(memory.p0) == 1 else ", for more than 64 symbols"


def compile_engine(memory: Memory, trials: bool) -> None:
    """A learner that is only given steps plays no `trials`."""
    kind = memory._numba_type_
    playing = [(engine.step, (kind, types.float64, types.int64)), (engine.play, (kind,)), (engine.count_known, (kind,))]
    _compile(f"the learners{_size(memory)}", [(engine.admit, (kind, types.int64)), *playing * trials])


def compile_stepwise(memory: Memory, choices: bool) -> None:
    kind = memory._numba_type_
    choosing = [
        *((function, (kind,)) for function in (stepwise.match, stepwise.choose, stepwise.draw, stepwise.in_sequence)),
        *((function, (kind, types.int64)) for function in (stepwise.act, stepwise.fitness_of)),
    ]
    learning = stepwise.learn, (kind, types.int64, types.float64, types.int64, types.boolean)
    _compile(f"learning from single steps{_size(memory)}", [learning, *choosing * choices])


def compile_again(memory: Memory) -> None:
    """After more symbols have turned up, which may have made the vectors wider than a word."""
    in_use: list[Any] = [] if INTERPRETED else [engine.step, stepwise.learn]
    entries = [(one, (memory._numba_type_, *used[1:])) for one in in_use for used in one.signatures[:1]]
    _compile(f"the learners{_size(memory)}", entries)
