"""An experiment file, and the runs that it stands for."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from pydantic import BeforeValidator, Field

from alcs_db.checking import Checked
from alcs_db.compaction.registry import SHIPPED as SHIPPED_METHODS
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.catalogue import under_preset
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, naming, unknown
from alcs_db.evaluation.budget import EXPLOIT_TRIALS
from alcs_db.experiments.grid_environments import AnyGridEntry, AnyGridEnvironment, GridEntry, ParameterValue
from alcs_db.formats.disk import read_text
from alcs_db.learners.defaults import check_known
from alcs_db.learners.registry import Recipe, learner_named
from alcs_db.plugins.loading import names_code, split_code
from alcs_db.policies.building import policy_label
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.rules.parameters import LEARNERS, Count, Share
from alcs_db.store.records import FINAL, Phase, Run, Schedule, Tag, check_name
from alcs_db.store.selectors import check_new_name, check_new_tags
from alcs_db.training.stopping import Stopping
from alcs_db.training.train import planned_run

SHIPPED = files("alcs_db.experiments") / "shipped"
MAX_RUNS = 1_000_000


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _seed_list(value: Any) -> Any:
    if isinstance(value, str) or (isinstance(value, int) and not 1 <= value <= MAX_RUNS):
        raise ValueError(f"give a count from 1 to {MAX_RUNS:,}, or a list of seeds")
    return list(range(1, value + 1)) if isinstance(value, int) else value


def _policy_list(value: Any) -> Any:
    return [] if value is False else _as_list(value)


def _compaction_table(value: Any) -> Any:
    """A compaction can be given as its method alone."""
    return value if isinstance(value, dict) else {"method": value}


def _policy_table(value: Any) -> Any:
    """A policy can be given as `true` for the defaults, or as its most rules alone."""
    if value is True:
        return {}
    return value if isinstance(value, dict) else {"max_rules": value}


_OneOrMany = BeforeValidator(_as_list)


class PlannedPolicy(PolicyOptions):
    label: str | None = None


_ValuesToTry = Annotated[list[ParameterValue], Field(min_length=1), _OneOrMany]
_AnyCompaction = Annotated[dict[str, Any], BeforeValidator(_compaction_table)]
_AnyPolicy = Annotated[PlannedPolicy, BeforeValidator(_policy_table)]


class PlannedPhase(Checked):
    """A phase as a grid gives it. Whatever it leaves out stays as it was in the phase before."""

    trials: Annotated[Count, Field(ge=1)] | None = None
    environment: AnyGridEnvironment | None = None
    slip: Share | None = None
    parameters: dict[str, ParameterValue] = Field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """One run that a grid stands for."""

    run: Run
    environments: Sequence[Environment]  # one for each phase


def _known_to(recipe: Recipe, parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if name in recipe.kind.Parameters.model_fields}


class Grid(Checked):
    """The contents of an experiment file. It stands for a run of each combination of its lists."""

    name: str
    learners: Annotated[list[Any], Field(min_length=1), _OneOrMany]
    environments: Annotated[list[AnyGridEntry], Field(min_length=1), _OneOrMany]
    slip: Annotated[list[Share], Field(min_length=1), _OneOrMany] = Field([0.0])  # of the mazes
    trials: Annotated[list[Count | None], Field(min_length=1), _OneOrMany] = Field([None])
    seeds: Annotated[list[Count], Field(min_length=1), BeforeValidator(_seed_list)] = Field([1])
    parameters: dict[str, _ValuesToTry] = Field(default_factory=dict)
    compactions: Annotated[list[_AnyCompaction], _OneOrMany] = Field([{"method": "cracs"}])
    policies: Annotated[list[_AnyPolicy], BeforeValidator(_policy_list)] = Field([])
    evaluation_trials: Count = EXPLOIT_TRIALS
    tags: list[Tag] = Field(default_factory=list)
    until: Annotated[list[str], _OneOrMany] = Field(default_factory=list)
    phases: list[PlannedPhase] = Field(default_factory=list)
    preset: str | None = None
    alternate: bool = False

    def recipes(self) -> list[Recipe]:
        recipes = list(dict.fromkeys(map(learner_named, self.learners)))
        if len({recipe.name.lower() for recipe in recipes}) < len(recipes):
            raise InputError("learners: two have one name. Give one of the classes a `name` of its own.")
        return recipes

    def requests(self) -> dict[str, CompactionRequest]:
        """The compactions to make of each run, by their labels."""
        with naming("compactions"):
            requests = [CompactionRequest.of(compaction) for compaction in self.compactions]
        by_label = {request.label or request.method.label: request for request in requests}
        if len(by_label.keys() - {FINAL}) < len(self.compactions):
            raise InputError("compactions: each needs a label of its own.")
        return by_label

    def policy_options(self) -> dict[str, PolicyOptions]:
        """The policies to make of each run, by their labels."""
        by_label = {}
        for policy in self.policies:
            label = check_name(policy.label or policy_label(FINAL, policy), "label")
            by_label[label] = PolicyOptions(**policy.model_dump(exclude={"label"}))
        if len(by_label.keys() - {FINAL, *self.requests()}) < len(self.policies):
            raise InputError("policies: each needs a label of its own.")
        return by_label

    def _environments(self) -> Iterator[tuple[str, Environment, GridEntry]]:
        """Each environment with each slip: its part of a run's name, the environment, and its entry in the grid."""
        for entry in self.environments:
            environment = under_preset(entry.environment, self.preset)
            name = (entry.name or environment.spec.id).replace(":", "-")
            if maze_of(environment) and "slip" in self.model_fields_set:
                for slip in self.slip:
                    slip_part = f"/slip={slip:g}" if len(self.slip) > 1 else ""
                    yield name + slip_part, make_environment(environment, slip=slip), entry
            else:
                yield name, environment, entry

    def _settings(self, recipe: Recipe, entry: GridEntry) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each combination of parameter values, after its part of a run's name.

        A parameter that a learner lacks does not multiply its runs.
        """
        choices = self.parameters | {name: [value] for name, value in entry.parameters.items()}
        choices = _known_to(recipe, choices)
        for values in product(*choices.values()):
            parameters = dict(zip(choices, values, strict=True))
            varied = [f"/{name}={value}" for name, value in parameters.items() if len(choices[name]) > 1]
            yield "".join(varied), parameters

    def _environment_of_phase(self, phase: PlannedPhase, previous: Environment, slip: float | None) -> Environment:
        environment = under_preset(phase.environment.environment, self.preset) if phase.environment else previous
        if maze_of(environment) or phase.slip:
            environment = make_environment(environment, slip=slip)
        is_alike = len(environment.alphabets) == len(previous.alphabets) and environment.actions == previous.actions
        if not is_alike or environment.spec.log:
            raise InputError(
                f"the rules of {previous.spec.id} cannot go on in {environment.spec.id}. "
                "Phases need the same attributes and actions, and no logs."
            )
        return environment

    def _with_phases(self, run: Run, recipe: Recipe, environment: Environment, parameters: dict[str, Any]) -> Plan:
        """The plan of a run that starts in this environment, with these parameters, and goes through the phases."""
        environments, phases = [], []
        slip = environment.spec.slip
        for number, phase in enumerate(self.phases, 1):
            with naming(f"phase {number}"):
                if phase.slip is not None:
                    slip = phase.slip
                environment = self._environment_of_phase(phase, environment, slip)
                parameters = parameters | _known_to(recipe, phase.parameters)
                fields = {
                    "trials": phase.trials or run.trials,
                    "environment": environment.spec,
                    "parameters": recipe.kind.starting_parameters(environment, parameters, None, self.preset),
                }
                phases.append(Phase.checked(fields))
                environments.append(environment)
        phased = run.but(
            schedule=(run.schedule or Schedule()).model_copy(update={"phases": phases}),
            trials=sum(phase.trials for phase in phases),
            parameters=phases[0].parameters,
            environment=environment.spec,
            attribute_names=environment.attribute_names,
            action_names=environment.action_names,
        )
        return Plan(phased, environments)

    def named_parameters(self) -> list[str]:
        """The parameters that the grid sets anywhere: for all runs, for a phase, or for an environment."""
        parts: list[PlannedPhase | GridEntry] = [*self.phases, *self.environments]
        return [*self.parameters, *(name for part in parts for name in part.parameters)]

    def _check(self, learners: Sequence[Recipe]) -> None:
        factors: tuple[Sequence[Any], ...] = (
            learners,
            self.environments,
            self.slip,
            self.trials,
            self.seeds,
            *self.parameters.values(),
        )
        if prod(map(len, factors)) > MAX_RUNS:
            raise InputError(f"the grid has more than the limit of {MAX_RUNS:,} runs.")
        for name in self.named_parameters():
            if not any(name in learner.kind.Parameters.model_fields for learner in learners):
                check_known(learners[-1].name, learners[-1].kind.Parameters, name)
        if self.phases and self.until:
            raise InputError("a run has phases or stops on a condition, but not both.")
        if self.phases and self.trials != [None] and all(phase.trials for phase in self.phases):
            raise InputError("trials is for the phases that give none, and each of these has its own.")

    def _plans_without_seeds(self, learners: Sequence[Recipe]) -> Iterator[tuple[str, Plan]]:
        """The plan of each combination, after the name that its runs have before their seeds."""
        environments = list(self._environments())
        shared: dict[str, Any] = {"experiment": check_name(self.name), "tags": check_new_tags(self.tags)}
        until = Stopping(self.until).texts
        for learner, (environment_name, environment, entry) in product(learners, environments):
            lengths = self.trials if entry.trials is None else [entry.trials]
            alternate = self.alternate if entry.alternate is None else entry.alternate
            shared["schedule"] = Schedule(until=until, alternate=alternate) if until or alternate else None
            for trials, (parameters_part, parameters) in product(lengths, self._settings(learner, entry)):
                trials_part = f"/trials={trials}" if len(lengths) > 1 else ""
                name = f"{self.name}/{learner.name}/{environment_name}{trials_part}{parameters_part}"
                length = None if entry.passes else trials
                run = planned_run(learner, environment, parameters, preset=self.preset, trials=length, **shared)
                if self.phases:
                    yield name, self._with_phases(run, learner, environment, parameters)
                else:
                    yield name, Plan(run, [environment])

    def plans(self) -> list[Plan]:
        """Every run that the grid stands for."""
        learners = self.recipes()
        self._check(learners)
        plans = [
            Plan(plan.run.but(name=check_new_name(f"{name}/{seed}"), seed=seed, uuid=str(uuid4())), plan.environments)
            for name, plan in self._plans_without_seeds(learners)
            for seed in self.seeds
        ]
        if len({plan.run.name for plan in plans}) < len(plans):
            raise InputError("two runs would have one name. List each value once, and give like environments a `name`.")
        return plans


def shipped_experiments() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in SHIPPED.iterdir() if entry.name.endswith(".toml"))


def _located(entry: Any, folder: Path) -> Any:
    """An entry of an experiment file, with the path of any maze, learner or method that is in the file's `folder`."""
    if isinstance(entry, dict):
        keys_of_files = ("id", "method", "environment")
        return {key: _located(value, folder) if key in keys_of_files else value for key, value in entry.items()}
    if not isinstance(entry, str) or entry.lower() in (*LEARNERS, *SHIPPED_METHODS):
        return entry
    file = split_code(entry)[0] if names_code(entry) else entry
    # Path.is_file would raise on a name that is too long.
    return str(folder / entry) if os.path.isfile(folder / file) else entry  # noqa: PTH113


def _document(source: str | Path) -> dict[str, Any]:
    path = Path(source)
    if str(source) in shipped_experiments():
        return {"name": str(source)} | tomllib.loads((SHIPPED / f"{source}.toml").read_text(encoding="utf-8"))
    if not path.suffix and not path.exists():
        raise unknown("experiment file or shipped experiment", str(source), shipped_experiments())
    try:
        document = {"name": path.stem} | tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}.") from None
    for key in document.keys() & {"environments", "learners", "compactions", "phases"}:
        document[key] = [_located(entry, path.parent) for entry in _as_list(document[key])]
    return document


def _narrowed(kind: str, offered: Mapping[str, Any], wanted: Sequence[str]) -> list[Any]:
    """The `offered` values whose names are `wanted`, in any case."""
    by_lower_case = {name.lower(): value for name, value in offered.items()}
    for name in wanted:
        if name.lower() not in by_lower_case:
            raise unknown(f"{kind} in this experiment named", name, offered)
    return [value for name, value in by_lower_case.items() if name in map(str.lower, wanted)]


def load_grid(
    source: str | Path | Mapping[str, Any],
    *,
    learners: Sequence[str] = (),
    environments: Sequence[str] = (),
    **overrides: Any,
) -> Grid:
    """The grid of a TOML file, a shipped name or a dictionary, narrowed to some learners and environments."""
    document = dict(source) if isinstance(source, Mapping) else _document(source)
    with naming("the experiment" if isinstance(source, Mapping) else source):
        grid = Grid.checked(document | {key: value for key, value in overrides.items() if value is not None})
    if overrides.get("trials") is not None:
        uniform = [entry.model_copy(update={"trials": None}) for entry in grid.environments]
        grid = grid.model_copy(update={"environments": uniform})
    changes = {}
    if learners:
        changes["learners"] = _narrowed("learner", {recipe.name: recipe for recipe in grid.recipes()}, learners)
    if environments:
        entries = {entry.title: entry for entry in grid.environments}
        changes["environments"] = _narrowed("environment", entries, environments)
    return grid.model_copy(update=changes)
