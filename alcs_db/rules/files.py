"""Populations from and to files, whatever their form."""

import gzip
import json
import re
from pathlib import Path
from typing import Any

from alcs_db.errors import InputError
from alcs_db.rules.disk import as_text, naming, read_bytes, replacing
from alcs_db.rules.json_form import from_document, to_document
from alcs_db.rules.population import Population

UNLABELLED = ""  # the key of a file's only population


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        keys = [key for key, _ in pairs]
        raise InputError(f"the key {max(keys, key=keys.count)!r} stands twice in one object.")
    return found


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_unique_keys)
    except ValueError as error:
        raise InputError(f"is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError("is nested too deeply to be a population.") from None


def read_populations(path: str | Path) -> dict[str, Population]:
    """The populations in a file, by where they lay in it."""
    with naming(path):
        content = read_bytes(Path(path))
        return {UNLABELLED: from_document(parse_json(as_text(content)))}


def _json_text(population: Population) -> str:
    """A rule to a line, so that the file can be read, searched and compared."""
    document = to_document(population)
    rules = ",\n".join(f"  {json.dumps(rule, ensure_ascii=False)}" for rule in document.pop("rules"))
    header = "".join(
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)},\n" for key, value in document.items()
    )
    return f'{{\n{header} "rules": [\n{rules}\n ]\n}}\n'


def write_population(population: Population, path: str | Path) -> None:
    """Write the form that the name ends in: .json or .json.gz."""
    path = Path(path)
    form = re.search(r"\.(json|json\.gz)$", path.name.lower())
    if form is None:
        raise InputError(f"Cannot tell what to write from the name {path.name}. End it in .json or .json.gz.")
    content = _json_text(population).encode()
    with replacing(path) as scratch:
        scratch.write_bytes(gzip.compress(content, mtime=0) if form[1].endswith(".gz") else content)
