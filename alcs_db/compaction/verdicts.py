"""From what a method gives to the verdicts that are stored."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.errors import InputError, abridged
from alcs_db.rows import Rows
from alcs_db.rules.limits import check_text
from alcs_db.store.integrity import verdicts_problem
from alcs_db.store.records import CHANGEABLE_FIGURES, VERDICTS

_IN_A_TUPLE = ("rule_no", "reason", "subsumer")


def _table(result: Any) -> pa.Table:
    """What a method gave, as a table: from rows, a data frame, a dictionary of reasons, or tuples."""
    if isinstance(result, Rows):
        return result.arrow
    if hasattr(result, "__arrow_c_stream__"):
        return pa.table(result)
    rows = list(result.items() if isinstance(result, Mapping) else result if isinstance(result, Iterable) else [result])
    for row in rows:
        if not (isinstance(row, Mapping) or (isinstance(row, tuple | list) and len(row) in (2, 3))):
            raise InputError(f"it should give (rule_no, reason) for each rule to remove, not {repr(row)[:60]}.")
    named = [row if isinstance(row, Mapping) else dict(zip(_IN_A_TUPLE, row, strict=False)) for row in rows]
    return Rows.of(named, () if named else _IN_A_TUPLE).arrow


def _typed(table: pa.Table) -> pa.Table:
    """The table with the columns and types of VERDICTS."""
    table = table.rename_columns([name.lower() for name in table.column_names])
    columns = {}
    for name, kind in zip(VERDICTS.names, VERDICTS.types, strict=True):
        if name in ("rule_no", "reason") and name not in table.column_names:
            raise InputError(f"it must give rule_no and reason, but gives {abridged(table.column_names)}.")
        try:
            columns[name] = table[name].cast(kind) if name in table.column_names else pa.nulls(len(table), kind)
        except (pa.ArrowException, KeyError):
            raise InputError(f"its {name} cannot be read as one column of {kind}.") from None
    return pa.table(columns)


def _one_for_each_rule(verdicts: pa.Table) -> pa.Table:
    """One verdict for each rule. A join can give several, and then the first reason and its oldest subsumer stand."""
    verdicts = verdicts.sort_by([(name, "ascending") for name in (*_IN_A_TUPLE, *CHANGEABLE_FIGURES)])
    numbers, kept = verdicts["rule_no"].to_numpy(), verdicts["kept"].to_numpy()
    is_repeat = np.diff(numbers, prepend=np.nan) == 0
    if len(contradicted := numbers[is_repeat & (kept != np.roll(kept, 1))]):
        raise InputError(f"it both keeps and removes rule {contradicted[0]}.")
    return verdicts.filter(~is_repeat)


def verdicts_of(result: Any, rule_numbers: NDArray[Any]) -> pa.Table:
    """The checked VERDICTS for what a method gave.

    A rule that is named with a reason is removed, unless its `kept` is true. Only a kept rule can take new rewards.
    """
    try:
        table = _typed(_table(result))
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"what it gives is no table of rule_no and reason: {error}.") from None
    table = table.filter(pc.or_(table["reason"].is_valid(), pc.invert(table["kept"].fill_null(True))))
    kept = table["kept"].fill_null(False)
    columns = {name: table[name] for name in VERDICTS.names} | {"kept": kept}
    columns |= {name: pc.if_else(kept, table[name], None) for name in CHANGEABLE_FIGURES}
    verdicts = _one_for_each_rule(pa.table(columns, VERDICTS)).combine_chunks()
    if len(strays := np.setdiff1d(verdicts["rule_no"].drop_null().to_numpy(), rule_numbers)):
        raise InputError(f"it names rule {strays[0]}, which the population does not have.")
    if problem := verdicts_problem(verdicts, rule_numbers):
        raise InputError(f"{problem}.")
    for reason in verdicts["reason"].unique().to_pylist():
        check_text(reason, "reason")
    return verdicts
