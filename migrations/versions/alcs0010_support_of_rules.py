"""The support of a policy's rules, and a log's single rewards. The views gain the estimate of what a policy earns."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0010"
down_revision = "alcs0009"


def upgrade() -> None:
    op.add_column("rule", sa.Column("support", sa.BigInteger()))
    op.add_column("transition", sa.Column("rewards", sa.ARRAY(sa.Double())))
