"""How often a policy visits each perception, by whichever of three methods suits the size and shape of the model.

Each method says what it cost. Costs are counted, in units of about a microsecond, and never timed, so that a search
does the same work on any machine.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from alcs_db.inference.record import Floats

# A solver takes a policy's equations, I - gamma P with a row for each perception, and the chances of each start.
Solver = Callable[[Any, Floats], tuple[Floats, float]]

MOST_DENSE = 99  # perceptions. With more, a dense solver takes threads, which cost more than they save.
_MOST_FACTORISED = 2000
_PRECISION = 1e-11


def densely(equations: Any, start: Floats) -> tuple[Floats, float]:
    return np.asarray(np.linalg.solve(equations.T, start), float), 20 + len(start) ** 2 / 60


def by_factors(equations: Any, start: Floats) -> tuple[Floats, float]:
    """This is quick where moves are local, as on a grid. Where any perception can follow any, the factors fill up."""
    factors = splu(equations.T)
    return factors.solve(start), 100 + equations.nnz / 4 + factors.nnz**2 / len(start) / 4000 + factors.nnz / 30


def by_steps(equations: Any, start: Floats) -> tuple[Floats, float]:
    """Follow the chances step by step until they keep their shape and only shrink. The rest is a geometric series."""
    back = sparse.csr_array(sparse.eye_array(len(start)) - equations.T)
    visits, arriving, steps = np.zeros(len(start)), start, 0
    while (mass := arriving.sum()) > _PRECISION:
        following, steps = back @ arriving, steps + 1
        shrinking = following.sum() / mass
        if np.abs(following - shrinking * arriving).sum() < _PRECISION:
            visits += arriving / (1 - shrinking)
            break
        visits, arriving = visits + arriving, following
    return visits, 400 + back.nnz / 50 + steps * (12 + back.nnz / 800 + len(start) / 200)


def cheapest_solver(equations: Any, start: Floats) -> Solver:
    """The one that costs least for these `equations`, which stand for those of the model's other policies."""
    if len(start) <= MOST_DENSE:
        return densely
    if len(start) > _MOST_FACTORISED:
        return by_steps
    return min((by_factors, by_steps), key=lambda solver: solver(equations, start)[1])
