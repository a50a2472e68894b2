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
_SHRINKAGE = 5.0  # Each weight is pulled towards 0 as if by so many steps.
_HIGHEST_GAMMA = 0.9  # A further horizon adds more noise than a thin record can average out.


def _features(model: LearnedModel) -> sparse.csr_array | None:
    """[perception, feature]: a flag for each symbol of each attribute that varies, or None if no sum can help.

    A last row of zeros stands for what follows the end of a trial.
    """
    codes = [np.unique(column, return_inverse=True)[1] for column in zip(*model.perceptions, strict=True)]
    varying = [column for column in codes if column.any()]
    feature_count = sum(int(column.max()) + 1 for column in varying)
    if len(varying) < 2 or feature_count > _MOST_FEATURES:
        return None
    one_hot = [sparse.csr_array((np.ones(len(column)), (np.arange(len(column)), column))) for column in varying]
    return sparse.csr_array(sparse.vstack([sparse.hstack(one_hot), sparse.csr_array((1, feature_count))], format="csr"))


def additive_advantages(model: LearnedModel) -> Floats | None:
    """[perception, choice]: what each choice adds to the value of the recorded behaviour; None if no sum can help.

    That value is fitted by least-squares temporal differences (Bradtke and Barto, 1996). What each choice's steps
    then leave unexplained is fitted by ridge regression.
    """
    features = _features(model)
    if features is None:
        return None
    outcomes = model.outcomes.recorded()
    perceptions, choices = np.divmod(outcomes.pair, len(model.acts))
    here = features[perceptions]
    change = here - min(model.gamma, _HIGHEST_GAMMA) * features[outcomes.following]
    ridge = _SHRINKAGE * np.eye(features.shape[1])

    def fitted(inputs: sparse.csr_array, targets: Floats, counts: Floats) -> Floats:
        weighted: Any = here.T * counts
        return np.asarray(np.linalg.solve((weighted @ inputs).toarray() + ridge, weighted @ targets))

    unexplained = outcomes.reward - change @ fitted(change, outcomes.reward, outcomes.count)
    weights = [fitted(here, unexplained, outcomes.count * (choices == choice)) for choice in range(len(model.acts))]
    return np.asarray(features[:-1] @ np.column_stack(weights))
