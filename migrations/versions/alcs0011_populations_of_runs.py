"""The macro `populations_of_runs` is added, and `rule_shapes` loses its bit columns. No table changes."""

revision = "alcs0011"
down_revision = "alcs0010"


def upgrade() -> None:
    """The views are made again after every upgrade."""
