"""The process that writes a run. The views gain frozen figures and fitness."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0003"
down_revision = "alcs0002"


def upgrade() -> None:
    op.add_column("run", sa.Column("process", sa.String()))
    op.add_column("run", sa.Column("heard_at", sa.DateTime()))
