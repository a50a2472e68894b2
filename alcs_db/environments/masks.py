"""Action masks, which say what an environment allows at each observation.

The latest mask is remembered for each observation, so that a step that is replayed later finds its mask too.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.values import combined_mask
from alcs_db.errors import SimulatorError

_MOST_REMEMBERED = 20_000  # observations. The one that was met longest ago is forgotten first.


class Masks:
    """The latest mask at each observation."""

    def __init__(self, actions: int, part_sizes: Sequence[int] | None = None) -> None:
        """Where actions are combinations of parts with these sizes, a mask has a flag for each value of each part."""
        self._all, self._part_sizes = np.ones(actions, bool), part_sizes
        self._latest = OrderedDict[tuple[int, ...], NDArray[np.bool_]]()

    def note(self, observation: tuple[int, ...], mask: Any) -> None:
        """Remember the `mask` at an observation. One that allows nothing allows all, since the trial must go on."""
        if self._part_sizes:
            try:
                mask = combined_mask(mask, self._part_sizes)
            except ValueError as error:
                raise SimulatorError(str(error)) from None
        if (allowed := np.array(mask, bool)).shape != self._all.shape:
            raise SimulatorError(f"The mask {mask!r} does not have a value for each of the {len(self._all)} actions.")
        self._latest[observation] = allowed if allowed.any() else self._all
        self._latest.move_to_end(observation)
        if len(self._latest) > _MOST_REMEMBERED:
            self._latest.popitem(last=False)

    def at(self, observation: tuple[int, ...]) -> NDArray[np.bool_]:
        """A flag for each action. Where no mask is known, every action is allowed."""
        return self._latest.get(observation, self._all)

    def allowed(self, observation: tuple[int, ...]) -> list[int]:
        """The numbers of the actions that `at` flags."""
        return list(self.at(observation).nonzero()[0].tolist())
