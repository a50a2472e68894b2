"""The records that a store takes and gives: a run, with some or all of what belongs to it."""

import hashlib
import platform
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from itertools import groupby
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
from alcs_db.rules.rule_tables import HISTORY, RULES
from alcs_db.rules.transitions import TRANSITIONS

FINAL = "final"
_RULE_NO = RULES.field("rule_no").type
# The figures of a rule that a compaction may change, with their types.
CHANGEABLE_FIGURES = {name: RULES.field(name).type for name in ("reward", "immediate_reward", "reward_b", "numerosity")}
VERDICTS = pa.schema(
    {"rule_no": _RULE_NO, "kept": pa.bool_(), "reason": pa.string(), "subsumer": _RULE_NO, **CHANGEABLE_FIGURES}
)
METRICS = pa.schema({"label": pa.string(), "trial": pa.int64(), "name": pa.string(), "value": pa.float64()})
RUN_TABLES = {"metrics": METRICS, "transitions": TRANSITIONS, "ancestors": ANCESTORS}  # the tables of a RunRecord


def check_name(name: str, kind: str = "run name") -> str:
    """The name, if it can be stored as this `kind` of name."""
    check_text(name, kind)
    if kind == "run name" and ":" in name:
        raise InputError(f"A run name cannot have a colon, which starts the label in RUN:LABEL: {name!r}.")
    return name


def reference_of(row: Mapping[str, Any]) -> str:
    """The RUN:LABEL of a row of the `populations` view."""
    return f"{row['run']}:{row['label']}"


def split_reference(reference: str) -> tuple[str, str]:
    """RUN:LABEL as its two parts. RUN alone means RUN:final."""
    name, _, label = reference.partition(":")
    return name, label or FINAL


def derived_label(source: str, ending: str) -> str:
    """The label of a population that is made from the one labelled `source`, such as cracs or cracs.cover."""
    return ending if source == FINAL else f"{source}.{ending}"


def now() -> datetime:
    """The present time in UTC, as every stored time is."""
    return datetime.now(UTC).replace(tzinfo=None)


@cache
def installed_versions() -> dict[str, str]:
    packages = ("alcs-db", "duckdb", "numpy", "numba", "gymnasium")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


Tag = Annotated[str, AfterValidator(lambda tag: check_name(tag, "tag"))]


class Phase(Checked):
    """A stretch of a run's trials, with its own environment and parameters."""

    trials: Annotated[Count, Field(ge=1)]
    environment: EnvironmentSpec
    parameters: dict[str, JsonValue]


class Schedule(Checked):
    """When a run stops, when it is compacted, and how its trials change as it goes."""

    until: list[str] = Field(default_factory=list)  # the conditions on which it stops
    compact_every: Annotated[Count, Field(ge=1)] | None = None
    compact_with: str | None = None
    alternate: bool = False  # between exploiting and exploring
    # A run records the parameters of its first phase, and the environment of its last.
    phases: list[Phase] = Field(default_factory=list)

    def route(self) -> dict[str, Any] | None:
        """The record of the first phase's environment, with an id that names the later ones too."""
        visited = [name for name, _ in groupby(phase.environment.id for phase in self.phases)]
        return self.phases[0].environment.document() | {"id": " → ".join(visited)} if visited else None

    def summary(self) -> dict[str, str]:
        """The parts of the schedule that are set, each in a few words."""
        texts = {}
        if self.until:
            texts["until"] = " or ".join(self.until)
        if self.phases:
            texts["phases"] = ", then ".join(self._phases_in_words())
        if self.alternate:
            texts["alternate"] = "true"
        if self.compact_every:
            texts["compact_every"] = f"{self.compact_every} with {self.compact_with}"
        return texts

    def _phases_in_words(self) -> Iterator[str]:
        """Each phase's trials and environment, with the settings in which it differs from the phase before."""
        previous = None
        for phase in self.phases:
            settings = {**phase.parameters, "slip": phase.environment.slip}
            words = [f"{phase.trials} in {phase.environment.id}"]
            if previous is not None:
                words += [f"{name}={value}" for name, value in settings.items() if previous.get(name) != value]
            yield " ".join(words)
            previous = settings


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
    process: str | None = None  # the machine and process that are writing the run
    schedule: Schedule | None = None
    stopped_by: str | None = None  # the condition that ended the run before its `trials`
    unrecorded_steps: Count | None = None  # the steps that came when its record of transitions was full

    def but(self, **changes: Any) -> "Run":
        """The same run with these `changes` to its fields."""
        return Run.checked({**dict(self), **changes})


class Placement(Checked):
    """The environment that an imported run is given afterwards, with the names of its attributes and actions."""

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

    @property
    def tables(self) -> dict[str, pa.Table]:
        return self.population.tables


@dataclass(frozen=True)
class Compaction:
    """A population that is made from another of the same run, by a verdict on each rule that changes."""

    source: str
    method: str
    settings: Mapping[str, Any]
    verdicts: pa.Table  # VERDICTS, by rule number. A rule without one is kept as it is.

    @property
    def tables(self) -> dict[str, pa.Table]:
        return {"verdicts": self.verdicts}

    def apply(self, source: Population) -> Population:
        """The rules of the `source` that are kept, with the figures that the verdicts give them."""
        numbers, judged = source.rules["rule_no"], self.verdicts["rule_no"]
        verdicts = self.verdicts.take(pc.index_in(numbers, judged))  # a row for each rule, null if it has no verdict
        rules = source.rules
        for name in CHANGEABLE_FIGURES:
            rules = rules.set_column(rules.column_names.index(name), name, pc.coalesce(verdicts[name], rules[name]))
        return replace(source, rules=rules).keep(numbers.filter(verdicts["kept"].fill_null(True)).to_numpy())


@dataclass(frozen=True)
class RunRecord:
    """A run, with some or all of its populations by label, and its own tables."""

    run: Run
    populations: Mapping[str, Snapshot | Compaction] = field(default_factory=dict)  # sources first
    metrics: pa.Table = field(default_factory=cache(METRICS.empty_table))
    transitions: pa.Table = field(default_factory=cache(TRANSITIONS.empty_table))  # seen in training
    ancestors: pa.Table = field(default_factory=cache(ANCESTORS.empty_table))  # added to those that the store has

    def population(self, label: str) -> Population:
        """The rules of the population with this `label`."""
        if label not in self.populations:
            raise unknown(f"population in {self.run.name} labelled", label, self.populations)
        entry = self.populations[label]
        return entry.population if isinstance(entry, Snapshot) else entry.apply(self.population(entry.source))


def metric_rows(values: Mapping[str, float | None], *, label: str | None = None, trial: int | None = None) -> pa.Table:
    """Rows of METRICS for the `values` that are not None."""
    rows = [
        {"label": label, "trial": trial, "name": name, "value": float(value)}
        for name, value in values.items()
        if value is not None
    ]
    return pa.Table.from_pylist(rows, METRICS)


def _canonical_bytes(values: pa.Array) -> Iterable[bytes]:
    """Bytes that are the same for the same values, however Arrow holds them."""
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
        if len(values):
            skipped_bytes = values.offset * np.dtype(np.int32).itemsize  # a slice shares the buffers of its array
            bounds = np.frombuffer(offsets, np.int32, len(values) + 1, skipped_bytes)
            yield np.diff(bounds).tobytes()
            yield bytes(memoryview(characters or b"")[bounds[0] : bounds[-1]])
    else:
        yield (values.to_numpy(zero_copy_only=False) + 0).tobytes()  # + 0 turns -0.0 into 0.0


def content_hash(entry: Snapshot | Compaction, source_hash: str = "") -> str:
    """The SHA-256 of a population's rules, or of a compaction's source and verdicts.

    Columns that are all null do not count, so a revision can add one without changing any hash. Nor does history,
    which belongs to the run and not to the rules.
    """
    digest = hashlib.sha256(source_hash.encode())
    for name, table in entry.tables.items():
        for column in sorted(set(table.column_names) - set(HISTORY.names)):
            if (values := table[column]).null_count < table.num_rows:
                digest.update(f"{name}.{column}:{table.num_rows}".encode())
                for piece in _canonical_bytes(values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()):
                    digest.update(piece)
    return digest.hexdigest()
