"""`fitness` follows `divide_negative`, and `curves` has more columns. No table changes."""

revision = "alcs0007"
down_revision = "alcs0006"


def upgrade() -> None:
    """The views are made again after every upgrade."""
