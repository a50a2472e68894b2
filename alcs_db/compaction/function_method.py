"""A method that is a Python function of a population and its transitions."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import pyarrow as pa
from pydantic import create_model

from alcs_db.checking import Checked
from alcs_db.compaction.method import Batch, Method, Source
from alcs_db.compaction.verdicts import verdicts_of
from alcs_db.errors import CodeError, InputError, naming
from alcs_db.plugins.loading import blaming
from alcs_db.store.records import reference_of

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_TRANSITIONS = (
    "{} has neither an environment that lists them nor any seen in training. "
    "Give it one with `alcs set-env` or `alcs import --env`"
)


@dataclass(frozen=True)
class _Traits:
    reasons: Mapping[str, str]
    needs_transitions: bool


def compaction_method(
    *, reasons: Mapping[str, str] | None = None, needs_transitions: bool = False
) -> Callable[[Function], Function]:
    """A decorator that says more of a compaction function. One works without it.

    Args:
        reasons: For `why`, a sentence about the rule for each reason. {subsumer} stands for that rule's number.
        needs_transitions: Refuse a population whose transitions are unknown, in place of passing None.
    """

    def described(function: Function) -> Function:
        vars(function)["alcs_traits"] = _Traits(dict(reasons or {}), needs_transitions)
        return function

    return described


def _is_an_input(parameter: inspect.Parameter) -> bool:
    """Whether one of a function's first two parameters is the population or the transitions, and not an option."""
    is_positional = parameter.kind != parameter.KEYWORD_ONLY
    return is_positional and (parameter.default is parameter.empty or parameter.name in ("population", "transitions"))


def _option(parameter: inspect.Parameter) -> tuple[Any, Any]:
    """The type and the default of an option, as Pydantic takes them."""
    default = ... if parameter.default is parameter.empty else parameter.default
    return Any if parameter.annotation is parameter.empty else parameter.annotation, default


@dataclass(kw_only=True)
class FunctionMethod(Method):
    function: Callable[..., Any]
    needs_transitions: bool
    checks_knowledge: bool = False  # whether the function itself makes sure that no knowledge is lost

    @classmethod
    def of(cls, function: Callable[..., Any], **fields: Any) -> Self:
        """The method of a function. Its arguments after the population and the transitions are its options."""
        traits = getattr(function, "alcs_traits", _Traits({}, False))
        with blaming(fields["name"]):
            variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
            signature = inspect.signature(function, eval_str=True)
            parameters = [parameter for parameter in signature.parameters.values() if parameter.kind not in variadic]
            inputs = list(filter(_is_an_input, parameters[:2]))
            options: dict[str, Any] = {parameter.name: _option(parameter) for parameter in parameters[len(inputs) :]}
            model = create_model("Options", __base__=Checked, **options)
        if not inputs:
            raise InputError(f"{fields['name']} must take a population, as in def f(population, transitions).")
        return cls(function=function, options=model, uses_transitions=len(inputs) > 1, **vars(traits), **fields)

    def keeps_knowledge(self, source: Source, settings: Mapping[str, Any]) -> bool:
        return self.checks_knowledge

    def judge(self, batch: Batch, sources: Sequence[Source], options: Mapping[str, Any]) -> Iterator[pa.Table]:
        option_values = dict(self.options.checked(options))
        for source in sources:
            population = batch.population(source)
            inputs = (population, batch.transitions(source)) if self.uses_transitions else (population,)
            why_none = _NO_TRANSITIONS.format(source["run"]) if inputs[-1] is None else None
            if why_none and self.needs_transitions:
                raise InputError(
                    f"{self.name} needs the transitions that can occur, and {why_none}, or use --method cracs."
                )
            try:
                with blaming(self.name if self.code else None):
                    result = self.function(*inputs, **option_values)
                    result = list(result) if isinstance(result, Iterator) else result
            except CodeError as error:
                hint = f" Its transitions were None, since {why_none}." if why_none else ""
                raise CodeError(f"For {reference_of(source)}, {error}{hint}") from error.__cause__
            with naming(f"{self.name}, for {reference_of(source)}"):
                verdicts = verdicts_of(result, population.column("rule_no"))
            yield verdicts
