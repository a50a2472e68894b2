"""What a store takes and gives: a run, with some or all of what belongs to it."""

import hashlib
import platform
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from itertools import groupby, pairwise
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field, JsonValue, NaiveDatetime

from alcs_db.checking import Checked
from alcs_db.errors import InputError, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.history import ANCESTORS
from alcs_db.rules.limits import check_text
from alcs_db.rules.parameters import Count
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import HISTORY
from alcs_db.rules.transitions import TRANSITIONS

FINAL = "final"
CHANGEABLE = {"reward": pa.float64(), "immediate_reward": pa.float64(), "reward_b": pa.float64()}
CHANGEABLE |= {"numerosity": pa.int64()}
VERDICTS = pa.schema(
    {"rule_no": pa.int32(), "kept": pa.bool_(), "reason": pa.string(), "subsumer": pa.int32(), **CHANGEABLE}
)
METRICS = pa.schema({"label": pa.string(), "trial": pa.int64(), "name": pa.string(), "value": pa.float64()})
OF_RUNS = {"metrics": METRICS, "transitions": TRANSITIONS, "ancestors": ANCESTORS}  # the tables of a RunRecord


def check_name(name: str, kind: str = "run name") -> str:
    check_text(name, kind)
    if kind == "run name" and ":" in name:
        raise InputError(f"A run name cannot have a colon, which starts the label in RUN:LABEL: {name!r}.")
    return name


def split_reference(reference: str) -> tuple[str, str]:
    name, _, label = reference.partition(":")
    return name, label or FINAL


def derived_label(source: str, own: str) -> str:
    return own if source == FINAL else f"{source}.{own}"


def now() -> datetime:
    """In UTC, as every stored time is."""
    return datetime.now(UTC).replace(tzinfo=None)


@cache
def installed_versions() -> dict[str, str]:
    packages = ("alcs-db", "duckdb", "numpy", "numba", "gymnasium")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


Tag = Annotated[str, AfterValidator(lambda tag: check_name(tag, "tag"))]


class Phase(Checked):
    """A stretch of a run, with all that holds in it."""

    trials: Annotated[Count, Field(ge=1)]
    environment: EnvironmentSpec
    parameters: dict[str, JsonValue]


class Schedule(Checked):
    """What happens to a run as it goes."""

    until: list[str] = Field(default_factory=list)  # the conditions on which it stops
    compact_every: Annotated[Count, Field(ge=1)] | None = None
    compact_with: str | None = None
    alternate: bool = False  # between exploiting and exploring
    phases: list[Phase] = Field(
        default_factory=list
    )  # the run's parameters are the first's, its environment the last's

    def route(self) -> dict[str, Any] | None:
        """The record of the first phase's environment, with an id that names the later ones too."""
        visited = [name for name, _ in groupby(phase.environment.id for phase in self.phases)]
        return self.phases[0].environment.document() | {"id": " → ".join(visited)} if visited else None

    def summary(self) -> dict[str, str]:
        """What tells it from another, in few words."""
        phases = [f"{self.phases[0].trials} in {self.phases[0].environment.id}"] if self.phases else []
        for last, phase in pairwise(self.phases):
            before, after = ({**one.parameters, "slip": one.environment.slip} for one in (last, phase))
            changes = "".join(f" {name}={value}" for name, value in after.items() if before.get(name) != value)
            phases.append(f"{phase.trials} in {phase.environment.id}{changes}")
        found = {
            "until": " or ".join(self.until),
            "phases": ", then ".join(phases),
            "alternate": "true" * self.alternate,
        }
        found["compact_every"] = f"{self.compact_every} with {self.compact_with}" if self.compact_every else ""
        return {name: text for name, text in found.items() if text}


class Run(Checked):
    """One training or one import."""

    name: Annotated[str, AfterValidator(check_name)]
    status: Literal["running", "interrupted", "failed", "finished", "imported"]
    uuid: str = Field(default_factory=lambda: str(uuid.uuid4()))  # the same in every store that holds the run
    learner: str | None = None
    code: str | None = None  # of a user's own learner, as file.py:Name or module:Name. `versions` has its hash.
    environment: EnvironmentSpec | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    seed: Count | None = None
    trials: Count | None = None
    checkpoint_every: Count | None = None
    experiment: str | None = None
    origin: str | None = None  # the population or file that it came from
    attribute_names: list[str] | None = None
    action_names: list[str] | None = None
    tags: list[Tag] = Field(default_factory=list)
    note: str | None = None
    error: str | None = None
    versions: dict[str, str] = Field(default_factory=installed_versions)
    started_at: NaiveDatetime = Field(default_factory=now)
    finished_at: NaiveDatetime | None = None
    seconds: float | None = None
    process: str | None = None  # the one that is writing it
    schedule: Schedule | None = None
    stopped_by: str | None = None  # the condition that ended it before its `trials`
    unrecorded_steps: Count | None = None  # those that found its record of transitions full

    def but(self, **changes: Any) -> "Run":
        """The same run with these `changes` to its fields."""
        return Run.checked({**dict(self), **changes})


class Placement(Checked):
    """The environment that an imported run is given afterwards."""

    environment: EnvironmentSpec
    attribute_names: list[str] | None = None
    action_names: list[str] | None = None

    @classmethod
    def of(cls, run: Run) -> "Placement":
        return cls.checked({name: getattr(run, name) for name in cls.model_fields})


@dataclass(frozen=True)
class Snapshot:
    """A population as a learner or a file gave it."""

    population: Population
    trial: int | None = None
    checkpoint: Mapping[str, Any] | None = None  # what its learner needs to go on exactly


@dataclass(frozen=True)
class Compaction:
    """A population made from another of the same run."""

    source: str
    method: str
    settings: Mapping[str, Any]
    verdicts: pa.Table  # VERDICTS, by rule number. A rule without one is kept as it is.

    def apply(self, source: Population) -> Population:
        numbers, judged = source.rules["rule_no"], self.verdicts["rule_no"]
        verdicts = self.verdicts.take(pc.index_in(numbers, judged))
        rules = source.rules
        for name in CHANGEABLE:
            rules = rules.set_column(rules.column_names.index(name), name, pc.coalesce(verdicts[name], rules[name]))
        return replace(source, rules=rules).keep(numbers.filter(verdicts["kept"].fill_null(True)).to_numpy())


@dataclass(frozen=True)
class RunRecord:
    run: Run
    populations: Mapping[str, Snapshot | Compaction] = field(default_factory=dict)  # sources first
    metrics: pa.Table = field(default_factory=cache(METRICS.empty_table))
    transitions: pa.Table = field(default_factory=cache(TRANSITIONS.empty_table))  # seen in training
    ancestors: pa.Table = field(default_factory=cache(ANCESTORS.empty_table))  # added to those that the store has

    def population(self, label: str) -> Population:
        if label not in self.populations:
            raise unknown(f"population in {self.run.name} labelled", label, self.populations)
        entry = self.populations[label]
        return entry.population if isinstance(entry, Snapshot) else entry.apply(self.population(entry.source))


def metric_rows(values: Mapping[str, float | None], *, label: str | None = None, trial: int | None = None) -> pa.Table:
    rows = [
        {"label": label, "trial": trial, "name": name, "value": float(value)}
        for name, value in values.items()
        if value is not None
    ]
    return pa.Table.from_pylist(rows, METRICS)


def _canonical_bytes(values: pa.Array) -> Iterable[bytes]:
    """The same bytes for the same values, however Arrow holds them."""
    if values.null_count:
        yield np.packbits(values.is_valid().to_numpy(zero_copy_only=False)).tobytes()
        values = values.drop_null()
    else:
        yield np.packbits(np.ones(len(values), bool)).tobytes()
    if pa.types.is_list(values.type):
        yield np.diff(values.offsets.to_numpy()).tobytes()
        yield from _canonical_bytes(values.flatten())
    elif pa.types.is_string(values.type):
        _, offsets, characters = values.buffers()
        ends = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset) if len(values) else np.zeros(1, int)
        yield np.diff(ends).tobytes()
        yield bytes(memoryview(characters or b"")[ends[0] : ends[-1]])
    else:
        yield (values.to_numpy(zero_copy_only=False) + 0).tobytes()  # + 0 turns -0.0 into 0.0


def content_hash(entry: Snapshot | Compaction, source_hash: str = "") -> str:
    """SHA-256 of a population's rules, or of a compaction's source and verdicts.

    Columns that are all null do not count, so a revision can add one without changing any hash. Nor does history,
    so a seed gives the hash that it gave before there was any.
    """
    digest = hashlib.sha256(source_hash.encode())
    tables = entry.population.tables if isinstance(entry, Snapshot) else {"verdicts": entry.verdicts}
    for name, table in tables.items():
        for column in sorted(set(table.column_names) - set(HISTORY.names)):
            if (values := table[column]).null_count < table.num_rows:
                digest.update(f"{name}.{column}:{table.num_rows}".encode())
                for piece in _canonical_bytes(values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()):
                    digest.update(piece)
    return digest.hexdigest()
