"""The JSON form of a population. Every other reader builds this form, so all input is checked here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, Literal

import pyarrow as pa
from pydantic import Field, JsonValue, ValidationError

from alcs_db.checking import Checked, explain
from alcs_db.errors import AlcsError, InputError
from alcs_db.rules import limits
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.invariants import distinct_rows, problem_of
from alcs_db.rules.kinds.base import RuleKind
from alcs_db.rules.kinds.json_form import JsonForm, RuleDocument, wrong_lengths
from alcs_db.rules.kinds.json_values import Count
from alcs_db.rules.kinds.registry import KINDS, kind_of
from alcs_db.rules.parameters import Parameters, recorded_learner
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import PARTS

FORMAT = "alcs-population/1"


class _Document(Checked):
    format: Literal["alcs-population/1"]
    learner: str | None = None
    environment: EnvironmentSpec | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    attributes: Annotated[Count, Field(le=limits.MAX_ATTRIBUTES)] | None = None
    attribute_names: list[str] | None = None
    action_names: list[str] | None = None
    time: Count | None = None
    action_count: Annotated[Count, Field(ge=1, le=limits.MAX_ACTIONS)] | None = None
    measured_digest: str | None = None
    rules: list[Any]


def _kind_that_fits(rule: Any) -> type[RuleKind] | None:
    for kind in KINDS:
        with suppress(ValidationError):
            kind.json_form.validator.validate_python(rule)
            return kind
    return None


def is_rule(value: Any) -> bool:
    """Whether a value has the form of a rule of any kind."""
    return _kind_that_fits(value) is not None


def _wrong_learner(kind: type[RuleKind]) -> str:
    return f'has the form of {kind.description}\'s, so the learner must be "{kind.learner_name}".'


def _checked_rules(rules: Sequence[Any], attributes: int | None, form: JsonForm) -> Iterator[RuleDocument]:
    """The rules, each with its `rule_no`. The first fault is raised with the position of its rule."""
    last_number = -1
    for position, unchecked in enumerate(form.numbered(rules)):
        try:
            rule = form.validator.validate_python(unchecked)
        except ValidationError as error:
            other = _kind_that_fits(unchecked)
            cause = _wrong_learner(other) if other and not other.is_learned else explain(error, form.keys)
            raise InputError(f"rule {position}: {cause}") from None
        attributes = attributes or len(rule["condition"])
        problems = chain(wrong_lengths({"condition": rule["condition"]}, attributes), form.problems(rule, attributes))
        if problem := next(problems, None):
            raise InputError(f"rule {position}: {problem}")
        if not last_number < rule.setdefault("rule_no", last_number + 1) < limits.MAX_RULE_NO:
            raise InputError(f"rule {position}: rule_no: must be above the one before it, {last_number}.")
        last_number = rule["rule_no"]
        yield rule


def _recorded_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    try:
        checked = Parameters.recorded(parameters).model_dump()
    except AlcsError as error:
        raise InputError(f"parameters: {error}") from None
    return {name: checked.get(name, value) for name, value in parameters.items()}


def from_document(document: Any) -> Population:
    """The population in a `document` of the JSON form, which has been parsed already."""
    if not isinstance(document, dict):
        raise InputError(f'expected an object with "format": "{FORMAT}" and "rules".')
    header = _Document.checked(document)
    learner = recorded_learner(header.learner) if header.learner else None
    kind = kind_of(learner, {key for rule in header.rules if isinstance(rule, dict) for key in rule})
    if not kind.is_learned and learner != kind.learner_name:
        raise InputError(f"rule 0: {_wrong_learner(kind)}")
    rules = list(_checked_rules(header.rules, header.attributes, kind.json_form))
    names = header.attribute_names
    attributes = len(rules[0]["condition"]) if rules else header.attributes or len(names or ())
    if names is not None and len(names) != attributes:
        raise InputError(f"attribute_names: has {len(names)} names for {attributes} attributes.")
    tables = kind.json_form.tables(rules)
    symbols = pa.concat_tables(tables[name].select(["attribute", "symbol"]) for name in PARTS)
    if distinct_rows(symbols, "attribute", "symbol") > limits.MAX_SYMBOLS:
        raise InputError(f"the rules use more than {limits.MAX_SYMBOLS:,} symbols, counted over all attributes.")
    population = Population(
        attributes=attributes,
        **tables,
        learner=learner,
        environment=header.environment,
        parameters=_recorded_parameters(header.parameters),
        attribute_names=names,
        action_names=header.action_names,
        time=header.time,
        action_count=header.action_count,
    )
    if problem := problem_of(population):
        raise InputError(f"{problem}.")
    is_edited = header.measured_digest not in (None, kind.json_form.measured_digest(population))
    return population.kind.without_figures() if is_edited else population


def rule_documents(population: Population) -> list[RuleDocument]:
    """Each rule in the JSON form, with its `rule_no` and every key that applies."""
    return population.kind.json_form.documents(population)


def document_header(population: Population) -> dict[str, Any]:
    """Every key of the JSON form but `rules`."""
    optional = {
        "learner": population.learner,
        "environment": population.environment and population.environment.document(),
        "parameters": dict(population.parameters) or None,
        "attributes": population.attributes,
        "attribute_names": population.attribute_names and list(population.attribute_names),
        "action_names": population.action_names and list(population.action_names),
        "time": population.time,
        "action_count": population.action_count,
        "measured_digest": population.kind.json_form.measured_digest(population),
    }
    return {"format": FORMAT, **{key: value for key, value in optional.items() if value is not None}}


def to_document(population: Population) -> dict[str, Any]:
    """A `population` in the JSON form. Rules state their numbers only where compaction left gaps."""
    rules = rule_documents(population)
    if rules and rules[-1]["rule_no"] == len(rules) - 1:
        for rule in rules:
            del rule["rule_no"]
    return {**document_header(population), "rules": rules}
