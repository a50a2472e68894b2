"""Random draws from splitmix64, whose whole state is one number that a checkpoint can hold."""

import numpy as np

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import Memory

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform(m: Memory) -> float:
    """From 0 up to, but not including, 1."""
    m.state.random += GOLDEN
    return float(np.int64(scramble(m.state.random) >> np.uint64(11))) * 2.0**-53


@inlined
def below(m: Memory, limit: int) -> int:
    return int(uniform(m) * limit)
