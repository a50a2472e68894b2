"""The multiplexer: the address bits pick a data bit, and the action must equal it. Its inputs can be real."""

import math
from collections.abc import Sequence
from itertools import product
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.bins import Bins, cut_points, interval_symbols
from alcs_db.environments.dynamics import Quizzed, Tabulated
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.model import MOVE, Model
from alcs_db.environments.quiz import REWARD, Quiz
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec

ADDRESS_BITS = {f"Multiplexer{bits + 2**bits}": bits for bits in range(2, 7)}
REAL_ADDRESS_BITS = {f"RealMultiplexer{bits + 2**bits}": bits for bits in range(1, 4)}
DEFAULT_BINS = 10
_MOST_TABULATED = 11  # inputs. A wider multiplexer has too many states to list, and is played as a quiz.
_BINARY = ["0", "1"]


class _Boolean(Quiz):
    """The multiplexer whose inputs are bits. Its `width` is their number."""

    def __init__(self, address_bits: int) -> None:
        self.address_bits, self.width = address_bits, address_bits + 2**address_bits
        self.alphabets = [_BINARY] * (self.width + 1)

    def inputs(self, seeds: Sequence[int]) -> NDArray[Any]:
        width, byte_count = self.width, math.ceil(self.width / 8)
        drawn = b"".join([Random(seed).getrandbits(width).to_bytes(byte_count) for seed in seeds])
        return np.unpackbits(np.frombuffer(drawn, np.uint8).reshape(-1, byte_count), axis=1)[:, -width:]

    def answers(self, inputs: NDArray[Any]) -> NDArray[np.intp]:
        ones = inputs > 0.5
        address = ones[:, : self.address_bits] @ 2 ** np.arange(self.address_bits)[::-1]
        return np.asarray(ones[np.arange(len(ones)), self.address_bits + address], np.intp)

    def positions(self, inputs: NDArray[Any]) -> NDArray[Any]:
        return inputs

    def model(self) -> Model:
        """Every question as a state of even number. The state after it is the same question, rightly answered."""
        states = list(product((0, 1), repeat=self.width + 1))
        moves = [
            (2 * number, action, 2 * number + (action == answer), 1.0, REWARD * (action == answer), True)
            for number, answer in enumerate(self.answers(np.array(states[::2])).tolist())
            for action in (0, 1)
        ]
        table = np.array(moves, MOVE)
        start = np.tile([2 / len(states), 0], len(states) // 2)
        return Model([tuple(map(str, state)) for state in states], start, table, table["state"] != table["next"])


class _Real(_Boolean):
    """The multiplexer whose inputs lie between 0 and 1, and count as 1 above a half. Rules see their bins."""

    def __init__(self, address_bits: int, cuts: Sequence[Sequence[float]]) -> None:
        super().__init__(address_bits)
        if len(cuts) != self.width:
            raise InputError(f"This multiplexer has {self.width} inputs, but bins were given for {len(cuts)}.")
        self.cuts, self.alphabets = cuts, [*map(interval_symbols, cuts), _BINARY]

    def inputs(self, seeds: Sequence[int]) -> NDArray[Any]:
        return np.array([[generator.random() for _ in range(self.width)] for generator in map(Random, seeds)])

    def positions(self, inputs: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([np.digitize(values, cuts) for values, cuts in zip(inputs.T, self.cuts, strict=True)])

    def read(self, observation: Any) -> Observation:
        """The positions of the symbols of a raw observation, which has the inputs and then 0 or 1."""
        try:
            *inputs, correct = np.asarray(observation, float).tolist()
            if correct not in (0, 1) or np.isnan(inputs).any():
                raise ValueError
            return (*self.positions(np.array([inputs]))[0].tolist(), int(correct))
        except (TypeError, ValueError):
            raise InputError(f"{observation!r} is not {self.width} inputs followed by 0 or 1.") from None


def _environment(spec: EnvironmentSpec, quiz: _Boolean, tabulated: bool = False, **fields: Any) -> Environment:
    return Environment(
        spec=spec,
        alphabets=quiz.alphabets,
        actions=2,
        max_steps=1,
        dynamics=Tabulated(quiz.model()) if tabulated else Quizzed(quiz),
        attribute_names=[
            *(f"address {n}" for n in range(quiz.address_bits)),
            *(f"data {n}" for n in range(2**quiz.address_bits)),
            "correct",
        ],
        action_names=["answer 0", "answer 1"],
        synonyms={"0.0": "0", "1.0": "1"},  # pyalcs shows its bits as floats.
        **fields,
    )


def multiplexer(spec: EnvironmentSpec) -> Environment:
    quiz = _Boolean(ADDRESS_BITS[spec.id])
    return _environment(spec, quiz, tabulated=quiz.width <= _MOST_TABULATED)


def real_cuts(name: str, bins: Bins) -> list[list[float]]:
    """The cut points that `bins` give to each input of the real multiplexer of this name."""
    width = _Boolean(REAL_ADDRESS_BITS[name]).width
    return cut_points(bins, width, lambda: np.array([[0.0, 1.0]] * width))


def real_multiplexer(spec: EnvironmentSpec) -> Environment:
    cuts = spec.bins or real_cuts(spec.id, DEFAULT_BINS)
    quiz = _Real(REAL_ADDRESS_BITS[spec.id], cuts)
    return _environment(spec.model_copy(update={"bins": cuts}), quiz, reader=quiz.read)
