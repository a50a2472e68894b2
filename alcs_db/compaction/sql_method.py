"""A method that is a query over `source`, a population's rules."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import duckdb
import numpy as np
import pyarrow as pa
from pydantic import JsonValue, create_model

from alcs_db.checking import Checked
from alcs_db.compaction.method import Batch, Method, Source
from alcs_db.compaction.verdicts import verdicts_of
from alcs_db.errors import InputError, naming
from alcs_db.store.queries import blaming_the_query, tokens
from alcs_db.store.records import reference_of

_SENTENCE = re.compile(r"^\s*--\s*'(.+?)':\s*(.+?)\.?\s*$", re.MULTILINE)


def _one_select(text: str) -> tuple[str, set[str]]:
    """The text of a query up to any semicolon, and the names of its parameters. Anything but one SELECT is refused."""
    with blaming_the_query(), duckdb.connect() as parser:
        statements = parser.extract_statements(text)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise InputError("a method only reads, so it is one SELECT of rule_no and reason from source.")
    words = tokens(text)
    if not any(re.match(r"source\b", word) for _, word in words):
        raise InputError("it must select from source, which is the rules of the population to compact.")
    if not all(name[0].isalpha() for name in statements[0].named_parameters):
        raise InputError("its options need names, as in $threshold.")
    end = next((offset for offset, word in words if word.startswith(";")), None)
    return text.encode()[:end].decode(), statements[0].named_parameters


@dataclass(kw_only=True)
class SqlMethod(Method):
    query: str

    @classmethod
    def of(cls, text: str, **fields: Any) -> Self:
        """The method of a query. Each $name is an option, and `-- 'weak': it is seldom right` explains a reason."""
        with naming(fields["name"]):
            query, names = _one_select(text)
        options: dict[str, Any] = dict.fromkeys(sorted(names), (JsonValue, ...))
        model = create_model("Options", __base__=Checked, **options)
        return cls(query=query, options=model, reasons=dict(_SENTENCE.findall(text)), **fields)

    def judge(self, batch: Batch, sources: Sequence[Source], options: Mapping[str, Any]) -> Iterator[pa.Table]:
        verdicts = []
        with batch.store.reading():
            for source in sources:
                of_source = f"WHERE population_id = {source['population_id']:d}"
                numbers = batch.store.sql(f"SELECT rule_no FROM rule {of_source}").arrow["rule_no"]
                with naming(f"{self.name}, for {reference_of(source)}"):
                    query = f"WITH source AS MATERIALIZED (FROM rules {of_source}) FROM ({self.query}\n)"
                    verdicts.append(verdicts_of(batch.store.sql(query, options or None), np.asarray(numbers)))
        return iter(verdicts)
