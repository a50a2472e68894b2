"""A population as a table with a row per rule, for CSV and Parquet."""

import csv
import difflib
import io
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from alcs_db.errors import InputError, naming
from alcs_db.formats.disk import parse_json
from alcs_db.formats.json_form import FORMAT, document_header, from_document
from alcs_db.formats.row_files import FORMULA_START
from alcs_db.rows import Rows
from alcs_db.rules.kinds.base import RuleKind
from alcs_db.rules.kinds.registry import KINDS, kind_of
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import HISTORY, NEW_RULE, RULES, STATES
from alcs_db.rules.text import quoted, rule_texts
from alcs_db.rules.text_parsing import parse_condition, parse_effects, parse_mark, parse_perception

logger = logging.getLogger(__name__)

Record = dict[str, Any]

_OF_POPULATION = ("attributes", "action_count", "learner", "environment", "slip", "theta_r", "theta_exp", "about")
_DERIVED = (  # The `rules` view and `alcs show` have these, and they follow from the others.
    "reliable",
    "specificity",
    "sequence_length",
    "outcomes",
    "action_names",
    "population_id",
    "fitness",
    "phenotype",
    "action_probabilities",
    *HISTORY.names,
)
_SPELLINGS = {"action": "actions", "effects": "effect"}
_WHOLE_NUMBERS = {"attributes", "theta_exp", *(field.name for field in RULES if pa.types.is_integer(field.type))}
_FRACTIONS = [name for name, value in NEW_RULE.items() if type(value) is float]
_HEADER_WITHIN = 100_000  # characters from the start of a file
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NOTHING = {"", "nan", "na", "n/a", "null", "none", "<na>"}


def _columns_read() -> list[str]:
    """The columns that say something of a rule of some kind, or of its population."""
    of_kinds = (name for kind in KINDS for name in (*kind.text_columns, *kind.number_columns, *kind.exclusive_columns))
    return list(dict.fromkeys([*of_kinds, "rule_no", "mark", *STATES, *_OF_POPULATION, "run", "label"]))


def to_rows(population: Population) -> Rows:
    """The population without loss. What is not about one rule stands in every row, or as JSON in `about`."""
    table, header, count = population.to_arrow(), document_header(population), len(population)
    columns = {name: table[name] for name in table.column_names}
    columns |= {name: texts for name, texts in rule_texts(population, exact=True).items() if name in columns}
    columns |= population.kind.spreadsheet_cells()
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
    # An ordered list is there to be edited, and any of its rows may be deleted. Otherwise the first row is enough.
    in_later_rows = about if population.kind.is_ordered else None
    columns["about"] = pa.array([about] + [in_later_rows] * (count - 1), pa.string())
    return Rows(pa.table(columns))


def _column_name(text: str) -> str:
    name = re.sub(r"[\s-]+", "_", text.strip().lower())
    return _SPELLINGS.get(name, name)


def _kind_of(record: Record) -> type[RuleKind]:
    """The kind of the rule in one row. Rows of the `rules` view have no learner, and are told by their columns."""
    return kind_of(str(record.get("learner")).lower(), record)


def _used_columns(header: Sequence[str]) -> list[str | None]:
    """For each column of a header, the name by which it is read, or None if it is not."""
    names, known = [_column_name(text) for text in header], _columns_read()
    for name in set(names) - {*known, *_DERIVED}:
        absent = [column for column in known if column not in names]
        if close := difflib.get_close_matches(name, absent, n=1, cutoff=0.8):
            raise InputError(f"has the column {name!r}. Did you mean {close[0]}?")
        if name and not re.match(r"unnamed|index$|__index", name):
            logger.warning("The column %r is not part of a rule, and was left out.", name)
    # With a learner's column, only the rows can tell the kind, and each row is then checked for what it needs.
    required = ("condition",) if "learner" in names else kind_of(None, names).text_columns
    for name in known:
        if names.count(name) > 1 or (name in required and name not in names):
            raise InputError(f"needs one column named {name}, and has {names.count(name)}.")
    return [name if name in known else None for name in names]


def _csv_start(text: str) -> tuple[int, str] | None:
    """The line of the header, below any title, and its separator."""
    known = set(_columns_read())
    for number, line in enumerate(io.StringIO(text[:_HEADER_WITHIN], newline=None)):
        for separator in ",;\t|":
            names = {_column_name(cell.strip("\"' \n")) for cell in line.split(separator)}
            if "condition" in names and len(names & known) > 1:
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
            location = f"line {skipped + reader.line_num}"
            if not any(cell.strip() for cell in cells) or cells == header:
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{location}: has {len(cells)} cells, but the header has {len(header)}.")
            texts = (cell.strip() for cell in cells)
            unguarded = (text[1:] if text.startswith("'") and FORMULA_START.match(text) else text for text in texts)
            yield location, {name: text for name, text in zip(columns, unguarded, strict=False) if name}
    except csv.Error as error:
        raise InputError(f"line {skipped + reader.line_num}: {error}.") from None


def _number(name: str, value: Any, decimal_comma: bool) -> Any:
    text = str(value).replace(",", ".") if decimal_comma else str(value)
    if name == "enhanceable":
        return _TRUTHS.get(text.lower(), text)
    if name in _WHOLE_NUMBERS and re.fullmatch(r"\d{1,3}[.,]\d{3}", text):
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
    """One row as a rule in the JSON form."""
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
    kind = _kind_of(record)
    numbers = [name for name in ("rule_no", *kind.number_columns) if name in record]
    return rule | kind.from_spreadsheet(record) | {name: _number(name, record[name], decimal_comma) for name in numbers}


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
            isinstance(header.get(key, {}), dict) for key in ("environment", "parameters")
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
    """The file of an empty population has one row, which says only what the population is."""
    return "about" not in record or not record.keys() <= set(_OF_POPULATION)


def _population(rows: Sequence[tuple[str, Record]]) -> Population:
    """One population from its rows. Each row comes with the text that locates it in the file, such as "line 3"."""
    records = [record for _, record in rows]
    fractions = [str(record.get(name)) for record in records for name in _FRACTIONS]
    decimal_comma = not any("." in text and "," not in text for text in fractions)
    header, filled = _header(records, decimal_comma), {name for record in records for name in record}
    kind = kind_of(str(header.get("learner")).lower(), filled)
    if not kind.is_learned:
        header["learner"] = kind.learner_name
    # A blank among a learner's statistics would silently take a new rule's value.
    statistics = [name for name in kind.number_columns if name in filled] if kind.is_learned else []
    attributes: Any = header["attributes"] if isinstance(header.get("attributes"), int | float) else None

    rules = []
    for location, record in rows if any(map(_has_rule, records)) else ():
        with naming(location):
            rules.append(_rule(record, attributes, decimal_comma))
            if gaps := [name for name in statistics if name not in record]:
                raise InputError(f"has no {gaps[0]}, though other rows do. Fill it in, or remove the column.")
    if not kind.is_ordered and all("rule_no" in rule for rule in rules):
        rules.sort(key=lambda rule: rule["rule_no"])
    population = from_document(header | {"rules": rules})
    # Without `about`, nothing shows that the rules are still the ones for which their figures were measured.
    return population if "about" in filled else population.kind.without_figures()


def _populations(rows: Iterator[tuple[str, Mapping[str, Any]]]) -> dict[str, Population]:
    """The populations in some rows, by their names. Rows from the `rules` view may be of several."""
    groups = defaultdict(list)
    for location, cells in rows:
        record = {name: value for name, value in cells.items() if str(value).lower() not in _NOTHING}
        if _has_rule(record) and (missing := [name for name in _kind_of(record).text_columns if name not in record]):
            raise InputError(f"{location}: has no {missing[0]}.")
        groups[".".join(str(record[name]) for name in ("run", "label") if name in record)].append((location, record))
    return {label: _population(group) for label, group in groups.items()} or {"": _population([])}


def from_csv(text: str) -> dict[str, Population]:
    return _populations(_csv_records(text))


def from_table(table: pa.Table) -> dict[str, Population]:
    used = {name: column for name, column in zip(_used_columns(table.column_names), table.columns, strict=True) if name}
    records = (record for batch in pa.table(used).to_batches(8192) for record in batch.to_pylist())
    return _populations((f"row {number}", record) for number, record in enumerate(records, 1))
