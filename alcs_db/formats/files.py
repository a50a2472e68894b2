"""Populations from and to files, whatever their form."""

import gzip
import json
import logging
import re
from collections.abc import Callable
from pathlib import Path

from alcs_db.errors import InputError, naming
from alcs_db.formats import table_form
from alcs_db.formats.disk import as_text, read_bytes
from alcs_db.formats.json_form import to_document
from alcs_db.formats.json_reading import from_json
from alcs_db.formats.outputs import replacing
from alcs_db.formats.parquet import parquet_table
from alcs_db.formats.peers import printouts
from alcs_db.formats.peers.objects import populations_in
from alcs_db.formats.peers.unpickling import plain_data
from alcs_db.formats.row_files import rows_text, write_rows
from alcs_db.rules.limits import MAX_FILE_BYTES
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)

POPULATION_ENDINGS = (".json", ".json.gz", ".csv", ".parquet")

_PARQUET_OVERHEAD = 1.125  # This leaves room for Parquet's own bookkeeping.
_PICKLE_ENDINGS = {".pkl", ".pickle", ".dill", ".p"}


def _parse(
    content: bytes, path: Path, attributes: int | None, notice: Callable[[str], object]
) -> dict[str, Population]:
    endings = {suffix.lower() for suffix in path.suffixes[-2:]}
    if not content.strip():
        raise InputError("is empty.")
    if content.startswith(b"PAR1"):
        return table_form.from_table(parquet_table(content))
    if content.startswith(b"\x80") or path.suffix.lower() in _PICKLE_ENDINGS:
        dumped = plain_data(content)
        return populations_in(dumped[0] if len(dumped) == 1 else dumped, lambda message: notice(f"{path}: {message}"))
    text = as_text(content)
    if ".json" in endings or re.match(r'\s*\{\s*["}]', text):
        return {"": from_json(text)}
    printouts.check_no_xcs_table(text)
    if table_form.looks_tabular(text):
        return table_form.from_csv(text)
    if printouts.looks_printed(text):
        population = printouts.from_printout(text, attributes)
        notice(printouts.LOSSES)
        return {"": population}
    raise InputError(
        "is not a form that alcs-db reads: its JSON, a pickle or printout of pyalcs or the CRACS authors' library, "
        "or a table with the columns condition, actions and effect."
    )


def read_populations(
    path: str | Path, *, attributes: int | None = None, notice: Callable[[str], object] = logger.warning
) -> dict[str, Population]:
    """The populations in a file, by where they lay in it; a lone one is final. No code in the file is run.

    Args:
        path: A file of JSON, CSV, Parquet, a pickle or a printout.
        attributes: How many a printout's rules have, where that is in doubt.
        notice: A function that is told what the form has lost, and of any rules that are skipped.
    """
    with naming(path):
        populations = _parse(read_bytes(Path(path)), Path(path), attributes, notice)
    return populations if len(populations) > 1 else {"final": populations.popitem()[1]}


def _json_text(population: Population) -> str:
    """The JSON form with a rule to a line, so that the file can be read, searched and compared."""
    document = to_document(population)
    rules = ",\n".join(f"  {json.dumps(rule, ensure_ascii=False)}" for rule in document.pop("rules"))
    header = "".join(f' "{key}": {json.dumps(value, ensure_ascii=False)},\n' for key, value in document.items())
    return f'{{\n{header} "rules": [\n{rules}\n ]\n}}\n'


def population_text(population: Population, name: str) -> str:
    """The population as CSV if the `name` ends so, and else as JSON."""
    return rows_text(table_form.to_rows(population), "csv") if name.endswith(".csv") else _json_text(population)


def _check_readable(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} would hold more than the {MAX_FILE_BYTES // 2**20} MiB that can be read back. "
            "`alcs archive` takes any size."
        )


def write_population(population: Population, path: str | Path) -> None:
    """Write a `population` in the form that the `path` ends in: .json, .json.gz, .csv or .parquet."""
    path = Path(path)
    name = path.name.lower()
    if name.endswith(".parquet"):
        rows = table_form.to_rows(population)
        _check_readable(path, int(rows.arrow.nbytes * _PARQUET_OVERHEAD))
        write_rows(rows, path)
    elif name.endswith((".csv", ".json", ".json.gz")):
        _check_readable(path, len(content := population_text(population, name).encode()))
        with replacing(path) as scratch:
            scratch.write_bytes(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
    else:
        raise InputError(
            f"Cannot tell what to write from the name {path.name}. End it in .json, .json.gz, .csv or .parquet."
        )
