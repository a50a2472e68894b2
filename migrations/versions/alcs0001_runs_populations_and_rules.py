"""Runs, populations and rules."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "condition",
        sa.Column("population_id", sa.Integer(), nullable=False),
        sa.Column("rule_no", sa.Integer(), nullable=False),
        sa.Column("attribute", sa.SmallInteger(), nullable=False),
        sa.Column("symbol", sa.String(), nullable=False),
    )
    op.create_table(
        "effect",
        sa.Column("population_id", sa.Integer(), nullable=False),
        sa.Column("rule_no", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.SmallInteger(), nullable=False),
        sa.Column("attribute", sa.SmallInteger(), nullable=False),
        sa.Column("symbol", sa.String(), nullable=False),
        sa.Column("probability", sa.Double(), nullable=True),
    )
    op.create_table(
        "mark",
        sa.Column("population_id", sa.Integer(), nullable=False),
        sa.Column("rule_no", sa.Integer(), nullable=False),
        sa.Column("attribute", sa.SmallInteger(), nullable=False),
        sa.Column("symbol", sa.String(), nullable=False),
    )
    op.create_table(
        "metric",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("label", sa.String(), nullable=True),
        sa.Column("trial", sa.BigInteger(), nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
    )
    op.create_table(
        "population",
        sa.Column("population_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("parts_id", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.Integer(), nullable=True),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("content_hash", sa.String(), nullable=False),
        sa.Column("learner", sa.String(), nullable=True),
        sa.Column("method", sa.String(), nullable=True),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=True),
        sa.Column("checkpoint", sa.JSON(), nullable=True),
        sa.Column("attributes", sa.Integer(), nullable=False),
        sa.Column("rules", sa.Integer(), nullable=False),
        sa.Column("theta_r", sa.Double(), nullable=False),
        sa.Column("theta_exp", sa.BigInteger(), nullable=False),
        sa.Column("trial", sa.BigInteger(), nullable=True),
        sa.Column("time", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("population_id"),
        sa.UniqueConstraint("run_id", "label"),
    )
    op.create_table(
        "rule",
        sa.Column("population_id", sa.Integer(), nullable=False),
        sa.Column("rule_no", sa.Integer(), nullable=False),
        sa.Column("actions", sa.ARRAY(sa.Integer()), nullable=False),
        sa.Column("outcome_counts", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("quality", sa.Double(), nullable=False),
        sa.Column("reward", sa.Double(), nullable=False),
        sa.Column("immediate_reward", sa.Double(), nullable=False),
        sa.Column("reward_b", sa.Double(), nullable=False),
        sa.Column("t_av", sa.Double(), nullable=False),
        sa.Column("numerosity", sa.BigInteger(), nullable=False),
        sa.Column("experience", sa.BigInteger(), nullable=False),
        sa.Column("t_alp", sa.BigInteger(), nullable=False),
        sa.Column("t_ga", sa.BigInteger(), nullable=False),
        sa.Column("t_bseq", sa.BigInteger(), nullable=False),
        sa.Column("enhanceable", sa.Boolean(), nullable=False),
        sa.Column("aliased_state", sa.ARRAY(sa.String()), nullable=True),
        sa.Column("pai_state", sa.ARRAY(sa.String()), nullable=True),
        sa.Column("condition_symbols", sa.SmallInteger(), nullable=False),
        sa.Column("condition_text", sa.String(), nullable=False),
        sa.Column("effect_text", sa.String(), nullable=True),
        sa.Column("mark_text", sa.String(), nullable=True),
    )
    op.create_table(
        "run",
        sa.Column("run_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("uuid", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("learner", sa.String(), nullable=True),
        sa.Column("experiment", sa.String(), nullable=True),
        sa.Column("origin", sa.String(), nullable=True),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("error", sa.String(), nullable=True),
        sa.Column("environment", sa.JSON(), nullable=True),
        sa.Column("parameters", sa.JSON(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=True),
        sa.Column("trials", sa.BigInteger(), nullable=True),
        sa.Column("checkpoint_every", sa.BigInteger(), nullable=True),
        sa.Column("attribute_names", sa.ARRAY(sa.String()), nullable=True),
        sa.Column("action_names", sa.ARRAY(sa.String()), nullable=True),
        sa.Column("tags", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("run_id"),
        sa.UniqueConstraint("name"),
        sa.UniqueConstraint("uuid"),
    )
    op.create_table(
        "transition",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("perception", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("action", sa.Integer(), nullable=False),
        sa.Column("next_perception", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "verdict",
        sa.Column("population_id", sa.Integer(), nullable=False),
        sa.Column("rule_no", sa.Integer(), nullable=False),
        sa.Column("kept", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("subsumer", sa.Integer(), nullable=True),
        sa.Column("reward", sa.Double(), nullable=True),
        sa.Column("immediate_reward", sa.Double(), nullable=True),
        sa.Column("reward_b", sa.Double(), nullable=True),
        sa.Column("numerosity", sa.BigInteger(), nullable=True),
    )
