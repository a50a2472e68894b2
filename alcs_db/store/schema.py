"""The tables of `columns.py` with their keys, as SQLAlchemy objects. `docs/schema.md` explains them.

The bulk tables have no keys or indexes, which would make the file many times larger and writes slower.
"""

from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from alcs_db.store.columns import COLUMNS, JSON

metadata = sa.MetaData()

_SQL_TYPES: dict[pa.DataType, type[sa.types.TypeEngine[Any]]] = {
    pa.bool_(): sa.Boolean,
    pa.int16(): sa.SmallInteger,
    pa.int32(): sa.Integer,
    pa.int64(): sa.BigInteger,
    pa.float64(): sa.Double,
    pa.string(): sa.String,
    pa.timestamp("us"): sa.DateTime,
}


def sql_type(arrow_type: pa.DataType, array: type[sa.ARRAY[Any]] = sa.ARRAY) -> sa.types.TypeEngine[Any]:
    """SQLAlchemy's type for an Arrow type. A list becomes an `array`."""
    if pa.types.is_list(arrow_type):
        return array(sql_type(arrow_type.value_type))
    return sa.JSON() if arrow_type == JSON else _SQL_TYPES[arrow_type]()


def _table(name: str, *keys: sa.Constraint) -> sa.Table:
    columns = [
        sa.Column(field.name, sql_type(field.type), nullable=field.nullable, autoincrement=False)
        for field in COLUMNS[name]
    ]
    return sa.Table(name, metadata, *columns, *keys)


run = _table("run", sa.PrimaryKeyConstraint("run_id"), sa.UniqueConstraint("uuid"), sa.UniqueConstraint("name"))
population = _table("population", sa.PrimaryKeyConstraint("population_id"), sa.UniqueConstraint("run_id", "label"))
rule = _table("rule")
condition = _table("condition")
effect = _table("effect")
mark = _table("mark")
verdict = _table("verdict")
metric = _table("metric")
transition = _table("transition")
ancestor = _table("ancestor")
