"""Each rule's identity and birth, and the deleted rules that stored ones descend from."""

import sqlalchemy as sa
from alembic import op

revision = "alcs0008"
down_revision = "alcs0007"

_NUMBERS = ("born_trial", "born_step", "parent_id", "second_parent_id")


def upgrade() -> None:
    for name in ("rule_id", *_NUMBERS):
        op.add_column("rule", sa.Column(name, sa.BigInteger()))
    op.add_column("rule", sa.Column("operator", sa.String()))
    op.create_table(
        "ancestor",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("rule_id", sa.BigInteger(), nullable=False),
        *(sa.Column(name, sa.BigInteger()) for name in _NUMBERS),
        sa.Column("operator", sa.String()),
        sa.Column("condition", sa.String(), nullable=False),
        *(sa.Column(name, sa.String()) for name in ("actions", "effect", "genotype")),
    )
