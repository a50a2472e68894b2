"""Alembic revisions: the only code that creates or changes the schema."""
