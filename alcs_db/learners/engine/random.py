"""Random draws from splitmix64, whose whole state is one number that a checkpoint can hold."""

import numpy as np

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import WORD_BITS, Memory

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_MANTISSA_BITS = 53
_MANTISSA_STEP = 2.0**-_MANTISSA_BITS  # worked out here, since compiled code would do it in a loop at every draw


@inlined
def scramble(word: np.uint64) -> np.uint64:
    """Mix a word's bits, by splitmix64's own shifts and multipliers."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform(m: Memory) -> float:
    """A random number from 0 up to, but not including, 1."""
    m.state.random += GOLDEN
    return float(np.int64(scramble(m.state.random) >> np.uint64(WORD_BITS - _MANTISSA_BITS))) * _MANTISSA_STEP


@inlined
def below(m: Memory, limit: int) -> int:
    """A random whole number from 0 up to, but not including, `limit`."""
    return int(uniform(m) * limit)
