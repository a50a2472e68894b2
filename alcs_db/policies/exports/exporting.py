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
from alcs_db.store.records import reference_of

_CODE_ENDINGS = (".py", ".sql")
_TABLE_ENDINGS = (".tex", ".md")

_PAGE_CHARACTERS = 75  # across a page
_COLUMN_GAP_CHARACTERS = 3
_WRAPPED_COLUMN_GAP = 0.04  # as a share of the page's width


def _table(population: Population) -> Rows:
    if population.kind.is_learned:
        return list_rules(population, words=True).select("rule_no", "experience", "reward", "rule")
    numbers = population.column("rule_no").tolist()
    phrases = population.kind.phrases(words_for(population))
    rows = [
        (rule_no, rule.condition or "otherwise", rule.action) for rule_no, rule in zip(numbers, phrases, strict=True)
    ]
    return Rows.of_tuples(rows, ("Rule", "If", "Then"))


def _latex(rows: Rows) -> str:
    """The table in LaTeX. If it is too wide for a page, the columns of text share what the numbers leave, and wrap."""
    columns = zip(*rows.texts(), strict=True)
    widths = [(max(map(len, column)) + _COLUMN_GAP_CHARACTERS) / _PAGE_CHARACTERS for column in columns]
    if sum(widths) <= 1:
        return latex(rows)
    # With the square root, a column of long texts does not squeeze the others.
    text_weights = {column: width**0.5 for column, width in enumerate(widths) if not rows.numeric[column]}
    numbers_width = sum(width for column, width in enumerate(widths) if column not in text_weights)
    room = 1 - numbers_width - _WRAPPED_COLUMN_GAP * len(text_weights)
    alignments = ["r"] * len(widths)
    for column, weight in text_weights.items():
        alignments[column] = rf"p{{{room * weight / sum(text_weights.values()):.2f}\linewidth}}"
    return latex(rows, alignments)


def _about(row: Mapping[str, Any], population: Population) -> list[str]:
    """The sentences at the head of exported code, which say what the rules are and how well they play."""
    subject = reference_of(row)
    if row["environment"]:
        subject += f", for {row['environment']}"
    if population.kind.is_ordered:
        lines = [f"{subject}: a list in which the first rule that matches acts."]
    else:
        lines = [f"{subject}: {len(population):,} rules."]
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
    row: Mapping[str, Any], population: Population, ending: str, environment: Environment | None, dialect: str | None
) -> str:
    # These import Gymnasium and Jinja, which take a while, and which the other forms do not need.
    from alcs_db.policies.exports import python_list, python_model, sql_case, sql_dialects
    from alcs_db.policies.exports.interface import interface_of

    kind = population.kind
    if not (kind.is_ordered or kind.is_learned):
        raise InputError(f"{kind.description} cannot be written as code.")
    if ending == ".sql" and not kind.is_ordered:
        raise InputError("only a policy can be written as SQL. `alcs policy` makes one.")
    interface = interface_of(population, environment)
    about = _about(row, population)
    if ending == ".sql":
        return sql_case.case_expression(population, interface, about, sql_dialects.dialect_named(dialect))
    if kind.is_ordered:
        return python_list.list_module(population, interface, about)
    return python_model.model_module(population, interface, about)


def exported_text(
    row: Mapping[str, Any],
    population: Population,
    ending: str,
    environment: Environment | None,
    dialect: str | None = None,
) -> str:
    """What a file with that `ending` holds. `row` is the population's in `populations`."""
    if ending in _CODE_ENDINGS:
        return _code(row, population, ending, environment, dialect)
    if ending in _TABLE_ENDINGS:
        table = _table(population)
        return _latex(table) if ending == ".tex" else markdown(table)
    return population_text(population, ending)


@on_store
def export(
    store: Store, population: str, path: str | Path, *, environment: Any = None, dialect: str | None = None
) -> None:
    """Write a population in the form that the path ends in.

    Args:
        store: Holds the population.
        population: RUN or RUN:LABEL.
        path: .json, .json.gz, .csv or .parquet can be imported again. .py is a module, .sql a policy's
            expression, and .tex or .md a table in words.
        environment: For .py and .sql, the object that the run was trained in, where no record can make it again.
        dialect: For .sql: duckdb, which is the default, or sqlite. No other database will run the file.
    """
    rules = store.population(population)
    path = store.output_path(path)
    ending = path.suffix.lower()
    if dialect is not None and ending != ".sql":
        raise InputError(f"A dialect is for a .sql file, not for {path.name}.")
    if path.name.lower().endswith(POPULATION_ENDINGS):
        write_population(rules, path)
        return
    if ending not in (*_CODE_ENDINGS, *_TABLE_ENDINGS):
        endings = ", ".join(POPULATION_ENDINGS)
        raise InputError(
            f"Cannot tell what to write from the name {path.name}. End it in {endings}, .py, .sql, .tex or .md."
        )
    with naming(population):
        row = store.one(population)
        run_environment = None
        if ending in _CODE_ENDINGS:
            run_environment = environment_of_run(store, store.run(row["run"]), rules, environment)
        text = exported_text(row, rules, ending, run_environment, dialect)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
