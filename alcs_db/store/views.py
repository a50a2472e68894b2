"""The views of `sql/views`, as SQLAlchemy objects to query. Their keys are declared so that joins need no ON.

Their columns are read from an empty store in memory. No command imports this module, so none waits for that.
"""

from collections.abc import Sequence

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY  # the one with `contains` and `overlap`

from alcs_db.store.columns import JSON
from alcs_db.store.locking import CONFIG
from alcs_db.store.schema import sql_type
from alcs_db.store.scripts import empty_store_script

metadata = sa.MetaData()  # apart from the tables, since no migration makes the views


def _columns_of_views() -> dict[str, dict[str, pa.DataType]]:
    """The type of each column, by the name of its view and its own."""
    columns: dict[str, dict[str, pa.DataType]] = {}
    with duckdb.connect(config=CONFIG) as connection:
        connection.execute(empty_store_script())
        for (name,) in connection.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall():
            view = connection.view(name)
            # DuckDB hands JSON to Arrow as plain text, so only its own types tell the two apart.
            columns[name] = {
                field.name: JSON if str(duckdb_type) == "JSON" else field.type
                for field, duckdb_type in zip(view.limit(0).to_arrow_table().schema, view.types, strict=True)
            }
    return columns


_COLUMNS = _columns_of_views()


def _view(name: str, key: Sequence[str] = (), belongs_to: Sequence[sa.Table] = ()) -> sa.Table:
    columns = [sa.Column(column, sql_type(arrow_type, ARRAY)) for column, arrow_type in _COLUMNS[name].items()]
    links = [sa.ForeignKeyConstraint(owner.primary_key.columns.keys(), list(owner.primary_key)) for owner in belongs_to]
    return sa.Table(name, metadata, *columns, sa.PrimaryKeyConstraint(*key), *links)


runs = _view("runs", key=["run"])
populations = _view("populations", key=["population_id"], belongs_to=[runs])
rules = _view("rules", key=["population_id", "rule_no"], belongs_to=[populations, runs])
conditions = _view("conditions", belongs_to=[rules])
effects = _view("effects", belongs_to=[rules])
marks = _view("marks", belongs_to=[rules])
removals = _view("removals", belongs_to=[populations, runs])
retentions = _view("retentions", belongs_to=[rules])
ancestors = _view("ancestors", belongs_to=[runs])
metrics = _view("metrics", belongs_to=[runs])
curves = _view("curves", belongs_to=[runs])
transitions = _view("transitions", belongs_to=[runs])
held_out = _view("held_out", belongs_to=[runs])
