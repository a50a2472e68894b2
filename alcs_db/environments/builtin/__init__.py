"""The environments that ship with alcs-db, and mazes from files."""
