"""How an environment goes from one step to the next: by a model, a simulator, a quiz or a log.

Every environment has dynamics of exactly one kind. Other code asks them what it needs to know, such as whether trials
can be played, in place of asking which kind they are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from typing import ClassVar, Protocol

import pyarrow as pa

from alcs_db.environments.log import Log
from alcs_db.environments.model import Model
from alcs_db.environments.quiz import Quiz, QuizSimulator
from alcs_db.errors import InputError
from alcs_db.rules.transitions import Transitions

_Positions = tuple[int, ...]  # an observation, as the position of each attribute's symbol in its alphabet
_Reader = Callable[[Sequence[str]], _Positions]


class Ending(IntEnum):
    """Whether a step ended its trial. False and True serve for the first two."""

    NO = 0
    TERMINATED = 1
    TRUNCATED = 2  # by a time limit, with the task still open


class Simulator(Protocol):
    """An environment that is stepped from Python."""

    def reset(self, seed: int) -> _Positions:
        """Start a trial, and give its first observation."""

    def step(self, action: int) -> tuple[_Positions, float, Ending | bool]:
        """The next observation, the reward, and whether the trial is over."""


class ModelSimulator:
    """A model stepped from Python. It takes its chances from `draw`, in the order that compiled play does."""

    def __init__(self, model: Model, positions_of: _Reader, draw: Callable[[], float]) -> None:
        self._model, self._draw, self.state = model, draw, 0
        self._observation = cache(lambda state: positions_of(model.seen[state]))

    def reset(self, seed: int) -> _Positions:
        self.state = self._model.first_state(self._draw())
        return self._observation(self.state)

    def step(self, action: int) -> tuple[_Positions, float, bool]:
        self.state, reward, ends = self._model.move(self.state, action, self._draw())
        return self._observation(self.state), reward, ends


class Dynamics:
    """What all kinds of dynamics offer. By itself, this is an outline, which only the user's own loop can step."""

    playable: ClassVar[bool] = False  # Trials can be played in it.
    is_compiled: ClassVar[bool] = False  # The engine can play whole trials without Python.
    why_unplayable: ClassVar[str] = "is only an outline: step it with begin and observe"

    # Each kind has those of these parts that it needs.
    model: Model | None = None
    quiz: Quiz | None = None
    log: Log | None = None
    held_out: pa.Table | None = None  # the TRANSITIONS of a log on which rules are measured

    def simulator(self, positions_of: _Reader, draw: Callable[[], float]) -> Simulator | None:
        """What Python steps to play a trial, if one can be played. A model takes its chances from `draw`."""
        return None

    @property
    def knowable(self) -> Transitions | None:
        """The transitions on which knowledge is measured, where they are known without any record of steps."""
        return self.model.transitions if self.model else None

    @property
    def default_trials(self) -> int | None:
        """How many trials a run takes unless it is told otherwise. None leaves that to the learner."""
        return None

    def with_passes(self, passes: int) -> "Dynamics":
        """The same log, over which a run makes so many passes."""
        raise InputError("Passes are for a log, and there is at least one.")


@dataclass(frozen=True)
class Tabulated(Dynamics):
    """A model, whose every state and move is listed."""

    playable = True
    is_compiled = True

    model: Model = field()

    def simulator(self, positions_of: _Reader, draw: Callable[[], float]) -> Simulator:
        return ModelSimulator(self.model, positions_of, draw)


@dataclass(frozen=True)
class Quizzed(Dynamics):
    """Trials of one question each, too many to list, which the engine answers in batches."""

    playable = True
    is_compiled = True

    quiz: Quiz = field()

    def simulator(self, positions_of: _Reader, draw: Callable[[], float]) -> Simulator:
        return QuizSimulator(self.quiz)

    @property
    def knowable(self) -> Transitions:
        return self.quiz.sampled_transitions


@dataclass(frozen=True)
class Simulated(Dynamics):
    """Code that Python steps, which may be slow and may fail. If it declares a model, that serves only to measure."""

    playable = True

    code: Simulator
    model: Model | None = None

    def simulator(self, positions_of: _Reader, draw: Callable[[], float]) -> Simulator:
        return self.code


@dataclass(frozen=True, repr=False)
class Logged(Dynamics):
    """Recorded steps. Made from a run's record, it lacks the steps to learn from, and may have those held out."""

    why_unplayable = "is a log, in which no trial can be played"

    log: Log | None = None
    held_out: pa.Table | None = None
    passes: int | None = None  # over the log, in place of a number of trials

    @property
    def default_trials(self) -> int | None:
        return (self.passes or 1) * len(self.log.trials) if self.log else None

    def with_passes(self, passes: int) -> Dynamics:
        return replace(self, passes=passes) if self.log and passes >= 1 else super().with_passes(passes)
