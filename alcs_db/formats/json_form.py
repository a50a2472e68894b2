"""The JSON form of a population. Every other reader builds this form, so all input is checked here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired, Required

import pyarrow as pa
from pydantic import (
    Discriminator,
    Field,
    JsonValue,
    StrictBool,
    Tag,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from alcs_db.checking import STRICT_KEYS, Checked, explain
from alcs_db.errors import AlcsError, InputError
from alcs_db.formats.json_policy import (
    LIST_RULE,
    LIST_RULE_KEYS,
    list_documents,
    list_from,
    measured_digest,
    numbered,
    without_figures,
)
from alcs_db.formats.json_values import Action, Chance, Count, Number, RuleNumber, Symbol
from alcs_db.rules import limits
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.invariants import genotype_problem, problem_of
from alcs_db.rules.parameters import Parameters, recorded_learner
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import BEACS_ONLY, ESTIMATES, NEW_RULE, SCHEMAS, STATES, in_order
from alcs_db.rules.text import WILDCARD

FORMAT = "alcs-population/1"
CHANCES_OFF_BY = 0.02  # at most, from adding up to 1


EffectCell = Annotated[
    Annotated[Symbol, Tag("<symbol>")] | Annotated[dict[Symbol, Chance], Field(min_length=1), Tag("<chances>")],
    Discriminator(lambda cell: "<chances>" if isinstance(cell, dict) else "<symbol>"),
]


@with_config(STRICT_KEYS)
class _Outcome(TypedDict):
    symbols: list[EffectCell]
    count: NotRequired[Annotated[Count, Field(ge=1)]]


@with_config(STRICT_KEYS)
class _Rule(TypedDict, total=False):
    condition: Required[Annotated[list[Symbol], Field(min_length=1, max_length=limits.MAX_ATTRIBUTES)]]
    actions: Annotated[list[Action], Field(min_length=1, max_length=limits.MAX_SEQUENCE)]
    effects: Annotated[list[_Outcome], Field(min_length=1, max_length=limits.MAX_OUTCOMES)]
    genotype: str
    advantage: Number
    baseline: Number
    noise: Annotated[Number, Field(ge=0)]
    rule_no: RuleNumber
    mark: list[list[Symbol]] | None
    quality: Chance
    reward: Number
    immediate_reward: Number
    numerosity: Annotated[Count, Field(ge=1, le=2**31)]
    experience: Count
    t_alp: Count
    t_ga: Count
    t_av: Number
    enhanceable: StrictBool
    reward_b: Number
    t_bseq: Count
    aliased_state: list[Symbol] | None
    pai_state: list[Symbol] | None


_RULE = TypeAdapter(_Rule)
RULE_KEYS = (*_Rule.__annotations__, *_Outcome.__annotations__)


def is_rule(given: Any) -> bool:
    for form in (_RULE, LIST_RULE):
        with suppress(ValidationError):
            return bool(form.validate_python(given).keys() & {"actions", "genotype"})
    return False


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


def _shape_problems(rule: _Rule, attributes: int, of_policy: bool) -> Iterator[str]:
    """What the types alone cannot say."""
    if "genotype" in rule:
        if foreign := [key for key in ("actions", "effects", "mark", *STATES) if rule.get(key)]:
            yield f"{foreign[0]}: a rule with a genotype has none."
    elif not of_policy:
        yield from (f"{key} is missing." for key in ("actions", "effects") if key not in rule)
        yield from (f"{key}: only a rule with a genotype has one." for key in ESTIMATES if key in rule)
    effects = [outcome["symbols"] for outcome in rule.get("effects", ())]
    optional: dict[str, Any] = {name: rule.get(name) for name in ("mark", *STATES)}
    lines: list[tuple[str, Any]] = [("condition", rule["condition"]), *(("effects", effect) for effect in effects)]
    for name, line in [*lines, *optional.items()]:
        if line is not None and len(line) != attributes:
            yield f"{name}: has {len(line)} attributes, but the population has {attributes}."
    chances = [cell for effect in effects for cell in effect if isinstance(cell, dict)]
    if chances and len(effects) > 1:
        yield "effects: a rule has several outcomes or distributions, not both."
    if len(effects) > 1 and len({tuple(effect) for effect in effects}) < len(effects):
        yield "effects: the same outcome stands twice."
    for cell in chances:
        if abs(sum(cell.values()) - 1) > CHANCES_OFF_BY:
            yield f"effects: probabilities add up to {sum(cell.values()):.4g}, not 1."
    sets = {"effects": chances, "mark": optional["mark"] or [], **{name: [optional[name] or []] for name in STATES}}
    for name, groups in sets.items():
        if any(WILDCARD in symbols for symbols in groups):
            yield f"{name}: {WILDCARD} is the wildcard and cannot stand here as a symbol."


def _checked_rules(rules: Sequence[Any], attributes: int | None, of_policy: bool) -> Iterator[Any]:
    last_number, form, keys = (-1, LIST_RULE, LIST_RULE_KEYS) if of_policy else (-1, _RULE, RULE_KEYS)
    for position, given in enumerate(rules):
        try:
            rule: Any = form.validate_python(given)
        except ValidationError as error:
            problem: str | None = explain(error, keys)
            if not of_policy and is_rule(given):
                problem = f'has the form of a policy\'s, so the learner must be "{POLICY}".'
            raise InputError(f"rule {position}: {problem}") from None
        attributes = attributes or len(rule["condition"])
        if problem := next(_shape_problems(rule, attributes, of_policy), None):
            raise InputError(f"rule {position}: {problem}")
        if rule.setdefault("rule_no", last_number + 1) <= last_number or rule["rule_no"] >= 2**31:
            raise InputError(f"rule {position}: rule_no: must be above the one before it, {last_number}.")
        last_number = rule["rule_no"]
        yield rule


def _tables(rules: Sequence[_Rule]) -> dict[str, pa.Table]:
    conditions, marks = [], []
    effects: list[tuple[int, int, int, str, float | None]] = []
    for rule in rules:
        number = rule["rule_no"]
        conditions += [(number, at, symbol, None) for at, symbol in enumerate(rule["condition"]) if symbol != WILDCARD]
        marks += [(number, at, symbol) for at, seen in enumerate(rule.get("mark") or ()) for symbol in set(seen)]
        for outcome, effect in enumerate(rule.get("effects", ())):
            for at, cell in enumerate(effect["symbols"]):
                if isinstance(cell, dict):
                    effects += [(number, outcome, at, symbol, chance) for symbol, chance in cell.items()]
                elif cell != WILDCARD:
                    effects.append((number, outcome, at, cell, None))
    whole = [
        {**NEW_RULE, "actions": [], **dict.fromkeys(ESTIMATES if "genotype" in rule else (), 0.0), **rule}
        | {"outcome_counts": [effect.get("count", 1) for effect in rule.get("effects", ())]}
        for rule in rules
    ]
    tables = {"rules": pa.Table.from_pylist(whole, SCHEMAS["rules"])}
    for name, rows in (("conditions", conditions), ("effects", effects), ("marks", marks)):
        columns = list(zip(*rows, strict=True)) or [()] * len(SCHEMAS[name])
        tables[name] = in_order(pa.table([list(column) for column in columns], schema=SCHEMAS[name]))
    return tables


def _recorded_parameters(given: Mapping[str, Any]) -> dict[str, Any]:
    try:
        checked = Parameters.recorded(given).model_dump()
    except AlcsError as error:
        raise InputError(f"parameters: {error}") from None
    return {name: checked.get(name, value) for name, value in given.items()}


def from_document(document: Any) -> Population:
    """A population from a `document` in the JSON form, already parsed."""
    if not isinstance(document, dict):
        raise InputError(f'expected an object with "format": "{FORMAT}" and "rules".')
    header = _Document.checked(document)
    learner = recorded_learner(header.learner) if header.learner else None
    given = numbered(header.rules) if learner == POLICY else header.rules
    rules = list(_checked_rules(given, header.attributes, learner == POLICY))
    names = header.attribute_names
    attributes = len(rules[0]["condition"]) if rules else header.attributes or len(names or ())
    if names is not None and len(names) != attributes:
        raise InputError(f"attribute_names: has {len(names)} names for {attributes} attributes.")
    tables = list_from(rules).tables() if learner == POLICY else _tables(rules)
    placed = pa.concat_tables(tables[name].select(["attribute", "symbol"]) for name in list(tables)[1:])
    if placed.group_by(["attribute", "symbol"]).aggregate([]).num_rows > limits.MAX_SYMBOLS:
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
    if problem := problem_of(population) if population.is_policy else genotype_problem(population):
        raise InputError(f"{problem}.")
    is_edited = population.is_policy and header.measured_digest not in (None, measured_digest(population))
    return without_figures(population) if is_edited else population


def _rows(part: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*part.to_pydict().values(), strict=True)


def rule_documents(population: Population) -> list[dict[str, Any]]:
    """Each rule in the JSON form, with its `rule_no` and every key that applies."""
    if population.is_policy:
        return list_documents(population)
    width, stored = population.attributes, population.rules.to_pylist()
    beacs = population.acting_learner() == "beacs" or any(rule[key] for rule in stored for key in BEACS_ONLY)
    rules = {
        rule["rule_no"]: {
            "rule_no": rule["rule_no"],
            "condition": [WILDCARD] * width,
            "actions": rule["actions"],
            "effects": [
                {"symbols": [WILDCARD] * width} | ({"count": count} if beacs or rule["outcome_counts"] != [1] else {})
                for count in rule["outcome_counts"]
            ],
            "mark": None,
            **{key: rule[key] for key in (*NEW_RULE, *STATES) if beacs or key not in BEACS_ONLY},
        }
        for rule in stored
    }
    for rule in stored if population.paired else ():
        kept = {
            key: value for key, value in rules[rule["rule_no"]].items() if key not in ("actions", "effects", "mark")
        }
        rules[rule["rule_no"]] = kept | {key: rule[key] for key in ("genotype", *ESTIMATES)}
    for number, attribute, symbol, _ in _rows(population.conditions):
        rules[number]["condition"][attribute] = symbol
    for number, outcome, attribute, symbol, chance in _rows(population.effects):
        cells = rules[number]["effects"][outcome]["symbols"]
        if chance is None:
            cells[attribute] = symbol
        else:
            cells[attribute] = ({} if cells[attribute] == WILDCARD else cells[attribute]) | {symbol: chance}
    for number, attribute, symbol in _rows(population.marks):
        rules[number]["mark"] = rules[number]["mark"] or [[] for _ in range(width)]
        rules[number]["mark"][attribute].append(symbol)
    return list(rules.values())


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
        "measured_digest": measured_digest(population) if population.is_policy else None,
    }
    return {"format": FORMAT, **{key: value for key, value in optional.items() if value is not None}}


def to_document(population: Population) -> dict[str, Any]:
    """A `population` in the JSON form. Rules state their numbers only where compaction left gaps."""
    rules = rule_documents(population)
    if rules and rules[-1]["rule_no"] == len(rules) - 1:
        for rule in rules:
            del rule["rule_no"]
    return {**document_header(population), "rules": rules}
