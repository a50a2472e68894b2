"""Writing a stored population in the form that a file's name asks for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alcs_db.analysis.rules.listing import list_rules
from alcs_db.analysis.runs.evaluation import environment_of_run
from alcs_db.analysis.runs.expectation import expectation_in_words
from alcs_db.analysis.runs.policy_record import policy_record_of
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, naming
from alcs_db.formats.files import POPULATION_ENDINGS, population_text, write_population
from alcs_db.formats.markup import latex, markdown
from alcs_db.formats.outputs import replacing
from alcs_db.rows import Rows, with_error
from alcs_db.rules.population import Population
from alcs_db.store.base import Store, on_store

_LINE = 75  # characters across a page
_CODE, _TABLES = (".py", ".sql"), (".tex", ".md")


def _table(population: Population) -> Rows:
    if population.kind.is_learned:
        return list_rules(population, words=True).select("rule_no", "experience", "reward", "rule")
    numbers, phrases = population.column("rule_no").tolist(), population.kind.phrases(words_for(population))
    rows = [
        (rule_no, rule.condition or "otherwise", rule.action) for rule_no, rule in zip(numbers, phrases, strict=True)
    ]
    return Rows.of_tuples(rows, ("Rule", "If", "Then"))


def _latex(rows: Rows) -> str:
    """If it is too wide for a page, the columns of text share what the numbers leave, and wrap."""
    widths = [(max(map(len, column)) + 3) / _LINE for column in zip(*rows.texts(), strict=True)]
    if sum(widths) <= 1:
        return latex(rows)
    texts = {at: width**0.5 for at, width in enumerate(widths) if not rows.numeric[at]}
    room = 1 - sum(width for at, width in enumerate(widths) if at not in texts) - 0.04 * len(texts)
    wrapped = {at: rf"p{{{room * weight / sum(texts.values()):.2f}\linewidth}}" for at, weight in texts.items()}
    return latex(rows, [wrapped.get(at, "r") for at in range(len(widths))])


def _about(row: Mapping[str, Any], population: Population) -> list[str]:
    kind = (
        "a list in which the first rule that matches acts"
        if population.kind.is_ordered
        else f"{len(population):,} rules"
    )
    lines = [f"{row['run']}:{row['label']}{f', for {place}' if (place := row['environment']) else ''}: {kind}."]
    if row["frozen_reward"] is not None:
        reward, steps = (with_error(row[name], row[f"{name}_error"]) for name in ("frozen_reward", "frozen_steps"))
        trials = f"{row['frozen_trials']:,} trials" if row["frozen_trials"] else "the trials of its evaluation"
        lines.append(f"It earned {reward} in {steps} steps, on average over {trials}.".replace("±", "+/-"))
    if expected := expectation_in_words(row):
        lines.append(expected)
    if lacks := policy_record_of(population).lacks:
        lines.append(lacks)
    return lines


def _code(
    row: Mapping[str, Any], population: Population, ending: str, place: Environment | None, dialect: str | None
) -> str:
    from alcs_db.policies.exports import interface, python_list, python_model, sql_case, sql_dialects

    kind = population.kind
    if not (kind.is_ordered or kind.is_learned):
        raise InputError(f"{kind.description} cannot be written as code.")
    if ending == ".sql" and not kind.is_ordered:
        raise InputError("only a policy can be written as SQL. `alcs policy` makes one.")
    found, about = interface.interface_of(population, place), _about(row, population)
    if ending == ".sql":
        return sql_case.case_expression(population, found, about, sql_dialects.dialect_named(dialect))
    return (python_list.list_module if kind.is_ordered else python_model.model_module)(population, found, about)


def exported_text(
    row: Mapping[str, Any], population: Population, ending: str, place: Environment | None, dialect: str | None = None
) -> str:
    """What a file with that `ending` holds. `row` is the population's in `populations`."""
    if ending in _CODE:
        return _code(row, population, ending, place, dialect)
    if ending in _TABLES:
        return (_latex if ending == ".tex" else markdown)(_table(population))
    return population_text(population, ending)


@on_store
def export(
    store: Store, population: str, path: str | Path, *, environment: Any = None, dialect: str | None = None
) -> None:
    """Write a population in the form that the path ends in.

    Args:
        store: Holds it.
        population: RUN or RUN:LABEL.
        path: .json, .json.gz, .csv or .parquet can be imported again. .py is a module, .sql a policy's
            expression, and .tex or .md a table in words.
        environment: For .py and .sql, the object that the run was trained in, where no record can make it again.
        dialect: For .sql: duckdb, which is the default, or sqlite. No other database will run the file.
    """
    rules, path = store.population(population), store.output_path(path)
    if dialect is not None and path.suffix.lower() != ".sql":
        raise InputError(f"A dialect is for a .sql file, not for {path.name}.")
    if path.name.lower().endswith(POPULATION_ENDINGS):
        return write_population(rules, path)
    if (ending := path.suffix.lower()) not in (*_CODE, *_TABLES):
        endings = ", ".join(POPULATION_ENDINGS)
        raise InputError(
            f"Cannot tell what to write from the name {path.name}. End it in {endings}, .py, .sql, .tex or .md."
        )
    with naming(population):
        row = store.one(population)
        place = environment_of_run(store, store.run(row["run"]), rules, environment) if ending in _CODE else None
        text = exported_text(row, rules, ending, place, dialect)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return None
