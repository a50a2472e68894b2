"""What it takes to read the records of earlier releases. No other module of the store knows how they differ.

The tables of an old store are changed once, by the migrations. This module deals with the rest as it is read.
"""

import logging
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from alcs_db.rules.rule_tables import conforming
from alcs_db.store.integrity import hashes_of
from alcs_db.store.records import RunRecord
from alcs_db.store.selectors import FILTER, HIDES_A_GROUP

logger = logging.getLogger(__name__)


def archive_has_table(manifest: Mapping[str, Any], name: str) -> bool:
    """Whether an archive with this manifest must have the table. Those of release 0.1.0 have no ancestors."""
    return name != "ancestors" or bool(manifest.get("history"))


def with_later_columns(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """An archive's table with today's columns. Those that were added after it was written are null."""
    return conforming(table, schema)


def was_stored_unsound(record: RunRecord, recorded_hashes: Mapping[str, str]) -> bool:
    """Whether an archived run that has a fault had it from the start, so that the archive's other runs can be trusted.

    Release 0.1.0 stored rules without checking them. Such a run still has the content hashes that it was written with.
    """
    return hashes_of(record) == recorded_hashes


def warn_if_name_hides_a_group(name: str) -> None:
    """Say how to choose the group that a run's name hides. Release 0.1.0 allowed names such as tag=x."""
    if HIDES_A_GROUP.match(name) and FILTER.match(name):
        logger.warning("%s is the name of a run. For the group, end it with a comma.", name)
