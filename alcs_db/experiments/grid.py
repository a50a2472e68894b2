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
from alcs_db.policies.building import label_for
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


_Some = BeforeValidator(_as_list)
_Method = BeforeValidator(lambda value: value if isinstance(value, dict) else {"method": value})


_Budget = BeforeValidator(
    lambda value: {} if value is True else value if isinstance(value, dict) else {"max_rules": value}
)


def _policy_list(value: Any) -> Any:
    return [] if value is False else _as_list(value)


class PlannedPolicy(PolicyOptions):
    label: str | None = None


class PlannedPhase(Checked):
    """What it does not say stays as it was in the phase before."""

    trials: Annotated[Count, Field(ge=1)] | None = None
    environment: AnyGridEnvironment | None = None
    slip: Share | None = None
    parameters: dict[str, ParameterValue] = Field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    run: Run
    environments: Sequence[Environment]  # of its phases


class Grid(Checked):
    name: str
    learners: Annotated[list[Any], Field(min_length=1), _Some]
    environments: Annotated[list[AnyGridEntry], Field(min_length=1), _Some]
    slip: Annotated[list[Share], Field(min_length=1), _Some] = Field([0.0])  # of the mazes
    trials: Annotated[list[Count | None], Field(min_length=1), _Some] = Field([None])
    seeds: Annotated[list[Count], Field(min_length=1), BeforeValidator(_seed_list)] = Field([1])
    parameters: dict[str, Annotated[list[ParameterValue], Field(min_length=1), _Some]] = Field(default_factory=dict)
    compactions: Annotated[list[Annotated[dict[str, Any], _Method]], _Some] = Field([{"method": "cracs"}])
    policies: Annotated[list[Annotated[PlannedPolicy, _Budget]], BeforeValidator(_policy_list)] = Field([])
    evaluation_trials: Count = EXPLOIT_TRIALS
    tags: list[Tag] = Field(default_factory=list)
    until: Annotated[list[str], _Some] = Field(default_factory=list)
    phases: list[PlannedPhase] = Field(default_factory=list)
    preset: str | None = None
    alternate: bool = False

    def recipes(self) -> list[Recipe]:
        recipes = list(dict.fromkeys(map(learner_named, self.learners)))
        if len({recipe.name.lower() for recipe in recipes}) < len(recipes):
            raise InputError("learners: two have one name. Give one of the classes a `name` of its own.")
        return recipes

    def requests(self) -> dict[str, CompactionRequest]:
        """By their labels."""
        with naming("compactions"):
            requests = {one.label or one.method.label: one for one in map(CompactionRequest.of, self.compactions)}
        if len(requests.keys() - {FINAL}) < len(self.compactions):
            raise InputError("compactions: each needs a label of its own.")
        return requests

    def policy_options(self) -> dict[str, PolicyOptions]:
        """By their labels."""
        found = {
            check_name(one.label or label_for(FINAL, one), "label"): PolicyOptions(**one.model_dump(exclude={"label"}))
            for one in self.policies
        }
        if len(found.keys() - {FINAL, *self.requests()}) < len(self.policies):
            raise InputError("policies: each needs a label of its own.")
        return found

    def _places(self) -> Iterator[tuple[str, Environment, GridEntry]]:
        for place in self.environments:
            still = under_preset(place.made, self.preset)
            name = (place.name or still.spec.id).replace(":", "-")
            for slip in self.slip if maze_of(still) and "slip" in self.model_fields_set else [None]:
                varies = slip is not None and len(self.slip) > 1
                yield (
                    f"{name}/slip={slip:g}" if varies else name,
                    still if slip is None else make_environment(still, slip=slip),
                    place,
                )

    def _settings(self, recipe: Recipe, entry: GridEntry) -> Iterator[tuple[str, dict[str, Any]]]:
        """A parameter that a learner lacks does not multiply its runs."""
        known = recipe.kind.Parameters.model_fields
        given = self.parameters | {name: [value] for name, value in entry.parameters.items()}
        usable = {name: values for name, values in given.items() if name in known}
        for values in product(*usable.values()):
            chosen = dict(zip(usable, values, strict=True))
            yield "".join(f"/{name}={value}" for name, value in chosen.items() if len(usable[name]) > 1), chosen

    def _phased(self, first: Run, recipe: Recipe, place: Environment, chosen: dict[str, Any]) -> Plan:
        places, phases, slip = [], [], place.spec.slip
        for number, phase in enumerate(self.phases, 1):
            with naming(f"phase {number}"):
                last, slip = place, slip if phase.slip is None else phase.slip
                place = under_preset(phase.environment.made, self.preset) if phase.environment else place
                place = make_environment(place, slip=slip) if maze_of(place) or phase.slip else place
                if (len(place.alphabets), place.actions) != (len(last.alphabets), last.actions) or place.spec.log:
                    raise InputError(
                        f"the rules of {last.spec.id} cannot go on in {place.spec.id}. "
                        "Phases need the same attributes and actions, and no logs."
                    )
                known = recipe.kind.Parameters.model_fields
                chosen = chosen | {name: value for name, value in phase.parameters.items() if name in known}
                values = {"trials": phase.trials or first.trials, "environment": place.spec}
                phases.append(
                    Phase.checked(
                        values | {"parameters": recipe.kind.starting_parameters(place, chosen, None, self.preset)}
                    )
                )
                places.append(place)
        run = first.but(
            schedule=(first.schedule or Schedule()).model_copy(update={"phases": phases}),
            trials=sum(phase.trials for phase in phases),
            parameters=phases[0].parameters,
            environment=place.spec,
            attribute_names=place.attribute_names,
            action_names=place.action_names,
        )
        return Plan(run, places)

    def named_parameters(self) -> list[str]:
        """Those that it sets anywhere: for all runs, for a phase, or for an environment."""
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

    def plans(self) -> list[Plan]:
        self._check(learners := self.recipes())
        places, plans = list(self._places()), []
        shared: dict[str, Any] = {"experiment": check_name(self.name), "tags": check_new_tags(self.tags)}
        until = Stopping(self.until).texts
        for learner, (where, place, entry) in product(learners, places):
            lengths = self.trials if entry.trials is None else [entry.trials]
            alternate = self.alternate if entry.alternate is None else entry.alternate
            shared["schedule"] = Schedule(until=until, alternate=alternate) if until or alternate else None
            for trials, (how, chosen) in product(lengths, self._settings(learner, entry)):
                name = f"{self.name}/{learner.name}/{where}{f'/trials={trials}' * (len(lengths) > 1)}{how}"
                planned = None if entry.passes else trials
                run = planned_run(learner, place, chosen, preset=self.preset, trials=planned, **shared)
                plan = self._phased(run, learner, place, chosen) if self.phases else Plan(run, [place])
                for seed in self.seeds:
                    run = plan.run.but(name=check_new_name(f"{name}/{seed}"), seed=seed, uuid=str(uuid4()))
                    plans.append(Plan(run, plan.environments))
        if len({plan.run.name for plan in plans}) < len(plans):
            raise InputError("two runs would have one name. List each value once, and give like environments a `name`.")
        return plans


def shipped_experiments() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in SHIPPED.iterdir() if entry.name.endswith(".toml"))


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

    def beside(entry: Any) -> Any:
        """A maze, a learner or a method is looked for beside the experiment file."""
        if isinstance(entry, dict):
            return {
                key: beside(value) if key in ("id", "method", "environment") else value for key, value in entry.items()
            }
        if not isinstance(entry, str) or entry.lower() in (*LEARNERS, *SHIPPED_METHODS):
            return entry
        file = split_code(entry)[0] if names_code(entry) else entry
        return str(path.parent / entry) if os.path.isfile(path.parent / file) else entry  # noqa: PTH113

    for key in document.keys() & {"environments", "learners", "compactions", "phases"}:
        document[key] = [beside(entry) for entry in _as_list(document[key])]
    return document


def _narrowed(kind: str, offered: Mapping[str, Any], wanted: Sequence[str]) -> list[Any]:
    by_folded = {name.lower(): value for name, value in offered.items()}
    for name in wanted:
        if name.lower() not in by_folded:
            raise unknown(f"{kind} in this experiment named", name, offered)
    return [value for name, value in by_folded.items() if not wanted or name in map(str.lower, wanted)]


def load_grid(
    source: str | Path | Mapping[str, Any],
    *,
    learners: Sequence[str] = (),
    environments: Sequence[str] = (),
    **overrides: Any,
) -> Grid:
    """From a TOML file, a shipped name or a dictionary; narrowed to some learners and environments."""
    document = dict(source) if isinstance(source, Mapping) else _document(source)
    with naming("the experiment" if isinstance(source, Mapping) else source):
        grid = Grid.checked(document | {key: value for key, value in overrides.items() if value is not None})
    if overrides.get("trials") is not None:
        uniform = [place.model_copy(update={"trials": None}) for place in grid.environments]
        grid = grid.model_copy(update={"environments": uniform})
    changes = {}
    if learners:
        changes["learners"] = _narrowed("learner", {recipe.name: recipe for recipe in grid.recipes()}, learners)
    if environments:
        places = {place.title: place for place in grid.environments}
        changes["environments"] = _narrowed("environment", places, environments)
    return grid.model_copy(update=changes)
