"""The ranges, shares and figures of a policy's rules, and how much a transition's reward varies."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0006"
down_revision = "alcs0005"


def upgrade() -> None:
    op.add_column("condition", sa.Column("up_to", sa.String()))
    op.add_column("rule", sa.Column("shares", sa.ARRAY(sa.Double())))
    op.add_column("rule", sa.Column("usage", sa.Double()))
    op.add_column("rule", sa.Column("loss", sa.Double()))
    op.add_column("transition", sa.Column("reward_variance", sa.Double()))
