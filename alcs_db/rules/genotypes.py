"""Booker's paired-effector encoding of actions.

A gene is two effectors that each vote for 0 or 1, written `0`, `1`, or `?` when they are split. A channel is
`n` genes, and its phenotype is the share of votes for 1. With more than two actions there is a channel for
each bit of the action's number, highest first; a continuous action has one for each dimension.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from alcs_db.errors import InputError

GENES = "0?1"  # in order of their votes for 1
MAX_GENES = 32
MAX_CHANNELS = 16
BINARY = "b"  # starts a channel that is a plain binary number, the encoding that Booker's is compared with

Resolution = Literal["random", "majority", "blend"]

_CHANNEL = re.compile(rf"[01?]{{1,{MAX_GENES}}}|{BINARY}[01]{{1,{MAX_GENES}}}")


def channels_for(actions: int) -> int:
    return max(1, (actions - 1).bit_length())


def action_probabilities(shares: Sequence[float], actions: int, resolution: Resolution = "random") -> NDArray[Any]:
    """The chance of each action, given each channel's share of votes for 1.

    Codes of `actions` and above get no probability. If that leaves none, the choice is uniform.
    """
    if len(shares) != channels_for(actions):
        raise InputError(f"{actions} actions need {channels_for(actions)} channels, not {len(shares)}.")
    if resolution not in ("random", "majority"):
        raise InputError(f"Votes for a discrete action are resolved at random or by majority, not by {resolution}.")
    ones = np.asarray(shares, float)
    if resolution == "majority":
        ones = (np.sign(ones - 0.5) + 1) / 2
    bits = (np.arange(actions)[:, None] >> np.arange(len(shares))[::-1]) & 1  # [action, channel], highest bit first
    weights = np.where(bits, ones, 1 - ones).prod(axis=1)
    return np.asarray(weights / weights.sum() if weights.any() else np.full(actions, 1 / actions))


def blend(shares: Sequence[float], low: ArrayLike, high: ArrayLike) -> NDArray[Any]:
    bottom, top = np.asarray(low, float), np.asarray(high, float)
    if max(bottom.size, top.size) not in (1, len(shares)):
        raise InputError(f"A blend needs a channel per dimension, but {len(shares)} were given for {bottom.size}.")
    return np.asarray(bottom.ravel() + np.asarray(shares) * (top - bottom).ravel())


def phenotypes(genes: int, channels: int = 1) -> list[tuple[float, ...]]:
    """All the phenotypes of so many `channels` of `genes`, in rising order. There are `(2 * genes + 1) ** channels`."""
    return list(product([votes / (2 * genes) for votes in range(2 * genes + 1)], repeat=channels))


@dataclass(frozen=True)
class Genotype:
    """The genes of one rule, such as `Genotype("0?")`, or `Genotype("01? 111")` with two channels."""

    text: str

    def __post_init__(self) -> None:
        channels = self.channels
        shapes = {(len(channel), channel.startswith(BINARY)) for channel in channels}
        if len(shapes) != 1 or len(channels) > MAX_CHANNELS or not all(map(_CHANNEL.fullmatch, channels)):
            raise InputError(
                f"{self.text[:60]!r} is not a genotype: channels of equal length, of 0, 1 and ?, with spaces between."
            )

    def __str__(self) -> str:
        return self.text

    @classmethod
    def random(cls, genes: int, random: np.random.Generator, channels: int = 1) -> Self:
        """A genotype of so many `channels` of `genes`. Each effector votes by `random`, so half of the genes are
        split.
        """
        votes = random.integers(2, size=(channels, genes, 2)).sum(axis=2)
        return cls(" ".join("".join(GENES[gene] for gene in channel) for channel in votes))

    @property
    def channels(self) -> list[str]:
        return self.text.split(" ")

    @property
    def binary(self) -> bool:
        return self.text.startswith(BINARY)

    @property
    def shape(self) -> tuple[int, int, bool]:
        """Channels, genes in each, and whether they are binary."""
        return len(self.channels), len(self.channels[0].removeprefix(BINARY)), self.binary

    @property
    def phenotype(self) -> tuple[float, ...]:
        if self.binary:
            return tuple(int(channel[1:], 2) / (2 ** len(channel[1:]) - 1) for channel in self.channels)
        return tuple(sum(map(GENES.index, channel)) / (2 * len(channel)) for channel in self.channels)

    def probabilities(self, actions: int = 2, resolution: Resolution = "random") -> NDArray[Any]:
        """The chance of each of so many `actions`, when the `resolution` of the votes is random or by majority."""
        return action_probabilities(self.phenotype, actions, resolution)

    def choose(self, random: np.random.Generator, actions: int = 2, resolution: Resolution = "random") -> int:
        """An action, drawn with the generator `random`. `actions` and `resolution` are as for `probabilities`."""
        return int(random.choice(actions, p=self.probabilities(actions, resolution)))

    def blend(self, low: ArrayLike, high: ArrayLike) -> NDArray[Any]:
        """A continuous action: in each dimension, the share of the way from `low` to `high`."""
        return blend(self.phenotype, low, high)

    def mutated(self, rate: float, random: np.random.Generator) -> Self:
        """A copy in which, with chance `rate`, drawn with `random`, one effector of each gene has changed its vote."""
        flips = {"0": "1", "1": "0"} if self.binary else {"0": "?", "1": "?", "?": "01"}
        genes = (
            random.choice(list(flips[gene])) if gene in flips and random.random() < rate else gene for gene in self.text
        )
        return type(self)("".join(map(str, genes)))

    def crossed(self, other: "Genotype", random: np.random.Generator) -> tuple[Self, Self]:
        """Two children, by swapping with the `other` the genes between two cut points that `random` draws."""
        if self.shape != other.shape:
            raise InputError(f"Only genotypes of one shape can be crossed, not {self} and {other}.")
        cuts = [position for position, gene in enumerate(self.text) if gene in GENES] + [len(self.text)]
        start, end = sorted(random.choice(cuts, 2, replace=False))
        first, second = self.text, other.text
        return type(self)(first[:start] + second[start:end] + first[end:]), type(self)(
            second[:start] + first[start:end] + second[end:]
        )
