"""The order of a log's steps. The views gain the trials and standard errors of play."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0009"
down_revision = "alcs0008"


def upgrade() -> None:
    op.add_column("transition", sa.Column("positions", sa.ARRAY(sa.BigInteger())))
