"""Run revisions on the connection that alcs_db passes, or on `alembic -x store=FILE`."""

import sqlalchemy as sa
from alembic import context

from alcs_db.store.schema import metadata


def run(connection: sa.Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, transactional_ddl=True)
    with context.begin_transaction():
        context.run_migrations()


if passed_connection := context.config.attributes.get("connection"):
    run(passed_connection)
else:
    path = context.get_x_argument(as_dictionary=True)["store"]
    with sa.create_engine(sa.URL.create("duckdb", database=path)).begin() as opened:
        run(opened)
