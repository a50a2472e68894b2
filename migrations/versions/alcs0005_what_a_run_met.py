"""Rewards and endings of transitions, a log's held-out steps, and a run's schedule."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0005"
down_revision = "alcs0004"


def upgrade() -> None:
    op.add_column("run", sa.Column("schedule", sa.JSON()))
    op.add_column("run", sa.Column("stopped_by", sa.String()))
    op.add_column("run", sa.Column("unrecorded_steps", sa.BigInteger()))
    op.add_column("transition", sa.Column("reward", sa.Double()))
    op.add_column("transition", sa.Column("terminated", sa.BigInteger()))
    op.add_column("transition", sa.Column("starts", sa.BigInteger()))
    op.add_column("transition", sa.Column("held_out", sa.Boolean()))
