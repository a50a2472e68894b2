"""A population as a table with a row per rule, for CSV and Parquet."""

import csv
import difflib
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from alcs_db.errors import InputError, naming
from alcs_db.formats.disk import parse_json
from alcs_db.formats.json_form import FORMAT, document_header, from_document
from alcs_db.formats.json_policy import without_figures
from alcs_db.formats.row_files import FORMULA_START
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import ESTIMATES, HISTORY, NEW_RULE, POLICY_FIGURES, POLICY_ONLY, STATES
from alcs_db.rules.text import quoted, rule_texts
from alcs_db.rules.text_parsing import parse_condition, parse_effects, parse_mark, parse_perception

logger = logging.getLogger(__name__)

Record = dict[str, Any]

_REQUIRED = ("condition", "actions", "effect")
_OF_POPULATION = ("attributes", "action_count", "learner", "environment", "slip", "theta_r", "theta_exp", "about")
_READ: tuple[str, ...] = (*_REQUIRED, "rule_no", "mark", *NEW_RULE, *STATES, "genotype", *ESTIMATES, *POLICY_ONLY)
_READ += (*_OF_POPULATION, "run", "label")
_DERIVED: tuple[str, ...] = (
    "reliable",
    "specificity",
    "sequence_length",
    "outcomes",
    "action_names",
    "population_id",
    "fitness",
)
_DERIVED += ("phenotype", "action_probabilities", *HISTORY.names)
_SPELLINGS = {"action": "actions", "effects": "effect"}
_WHOLE = {
    "rule_no",
    "attributes",
    "theta_exp",
    "support",
    *(name for name, value in NEW_RULE.items() if type(value) is int),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOTHING = {"", "nan", "na", "n/a", "null", "none", "<na>"}


def to_rows(population: Population) -> Rows:
    """Lossless. What is not about one rule stands in every row, or as JSON in the first row's `about`."""
    table, header, count = population.to_arrow(), document_header(population), len(population)
    columns = {name: table[name] for name in table.column_names}
    columns |= {name: texts for name, texts in rule_texts(population, exact=True).items() if name in columns}
    if population.paired:  # in quotes, or a spreadsheet would take 001101 for a number
        columns["genotype"] = pa.array([f'"{genotype}"' for genotype in population.genotypes()], pa.string())
    if population.is_policy:
        shares = [own and " ".join(map(repr, own)) for own in table["shares"].to_pylist()]
        columns["shares"] = pa.array(shares, pa.string())
    for name in set(STATES) & set(columns):
        alone = population.attributes == 1
        texts = [state and " ".join(quoted(symbol, alone) for symbol in state) for state in table[name].to_pylist()]
        columns[name] = pa.array(texts, pa.string())
    environment, settings = population.environment, population.parameters
    shared: dict[str, Any] = {
        "attributes": population.attributes,
        "action_count": population.action_count,
        "learner": population.learner,
    }
    shared |= {"environment": environment and environment.id, "slip": environment and environment.slip}
    shared |= {name: settings.get(name) for name in ("theta_r", "theta_exp")}
    if not count:  # one row without a rule says the rest
        columns, count = {name: pa.nulls(1, column.type) for name, column in columns.items()}, 1
    columns |= {name: [value] * count for name, value in shared.items() if value is not None}
    about = json.dumps(header)
    # A policy is there to be edited, and any of its rows may be deleted.
    columns["about"] = pa.array([about, *[about if population.is_policy else None] * (count - 1)], pa.string())
    return Rows(pa.table(columns))


def _column_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    return _SPELLINGS.get(name, name)


def _required(present: Container[str], of_policy: bool) -> tuple[str, ...]:
    return ("condition",) if "genotype" in present else ("condition", "actions") if of_policy else _REQUIRED


def _is_policys(record: Record) -> bool:
    """The `rules` view has no learner, and there a policy's rule is known by its usage."""
    return str(record.get("learner")).lower() == POLICY or "usage" in record


def _used_columns(header: Sequence[str]) -> list[str | None]:
    names = [_column_name(text) for text in header]
    for name in set(names) - {*_READ, *_DERIVED}:
        absent = [known for known in _READ if known not in names]
        if close := difflib.get_close_matches(name, absent, n=1, cutoff=0.8):
            raise InputError(f"has the column {name!r}. Did you mean {close[0]}?")
        if name and not re.match(r"unnamed|index$|__index", name):
            logger.warning("The column %r is not part of a rule, and was left out.", name)
    for name in _READ:
        if names.count(name) > 1 or (name in _required(names, "learner" in names) and name not in names):
            raise InputError(f"needs one column named {name}, and has {names.count(name)}.")
    return [name if name in _READ else None for name in names]


def _csv_start(text: str) -> tuple[int, str] | None:
    """The line of the header, below any title, and its separator."""
    for number, line in enumerate(io.StringIO(text[:100_000], newline=None)):
        for separator in ",;\t|":
            names = {_column_name(cell.strip("\"' \n")) for cell in line.split(separator)}
            if "condition" in names and len(names & set(_READ)) > 1:
                return number, separator
    return None


def looks_tabular(text: str) -> bool:
    return _csv_start(text) is not None


def _csv_records(text: str) -> Iterator[tuple[str, Record]]:
    skipped, separator = _csv_start(text) or (0, ",")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = islice(io.StringIO(text, newline=None), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        header = next(reader)
        columns = _used_columns(header)
        for cells in reader:
            place = f"line {skipped + reader.line_num}"
            if not any(cell.strip() for cell in cells) or cells == header:
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{place}: has {len(cells)} cells, but the header has {len(header)}.")
            texts = (cell.strip() for cell in cells)
            unguarded = (text[1:] if text.startswith("'") and FORMULA_START.match(text) else text for text in texts)
            yield place, {name: text for name, text in zip(columns, unguarded, strict=False) if name}
    except csv.Error as error:
        raise InputError(f"line {skipped + reader.line_num}: {error}.") from None


def _number(name: str, value: Any, decimal_comma: bool) -> Any:
    text = str(value).replace(",", ".") if decimal_comma else str(value)
    if name == "enhanceable":
        return _TRUTHS.get(text.lower(), text)
    if name in _WHOLE and re.fullmatch(r"\d{1,3}[.,]\d{3}", text):
        raise InputError(f"{name}: {value!r} is not a plain whole number. Save it without a thousands separator.")
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name}: {str(value)[:40]!r} is not a plain number.") from None


def _state(value: Any, attributes: int | None) -> Any:
    if isinstance(value, str):
        return parse_json(value) if value.startswith('["') else parse_perception(value, attributes)
    return value if isinstance(value, list) else parse_perception(str(value), attributes)


def _rule(record: Record, attributes: int | None, decimal_comma: bool) -> Record:
    rule: Record = {}
    for name, key, parse in (
        ("condition", "condition", parse_condition),
        ("effect", "effects", parse_effects),
        ("mark", "mark", parse_mark),
        *((name, name, _state) for name in STATES),
    ):
        if name in record:
            with naming(name):
                rule[key] = parse(record[name] if name in STATES else str(record[name]), attributes)
    lines = {name: rule[name] for name in ("condition", "mark", *STATES) if name in rule}
    if "effects" in rule:
        lines["effect"] = rule["effects"][0]["symbols"]
    width = attributes or max(len(line) for line in lines.values() if isinstance(line, list))
    for name, line in lines.items():
        if str(record[name]).isdigit() and len(line) < width:
            raise InputError(
                f"{name}: {record[name]} has {len(line)} symbols, not {width}. A spreadsheet or pandas has probably "
                "mangled it by dropping leading zeros. Read that column as text, or export the rules again."
            )
    if "actions" in record:
        actions = re.split(r"[\s,]+", str(record["actions"]).strip("[] ").removesuffix(".0"))
        rule["actions"] = [int(action) if re.fullmatch(r"\d{1,9}", action, re.ASCII) else action for action in actions]
    if "genotype" in record:
        rule["genotype"] = str(record["genotype"]).strip('"')
    if "shares" in record:
        shares = re.split(r",?\s+", str(record["shares"]).strip("[] "))
        rule["shares"] = [_number("shares", share, True) for share in shares]
    figures = POLICY_FIGURES if _is_policys(record) else (*NEW_RULE, *ESTIMATES)
    return rule | {name: _number(name, record[name], decimal_comma) for name in ("rule_no", *figures) if name in record}


def _header(records: Sequence[Record], decimal_comma: bool) -> Record:
    shared = {}
    for name in _OF_POPULATION:
        values = list(dict.fromkeys(str(record[name]) for record in records if name in record))
        if len({value.lower() if name == "learner" else value for value in values}) > 1:
            raise InputError(f"its rows differ in {name}, so they are not one population.")
        if values:
            shared[name] = (
                values[0] if name in ("learner", "environment", "about") else _number(name, values[0], decimal_comma)
            )
    with naming("about"):
        header = parse_json(shared.get("about", "{}"))
        if not isinstance(header, dict) or not all(
            isinstance(header.get(k, {}), dict) for k in ("environment", "parameters")
        ):
            raise InputError("is not as alcs export wrote it.")
    header |= {"format": FORMAT} | {
        name: shared[name] for name in ("attributes", "action_count", "learner") if name in shared
    }
    if "environment" in shared:
        header["environment"] = header.get("environment", {}) | {
            "id": shared["environment"],
            "slip": shared.get("slip", header.get("environment", {}).get("slip", 0)),
        }
    thresholds = {name: shared[name] for name in ("theta_r", "theta_exp") if name in shared}
    return header | {"parameters": header.get("parameters", {}) | thresholds}


def _has_rule(record: Record) -> bool:
    return "about" not in record or not record.keys() <= set(_OF_POPULATION)


def _population(placed: Sequence[tuple[str, Record]]) -> Population:
    records = [record for _, record in placed]
    fractions = [str(record.get(name)) for record in records for name, new in NEW_RULE.items() if type(new) is float]
    decimal_comma = not any("." in text and "," not in text for text in fractions)
    filled = [name for name in (*NEW_RULE, *ESTIMATES) if any(name in record for record in records)]
    header, rules = _header(records, decimal_comma), []
    if any(map(_is_policys, records)):
        header["learner"] = POLICY
    attributes: Any = header["attributes"] if isinstance(header.get("attributes"), int | float) else None
    for place, record in placed if any(map(_has_rule, records)) else ():
        with naming(place):
            rules.append(_rule(record, attributes, decimal_comma))
            if gaps := [name for name in filled if name not in record]:
                raise InputError(f"has no {gaps[0]}, though other rows do. Fill it in, or remove the column.")
    is_policy = header.get("learner") == POLICY
    if not is_policy and all("rule_no" in rule for rule in rules):
        rules.sort(key=lambda rule: rule["rule_no"])
    population = from_document(header | {"rules": rules})
    return without_figures(population) if is_policy and not any("about" in record for record in records) else population


def _populations(placed: Iterator[tuple[str, Mapping[str, Any]]]) -> dict[str, Population]:
    """Rows from the `rules` view may be of several populations."""
    groups = defaultdict(list)
    for place, given in placed:
        record = {name: value for name, value in given.items() if str(value).lower() not in _NOTHING}
        if _has_rule(record) and (
            missing := [name for name in _required(record, _is_policys(record)) if name not in record]
        ):
            raise InputError(f"{place}: has no {missing[0]}.")
        groups[".".join(str(record[name]) for name in ("run", "label") if name in record)].append((place, record))
    return {label: _population(rows) for label, rows in groups.items()} or {"": _population([])}


def from_csv(text: str) -> dict[str, Population]:
    return _populations(_csv_records(text))


def from_table(table: pa.Table) -> dict[str, Population]:
    used = {name: column for name, column in zip(_used_columns(table.column_names), table.columns, strict=True) if name}
    records = (record for batch in pa.table(used).to_batches(8192) for record in batch.to_pylist())
    return _populations((f"row {number}", record) for number, record in enumerate(records, 1))
