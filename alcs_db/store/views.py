"""The views of `sql/views.sql`, as SQLAlchemy objects to query. Their keys are declared so that joins need no ON."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, DateTime, Double, Integer, SmallInteger, String
from sqlalchemy.dialects.postgresql import ARRAY  # the one with `contains` and `overlap`

metadata = sa.MetaData()  # apart from the tables, since no migration makes them

_TEXTS = ARRAY(String)
_MEASURED = "knowledge specificity ep_error steps reward frozen_steps frozen_reward random_steps random_reward"
_OF_RULE = {"run label": String, "rule_no": Integer}
_HISTORY = {"rule_id born_trial born_step": BigInteger, "operator": String, "parent_id second_parent_id": BigInteger}
_AT_ATTRIBUTE = {"attribute": SmallInteger, "attribute_name symbol": String}


def _view(name: str, columns: dict[str, Any], key: str = "", belongs_to: tuple[sa.Table, ...] = ()) -> sa.Table:
    """Names that follow each other with one type share an entry of `columns`."""
    parts: list[Any] = [sa.Column(column, kind) for names, kind in columns.items() for column in names.split()]
    parts += [sa.PrimaryKeyConstraint(*key.split())] * bool(key)
    parts += [
        sa.ForeignKeyConstraint(list(one.primary_key.columns.keys()), list(one.primary_key)) for one in belongs_to
    ]
    return sa.Table(name, metadata, *parts)


runs = _view(
    "runs",
    {
        "run learner environment": String,
        "slip": Double,
        "seed trials": BigInteger,
        "status experiment": String,
        "tags": _TEXTS,
        "note origin": String,
        "parameters environment_spec": JSON,
        "attribute_names action_names": _TEXTS,
        "versions": JSON,
        "started_at finished_at": DateTime,
        "seconds": Double,
        "error": String,
        "run_id": Integer,
        "planned_trials": BigInteger,
        "code": String,
        "schedule": JSON,
        "stopped_by": String,
        "unrecorded_steps": BigInteger,
    },
    key="run",
)

populations = _view(
    "populations",
    {
        "run label learner environment experiment": String,
        "rules": Integer,
        "reliable": BigInteger,
        _MEASURED: Double,
        "source method": String,
        "settings": JSON,
        "trial time": BigInteger,
        "attributes action_count": Integer,
        "theta_r": Double,
        "theta_exp": BigInteger,
        "content_hash": String,
        "created_at": DateTime,
        "population_id parts_id": Integer,
        "accuracy unmet": Double,
        "exploit_trials frozen_trials random_trials": BigInteger,
        "steps_error reward_error frozen_steps_error frozen_reward_error": Double,
        "random_steps_error random_reward_error": Double,
        "measured_in lacks": String,
        "estimated_reward estimated_low estimated_high logged_reward departures": Double,
        "no_estimate": String,
    },
    key="population_id",
    belongs_to=(runs,),
)

rules = _view(
    "rules",
    {
        **_OF_RULE,
        "condition actions effect mark": String,
        "quality reward immediate_reward": Double,
        "numerosity experience": BigInteger,
        "reliable": Boolean,
        "specificity": Double,
        "sequence_length outcomes": BigInteger,
        "action_names": String,
        "t_alp t_ga": BigInteger,
        "t_av": Double,
        "enhanceable": Boolean,
        "reward_b": Double,
        "t_bseq": BigInteger,
        "aliased_state pai_state": _TEXTS,
        "genotype": String,
        "advantage": Double,
        "phenotype action_probabilities": ARRAY(Double),
        "population_id": Integer,
        "fitness": Double,
        "shares": ARRAY(Double),
        "usage loss": Double,
        **_HISTORY,
        "support": BigInteger,
    },
    key="population_id rule_no",
    belongs_to=(populations, runs),
)

conditions = _view(
    "conditions", {**_OF_RULE, **_AT_ATTRIBUTE, "population_id": Integer, "up_to": String}, belongs_to=(rules,)
)

effects = _view(
    "effects",
    {**_OF_RULE, "outcome": SmallInteger, **_AT_ATTRIBUTE, "probability": Double, "population_id": Integer},
    belongs_to=(rules,),
)

marks = _view("marks", {**_OF_RULE, **_AT_ATTRIBUTE, "population_id": Integer}, belongs_to=(rules,))

removals = _view(
    "removals",
    {
        **_OF_RULE,
        "reason": String,
        "subsumer": Integer,
        "condition actions effect": String,
        "quality": Double,
        "experience": BigInteger,
        "population_id": Integer,
        **_HISTORY,
    },
    belongs_to=(populations, runs),
)

ancestors = _view(
    "ancestors", {"run": String, **_HISTORY, "condition actions effect genotype": String}, belongs_to=(runs,)
)

retentions = _view("retentions", {**_OF_RULE, "reason": String, "population_id": Integer}, belongs_to=(rules,))

metrics = _view(
    "metrics", {"run label": String, "trial": BigInteger, "name": String, "value": Double}, belongs_to=(runs,)
)

curves = _view(
    "curves",
    {"run": String, "trial": BigInteger, "steps reward rules reliable knowledge specificity": Double}
    | {"exploit_steps exploit_reward rho total_steps updates": Double},
    belongs_to=(runs,),
)

_STEPS = {"run": String, "perception": _TEXTS, "action": Integer, "next_perception": _TEXTS, "count": BigInteger}
_STEPS |= {"reward": Double, "terminated starts": BigInteger, "reward_variance": Double}

transitions = _view("transitions", _STEPS, belongs_to=(runs,))

held_out = _view("held_out", _STEPS, belongs_to=(runs,))
