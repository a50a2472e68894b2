"""Paired-effector rules."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0002"
down_revision = "alcs0001"


def upgrade() -> None:
    op.add_column("rule", sa.Column("genotype", sa.String()))
    for name in ("advantage", "baseline", "noise"):
        op.add_column("rule", sa.Column(name, sa.Double()))
    op.add_column("population", sa.Column("action_count", sa.Integer()))
