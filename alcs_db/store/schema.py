"""The tables, as SQLAlchemy declares them. `docs/schema.md` explains them.

The bulk tables have no keys or indexes, which would make the file many times larger and writes slower.
"""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import ARRAY, JSON, BigInteger, Boolean, DateTime, Double, Integer, SmallInteger, String

metadata = sa.MetaData()


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _rule_key() -> list[sa.Column[Any]]:
    return _required(Integer, "population_id", "rule_no")


def _birth() -> list[sa.Column[Any]]:
    return [
        *_optional(BigInteger, "born_trial", "born_step", "parent_id", "second_parent_id"),
        *_optional(String, "operator"),
    ]


def _placed_symbol() -> list[sa.Column[Any]]:
    return [*_required(SmallInteger, "attribute"), *_required(String, "symbol")]


run = sa.Table(
    "run",
    metadata,
    sa.Column("run_id", Integer, primary_key=True, autoincrement=False),
    *_required(String, "uuid", "name", "status"),
    *_optional(String, "learner", "experiment", "origin", "note", "error"),
    *_optional(JSON, "environment"),
    *_required(JSON, "parameters", "versions"),
    *_optional(BigInteger, "seed", "trials", "checkpoint_every"),
    *_optional(ARRAY(String), "attribute_names", "action_names"),
    *_required(ARRAY(String), "tags"),
    *_required(DateTime, "started_at"),
    *_optional(DateTime, "finished_at"),
    *_optional(Double, "seconds"),
    *_optional(String, "process"),
    *_optional(DateTime, "heard_at"),
    *_optional(String, "code"),
    *_optional(JSON, "schedule"),
    *_optional(String, "stopped_by"),
    *_optional(BigInteger, "unrecorded_steps"),
    sa.UniqueConstraint("uuid"),
    sa.UniqueConstraint("name"),
)

population = sa.Table(
    "population",
    metadata,
    sa.Column("population_id", Integer, primary_key=True, autoincrement=False),
    *_required(Integer, "run_id", "parts_id"),
    *_optional(Integer, "source_id"),
    *_required(String, "label", "content_hash"),
    *_optional(String, "learner", "method"),
    *_required(JSON, "parameters"),
    *_optional(JSON, "settings", "checkpoint"),
    *_required(Integer, "attributes", "rules"),
    *_required(Double, "theta_r"),
    *_required(BigInteger, "theta_exp"),
    *_optional(BigInteger, "trial", "time"),
    *_required(DateTime, "created_at"),
    *_optional(Integer, "action_count"),
    sa.UniqueConstraint("run_id", "label"),
)

rule = sa.Table(
    "rule",
    metadata,
    *_rule_key(),
    *_required(ARRAY(Integer), "actions"),
    *_required(ARRAY(BigInteger), "outcome_counts"),
    *_required(Double, "quality", "reward", "immediate_reward", "reward_b", "t_av"),
    *_required(BigInteger, "numerosity", "experience", "t_alp", "t_ga", "t_bseq"),
    *_required(Boolean, "enhanceable"),
    *_optional(ARRAY(String), "aliased_state", "pai_state"),
    *_required(SmallInteger, "condition_symbols"),
    *_required(String, "condition_text"),
    *_optional(String, "effect_text", "mark_text", "genotype"),
    *_optional(Double, "advantage", "baseline", "noise"),
    *_optional(ARRAY(Double), "shares"),
    *_optional(Double, "usage", "loss"),
    *_optional(BigInteger, "rule_id"),
    *_birth(),
    *_optional(BigInteger, "support"),
)

condition = sa.Table("condition", metadata, *_rule_key(), *_placed_symbol(), *_optional(String, "up_to"))

effect = sa.Table(
    "effect",
    metadata,
    *_rule_key(),
    *_required(SmallInteger, "outcome"),
    *_placed_symbol(),
    *_optional(Double, "probability"),
)

mark = sa.Table("mark", metadata, *_rule_key(), *_placed_symbol())

verdict = sa.Table(
    "verdict",
    metadata,
    *_rule_key(),
    *_required(Boolean, "kept"),
    *_required(String, "reason"),
    *_optional(Integer, "subsumer"),
    *_optional(Double, "reward", "immediate_reward", "reward_b"),
    *_optional(BigInteger, "numerosity"),
)

metric = sa.Table(
    "metric",
    metadata,
    *_required(Integer, "run_id"),
    *_optional(String, "label"),
    *_optional(BigInteger, "trial"),
    *_required(String, "name"),
    *_required(Double, "value"),
)

transition = sa.Table(
    "transition",
    metadata,
    *_required(Integer, "run_id"),
    *_required(ARRAY(String), "perception"),
    *_required(Integer, "action"),
    *_required(ARRAY(String), "next_perception"),
    *_required(BigInteger, "count"),
    *_optional(Double, "reward"),
    *_optional(BigInteger, "terminated", "starts"),
    *_optional(Boolean, "held_out"),
    *_optional(Double, "reward_variance"),
    *_optional(ARRAY(BigInteger), "positions"),
    *_optional(ARRAY(Double), "rewards"),
)

ancestor = sa.Table(
    "ancestor",
    metadata,
    *_required(Integer, "run_id"),
    *_required(BigInteger, "rule_id"),
    *_birth(),
    *_required(String, "condition"),
    *_optional(String, "actions", "effect", "genotype"),
)
