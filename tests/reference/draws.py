"""The engine's random numbers and its rounding, which a twin must share to arrive at exactly the same rules."""

from functools import reduce
from operator import add

import numpy as np


def added(numbers):
    """Their sum, taken in order as the engine takes it. From Python 3.12, `sum` corrects its rounding."""
    return reduce(add, numbers, 0)


class SplitMix64:
    """The generator of Steele, Lea and Flood (2014)."""

    def __init__(self, seed):
        self.state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    def uniform(self):
        self.state = word = (self.state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        return ((word ^ word >> 31) >> 11) / 2**53

    def below(self, limit):
        return int(self.uniform() * limit)

    def one_of(self, options):
        return options[self.below(len(options))]

    def take_one(self, options):
        """Remove a random item from a list, and give it."""
        return options.pop(self.below(len(options)))
