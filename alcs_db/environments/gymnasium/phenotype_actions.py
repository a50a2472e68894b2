"""A Gymnasium wrapper whose actions are paired-effector phenotypes."""

from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from alcs_db.errors import InputError
from alcs_db.rules.genotypes import MAX_GENES, Resolution, action_probabilities, blend, channels_for, phenotypes
from alcs_db.rules.limits import MAX_ACTIONS


class PhenotypeActions(gymnasium.ActionWrapper[Any, int, Any], gymnasium.utils.RecordConstructorArgs):
    """Action `n` stands for `self.phenotypes[n]`, whose votes are resolved anew at every step.

    `resolution` defaults to random for Discrete actions, and to blend for a Box.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], genes: int = 2, resolution: Resolution | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, genes=genes, resolution=resolution)
        super().__init__(env)
        inner = env.action_space
        self._inner_space = cast(Any, inner)
        continuous = isinstance(inner, spaces.Box) and inner.is_bounded()
        if not (continuous or isinstance(inner, spaces.Discrete)):
            raise InputError(f"Phenotypes stand for Discrete or bounded Box actions, not {inner}.")
        self.resolution = resolution or ("blend" if continuous else "random")
        if continuous != (self.resolution == "blend"):
            raise InputError("Continuous actions are resolved by blend, and discrete ones at random or by majority.")
        channels = self._inner_space.low.size if continuous else channels_for(int(self._inner_space.n))
        if not 1 <= genes <= MAX_GENES or (2 * genes + 1) ** channels > MAX_ACTIONS:
            raise InputError(f"{genes} genes in {channels} channels do not give from 3 to {MAX_ACTIONS:,} phenotypes.")
        self.phenotypes = phenotypes(genes, channels)
        self.action_names = [f"vote {'/'.join(f'{share:.0%}' for share in shares)}" for shares in self.phenotypes]
        self.action_space = spaces.Discrete(len(self.phenotypes))  # type: ignore[assignment]
        if continuous:
            self._blends = [blend(shares, self._inner_space.low, self._inner_space.high) for shares in self.phenotypes]
        else:
            chances = [
                action_probabilities(shares, int(self._inner_space.n), self.resolution) for shares in self.phenotypes
            ]
            self._cumulative_chances = np.cumsum(chances, axis=1)[:, :-1]

    def meanings(self) -> list[Any]:
        """For each phenotype, its continuous action, or the chance of each action that it can give."""
        if self.resolution == "blend":
            return [self.action(number).tolist() for number in range(len(self.phenotypes))]
        chances = np.diff(self._cumulative_chances, prepend=0, append=1).round(12).tolist()
        return [
            {int(self._inner_space.start) + action: chance for action, chance in enumerate(row) if chance}
            for row in chances
        ]

    def action(self, action: int) -> Any:
        """The wrapped environment's action for a phenotype: its blend, or one that is drawn by its chances."""
        if self.resolution == "blend":
            return self._blends[action].astype(self._inner_space.dtype).reshape(self._inner_space.shape)
        return int(
            self._inner_space.start
            + np.searchsorted(self._cumulative_chances[action], self.np_random.random(), "right")
        )
