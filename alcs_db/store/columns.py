"""The columns of each table, as Arrow schemas. The SQLAlchemy tables and an archive's tables are derived from them.

Most are those of a record's own tables, with a key in front. This module does not import SQLAlchemy, so that commands
can use it and still start quickly.
"""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import pyarrow as pa
from pydantic import NaiveDatetime

from alcs_db.rules.rule_tables import NEW_RULE, SCHEMAS
from alcs_db.store.records import RUN_TABLES, VERDICTS, Run

JSON = pa.json_()
RUN_ID = pa.field("run_id", pa.int32(), nullable=False)
POPULATION_ID = pa.field("population_id", pa.int32(), nullable=False)

# The table that holds each part of a Population, and each part of a RunRecord.
TABLE_OF_POPULATION_PART = {"rules": "rule", "conditions": "condition", "effects": "effect", "marks": "mark"}
TABLE_OF_RUN_PART = {"metrics": "metric", "transitions": "transition", "ancestors": "ancestor"}

# The table `rule` has these besides a rule's own columns. They spare a query the visit to the rule's parts.
DERIVED = pa.schema(
    {
        "condition_symbols": pa.int16(),
        "condition_text": pa.string(),
        "effect_text": pa.string(),
        "mark_text": pa.string(),
    }
)

_POPULATION = pa.schema(
    {
        "run_id": pa.int32(),
        "parts_id": pa.int32(),  # the population whose conditions, effects and marks it uses
        "source_id": pa.int32(),  # the population that a compaction was made from
        "label": pa.string(),
        "content_hash": pa.string(),
        "learner": pa.string(),
        "method": pa.string(),  # of a compaction
        "parameters": JSON,
        "settings": JSON,  # of a compaction
        "checkpoint": JSON,
        "attributes": pa.int32(),
        "rules": pa.int32(),
        "theta_r": pa.float64(),
        "theta_exp": pa.int64(),
        "trial": pa.int64(),
        "time": pa.int64(),
        "created_at": pa.timestamp("us"),
        "action_count": pa.int32(),
    }
)

_ARROW_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    NaiveDatetime: pa.timestamp("us"),
}


def _arrow_type(annotation: Any) -> pa.DataType:
    """The type of the column for a field of `Run`. A dictionary or a nested record is stored as JSON."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):  # the only unions are of the form `X | None`
        return _arrow_type(arguments[0])
    if origin is Literal:
        return pa.string()
    if origin is list:
        return pa.list_(_arrow_type(arguments[0]))
    return _ARROW_TYPES.get(annotation, JSON)


RUN_FIELDS = pa.schema(
    pa.field(name, _arrow_type(field.annotation), nullable=NoneType in get_args(field.annotation))
    for name, field in Run.model_fields.items()
)


def _table(key: pa.Field, *schemas: pa.Schema, required: Collection[str]) -> pa.Schema:
    """The key and then the columns of the schemas. Only the `required` ones refuse null."""
    return pa.schema([key, *(field.with_nullable(field.name not in required) for part in schemas for field in part)])


_SYMBOL_OF_RULE = ("rule_no", "attribute", "symbol")

COLUMNS: dict[str, pa.Schema] = {
    "run": pa.schema([RUN_ID, *RUN_FIELDS, pa.field("heard_at", pa.timestamp("us"))]),
    "population": _table(
        POPULATION_ID,
        _POPULATION,
        required=(
            *("run_id", "parts_id", "label", "content_hash", "parameters", "attributes", "rules"),
            *("theta_r", "theta_exp", "created_at"),
        ),
    ),
    "rule": _table(
        POPULATION_ID,
        SCHEMAS["rules"],
        DERIVED,
        required=("rule_no", "actions", "outcome_counts", *NEW_RULE, "condition_symbols", "condition_text"),
    ),
    "condition": _table(POPULATION_ID, SCHEMAS["conditions"], required=_SYMBOL_OF_RULE),
    "effect": _table(POPULATION_ID, SCHEMAS["effects"], required=(*_SYMBOL_OF_RULE, "outcome")),
    "mark": _table(POPULATION_ID, SCHEMAS["marks"], required=_SYMBOL_OF_RULE),
    "verdict": _table(POPULATION_ID, VERDICTS, required=("rule_no", "kept", "reason")),
    "metric": _table(RUN_ID, RUN_TABLES["metrics"], required=("name", "value")),
    "transition": _table(
        RUN_ID, RUN_TABLES["transitions"], required=("perception", "action", "next_perception", "count")
    ),
    "ancestor": _table(RUN_ID, RUN_TABLES["ancestors"], required=("rule_id", "condition")),
}


def lacks_required_values(rows: pa.Table, table: str) -> bool:
    """Whether the rows have a null where this table of the store refuses one."""
    required = {field.name for field in COLUMNS[table] if not field.nullable}
    return any(rows[name].null_count for name in required.intersection(rows.column_names))


def with_key(rows: pa.Table, key: str, value: int) -> pa.Table:
    """The rows with a last column that says which run or population they belong to."""
    return rows.append_column(key, pa.repeat(pa.scalar(value, pa.int32()), rows.num_rows))
