"""The Boolean multiplexer: the address bits pick a data bit, and the action must equal it.

An ALCS learns from changes, so a last attribute turns from 0 to 1 when the answer is right.
"""

import random
from itertools import product

import numpy as np

from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.model import MOVE, Model
from alcs_db.rules.environment_spec import EnvironmentSpec

ADDRESS_BITS = {"Multiplexer6": 2, "Multiplexer11": 3, "Multiplexer20": 4, "Multiplexer37": 5}
REWARD = 1000.0
_MOST_TABULATED = 11


def _answer(bits: Observation, address_bits: int) -> int:
    address = sum(bit << place for place, bit in enumerate(reversed(bits[:address_bits])))
    return bits[address_bits + address]


class _Simulator:
    def __init__(self, address_bits: int) -> None:
        self.address_bits = address_bits
        self.bits: Observation = ()

    def reset(self, seed: int) -> Observation:
        width = self.address_bits + 2**self.address_bits
        self.bits = tuple(map(int, f"{random.Random(seed).getrandbits(width):0{width}b}"))
        return (*self.bits, 0)

    def step(self, action: int) -> tuple[Observation, float, bool]:
        right = action == _answer(self.bits, self.address_bits)
        return (*self.bits, int(right)), REWARD * right, True


def _model(address_bits: int, width: int) -> Model:
    """Even states are questions, and each is followed by its state once rightly answered."""
    states = list(product((0, 1), repeat=width + 1))
    moves = [
        (state, action, state + right, 1.0, REWARD * right, True)
        for state in range(0, len(states), 2)
        for action in (0, 1)
        for right in [action == _answer(states[state], address_bits)]
    ]
    table = np.array(moves, MOVE)
    start = np.tile([2 / len(states), 0], len(states) // 2)
    return Model([tuple(map(str, state)) for state in states], start, table, table["state"] != table["next"])


def multiplexer(spec: EnvironmentSpec) -> Environment:
    address_bits = ADDRESS_BITS[spec.id]
    width = address_bits + 2**address_bits
    tabulated = width <= _MOST_TABULATED
    return Environment(
        spec=spec,
        alphabets=[["0", "1"]] * (width + 1),
        actions=2,
        max_steps=1,
        model=_model(address_bits, width) if tabulated else None,
        simulator=None if tabulated else _Simulator(address_bits),
        attribute_names=[
            *(f"address {n}" for n in range(address_bits)),
            *(f"data {n}" for n in range(2**address_bits)),
            "correct",
        ],
        action_names=["answer 0", "answer 1"],
    )
