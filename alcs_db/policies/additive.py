"""Action values that are a sum over attributes, for a record too thin to hold each perception's own.

A table of counts knows nothing of a perception that it has not met. A sum does, and so it can find a rule such as
"restart whichever computer is down". Values need not add up, of course, so only play can say whether it is any good.
"""

from typing import Any

import numpy as np
from scipy import sparse

from alcs_db.inference.record import Floats
from alcs_db.policies.model import LearnedModel

_MOST_FEATURES = 600
_SHRINKAGE = 5.0  # in steps
_FORESIGHT = 0.9  # The highest discount. A further horizon adds more noise than a thin record can average out.


def additive_advantages(model: LearnedModel) -> Floats | None:
    """[perception, choice]: what each choice adds to the value of the recorded behaviour; None if no sum can help.

    That value is fitted by least-squares temporal differences (Bradtke and Barto, 1996). What each choice's steps
    then leave unexplained is fitted by ridge regression.
    """
    symbols = [np.unique(column, return_inverse=True)[1] for column in zip(*model.perceptions, strict=True)]
    varying = [column for column in symbols if column.any()]
    size, rows = sum(int(column.max()) + 1 for column in varying), model.outcomes.only(model.outcomes.count >= 1)
    if len(varying) < 2 or size > _MOST_FEATURES:
        return None
    ending = sparse.csr_array((1, size))  # The last row stands for what follows the end of a trial.
    showing = [sparse.csr_array((np.ones(len(column)), (np.arange(len(column)), column))) for column in varying]
    features = sparse.vstack([sparse.hstack(showing), ending], format="csr")
    at, choices = np.divmod(rows.pair, model.shape[1])
    here = features[at]
    change = here - min(model.gamma, _FORESIGHT) * features[rows.following]

    def fitted(inputs: sparse.csr_array, targets: Floats, counts: Floats) -> Floats:
        weighted: Any = here.T * counts
        equations = (weighted @ inputs).toarray() + _SHRINKAGE * np.eye(size)
        return np.asarray(np.linalg.solve(equations, weighted @ targets))

    surprises = rows.reward - change @ fitted(change, rows.reward, rows.count)
    weights = [fitted(here, surprises, rows.count * (choices == choice)) for choice in range(model.shape[1])]
    return np.asarray(features[:-1] @ np.column_stack(weights))
