"""How often a policy visits each perception, by whichever of three methods suits the size and shape of the model.

Each method also gives its effort. Effort is counted, in units of about a microsecond, and never timed, so that a search
does the same work on any machine. The numbers in a formula of effort are no settings: they only describe how the time
of that code grows with its input.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from alcs_db.inference.record import Floats

MOST_DENSE = 99  # With more perceptions than this, a dense solver takes threads, which cost more than they save.
_MOST_FACTORISED = 2000  # perceptions
_PRECISION = 1e-11


class Solution(NamedTuple):
    visits: Floats  # discounted, for each perception
    effort: float


# A solver takes a policy's equations, I - gamma P with a row for each perception, and the chances of each start.
Solver = Callable[[Any, Floats], Solution]


def densely(equations: Any, start: Floats) -> Solution:
    visits = np.asarray(np.linalg.solve(equations.T, start), float)
    return Solution(visits, 20 + len(start) ** 2 / 60)


def by_factors(equations: Any, start: Floats) -> Solution:
    """Solve by sparse LU factors. They stay sparse where moves are local, as on a grid, and fill up otherwise."""
    factors = splu(equations.T)
    effort = 100 + equations.nnz / 4 + factors.nnz**2 / len(start) / 4000 + factors.nnz / 30
    return Solution(factors.solve(start), effort)


def by_steps(equations: Any, start: Floats) -> Solution:
    """Follow the chances step by step until they keep their shape and only shrink. The rest is a geometric series."""
    moves = sparse.csr_array(sparse.eye_array(len(start)) - equations.T)
    visits = np.zeros(len(start))
    arriving = start
    steps = 0
    while (total_chance := arriving.sum()) > _PRECISION:
        following = moves @ arriving
        steps += 1
        ratio = following.sum() / total_chance
        if np.abs(following - ratio * arriving).sum() < _PRECISION:
            visits += arriving / (1 - ratio)
            break
        visits += arriving
        arriving = following
    return Solution(visits, 400 + moves.nnz / 50 + steps * (12 + moves.nnz / 800 + len(start) / 200))


def cheapest_solver(equations: Any, start: Floats) -> Solver:
    """The solver that takes least effort for these `equations`, which stand for those of the model's other policies."""
    if len(start) <= MOST_DENSE:
        return densely
    if len(start) > _MOST_FACTORISED:
        return by_steps
    return min((by_factors, by_steps), key=lambda solver: solver(equations, start).effort)
