"""The interface of a store. A file and a server each supply five methods, and the rest are built on those."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatchcase
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from alcs_db.errors import InputError, NotFoundError, unknown
from alcs_db.paths import user_path
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions
from alcs_db.shell import quoted
from alcs_db.store import old_records
from alcs_db.store.records import FINAL, Placement, Run, RunRecord, split_reference
from alcs_db.store.scripts import script
from alcs_db.store.selectors import FILTER, FILTERABLE, GROUP, PATTERN, filters_in, fitting_labels

if TYPE_CHECKING:  # importing SQLAlchemy would slow the start of every command
    import sqlalchemy as sa

Query: TypeAlias = "str | sa.Executable | sa.FromClause"
Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Values = Mapping[str, Any] | Sequence[Any] | None
_RULES_PER_READ = 50_000
_OVERHEAD_OF_RUN = 100  # a run's record and metrics count as so many rules


def free_name(wanted: str, taken: Container[str]) -> str:
    """The wanted name, or else the first free one of NAME-2, NAME-3 and so on."""
    name, number = wanted, 1
    while name in taken:
        number += 1
        ending = f"-{number}"
        name = wanted[: MAX_NAME_LENGTH - len(ending)] + ending
    return name


def batches(items: Sequence[Item], sizes: Sequence[int], most: int) -> Iterator[list[Item]]:
    """The items in consecutive batches whose sizes add up to at most `most`. A larger item is a batch by itself."""
    batch: list[Item] = []
    total = 0
    for item, size in zip(items, sizes, strict=True):
        if batch and total + size > most:
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def name_list(names: str | Sequence[str]) -> list[str]:
    """One name or several, as a list without repeats."""
    if isinstance(names, Run | Population):
        raise InputError(f"Give a name, such as run.name or 'RUN:LABEL', in place of the {type(names).__name__}.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


class Store(ABC):
    """Runs and their populations, in a file or behind a server. `alcs.open_store` gives one."""

    @abstractmethod
    def _answer(self, query: str, parameters: Values, allow_cut: bool = False) -> Rows:
        """Run a read-only query that is given as text."""

    @abstractmethod
    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        """Read whole `runs`. Given `labels`, read only the populations with those labels, and their sources."""

    @abstractmethod
    def write(self, records: Sequence[RunRecord], *, create: bool = True) -> int:
        """Store all of the `records` or none. What is there already is skipped. Gives the populations added.

        Without `create`, a run that has been deleted stays so, and the error is a DeletedError.
        """

    @abstractmethod
    def delete(self, runs: str | Sequence[str]) -> None:
        """Delete `runs`, with their populations and metrics; or, given as RUN:LABEL, compactions or policies."""

    @abstractmethod
    def annotate(
        self,
        runs: str | Sequence[str],
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
        placement: Placement | None = None,
    ) -> None:
        """Change the tags, the note or the environment of runs.

        Args:
            runs: The names of the runs.
            add_tags: The tags to give each run.
            remove_tags: The tags to take from each run.
            note: Replaces each run's note. An empty one removes it.
            placement: A new environment, as `alcs.set_environment` gives it.
        """

    def sql(self, query: Query, parameters: Values = None, *, allow_cut: bool = False) -> Rows:
        """Run a read-only query.

        Args:
            query: DuckDB's SQL, or a SQLAlchemy statement over `alcs.tables`.
            parameters: Values for `?` or `$name`, or for a statement's `bindparam`.
            allow_cut: Take the first rows of a result that passes a server's limit, in place of an error.
        """
        if isinstance(query, str):
            return self._answer(query, parameters, allow_cut)

        from alcs_db.store.engine import run_statement

        return run_statement(partial(self._answer, allow_cut=allow_cut), query, parameters)

    def engine(self) -> "sa.Engine":
        """A read-only SQLAlchemy engine, as `pandas.read_sql` takes. It holds the store only while a query runs."""
        from alcs_db.store.engine import engine_over

        return engine_over(self._answer)

    def reading(self) -> AbstractContextManager[object]:
        """A block whose reads share the cost of opening the store. Other writers may have to wait until it ends."""
        return nullcontext()

    def __repr__(self) -> str:
        return f"<Store {self}>"

    def output_path(self, path: str | Path) -> Path:
        """The `path` to write a result to, unless it is the store's own."""
        path = user_path(path)
        if str(path.resolve()) == str(self):
            raise InputError(f"{path} is the name of a store. Choose another for the output.")
        return path

    def names(self) -> set[str]:
        """The names of all runs; none if the store has yet to be created."""
        try:
            return set(self.sql("SELECT name FROM run")["name"])
        except NotFoundError:
            return set()

    def run(self, name: str) -> Run:
        """The record of the run with this `name`."""
        return self.read([name], labels=[])[0].run

    def population(self, reference: str) -> Population:
        """The population that a `reference` names: RUN:LABEL, or RUN for RUN:final."""
        name, label = split_reference(reference)
        [record] = self.read([name], [label])
        if label not in record.populations:
            self.resolve([reference])  # which raises the most helpful error, unless the label is a pattern
        return self.population_in(record, label)

    def population_in(self, record: RunRecord, label: str) -> Population:
        """The population with this `label` in a `record` from this store, which can look up what its run met."""
        return record.population(label).with_record(partial(self._steps_from, record.run.uuid))

    def _steps_from(self, run_uuid: str, perceptions: Sequence[Perception] | None) -> Rows:
        """The steps that a run met. It is found by its uuid, since its name may have passed to another run by now."""
        wanted = None if perceptions is None else list(map(list, perceptions))
        return self.sql(script("store/steps_from"), {"uuid": run_uuid, "perceptions": wanted})

    def transitions(self, run: str) -> Transitions | None:
        """The transitions that a `run` met in training, if it kept a record of them."""
        query = "SELECT perception, action, next_perception FROM transitions WHERE run = ? ORDER BY ALL"
        rows = self.sql(query, [run])
        return Transitions.seen(rows["perception"], rows["action"], rows["next_perception"]) if len(rows) else None

    def perceptions(self, run: str) -> dict[Perception, int]:
        """The perceptions at which a `run` acted in training, each with its number of steps, most first."""
        return {tuple(row["perception"]): row["steps"] for row in self.sql(script("store/perceptions"), {"run": run})}

    def populations_of(self, runs: str | Sequence[str]) -> Rows:
        """The rows of the `populations` view for these `runs`, oldest first."""
        return self.sql("FROM populations_of_runs(?) ORDER BY population_id", [name_list(runs)])

    def stream(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> Iterator[list[RunRecord]]:
        """What `read` gives for `runs` and `labels`, a few at a time, so that memory stays small."""
        names = name_list(runs)
        if len(names) == 1:  # a run is never split, so its size does not matter
            yield self.read(names, labels)
            return
        rows = self.sql(script("store/sizes_of_runs"), {"runs": names})
        rules = dict(zip(rows["run"], rows["snapshot_rules"], strict=True))
        sizes = [(rules.get(name) or 0) + _OVERHEAD_OF_RUN for name in names]
        for batch in batches(names, sizes, _RULES_PER_READ):
            yield self.read(batch, labels)

    def resolve(self, references: Sequence[str]) -> list[dict[str, Any]]:
        """The row of the `populations` view for each of the `references`, or for each that a group stands for."""
        wanted: list[tuple[str, str]] = []  # each is the name of a run, and a label or a pattern of labels
        rows_of_run: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # by name and label
        with self.reading():
            for reference in references:
                selector, label = self.split(reference)
                wanted += [(name, label) for name in self.group(selector)]
            for row in self.populations_of([name for name, _ in wanted]):
                rows_of_run[row["run"]][row["label"]] = row
        chosen: dict[tuple[str, str], dict[str, Any]] = {}
        for name, wanted_label in wanted:
            labels = fitting_labels(wanted_label, list(rows_of_run[name]))
            if not labels:
                raise self._no_such_population(name, wanted_label, list(rows_of_run[name]))
            chosen |= {(name, label): rows_of_run[name][label] for label in labels}
        return list(chosen.values())

    def _no_such_population(self, name: str, label: str, stored_labels: Sequence[str]) -> NotFoundError:
        if not stored_labels:
            run = self.run(name)  # which raises its own error if there is no such run
            return NotFoundError(f"The run {name} is {run.status} and has no population yet.")
        if label == POLICY:
            return NotFoundError(f"{name} has no policy yet. Make it with: alcs policy {quoted(name)}")
        return unknown("population", f"{name}:{label}", [f"{name}:{stored}" for stored in stored_labels])

    def one(self, reference: str) -> dict[str, Any]:
        """The row of the `populations` view for a `reference` that must mean one population."""
        rows = self.resolve([reference])
        if len(rows) > 1:
            raise InputError(f"{reference} stands for {len(rows):,} populations. Name one.")
        return rows[0]

    def is_group(self, reference: str) -> bool:
        """Whether a `reference` has a pattern or filters, and is not the name of a run or of a population."""
        name, label = split_reference(reference)
        if GROUP.search(name) and name not in self.names():
            return True
        if not PATTERN.search(label):
            return False
        return not len(self.sql("FROM populations WHERE run = ? AND label = ?", [name, label]))

    def split(self, reference: str) -> tuple[str, str]:
        """A `reference` as its runs and its label. In filters, a colon may also belong to a tag or to an id."""
        if not (":" in reference and FILTER.match(reference) and self.is_group(split_reference(reference)[0])):
            return split_reference(reference)
        # Any colon may start the label, or none may. The right reading is the one that some population fits.
        colons = [position for position, character in enumerate(reference) if character == ":"]
        readings = [(reference[:colon], reference[colon + 1 :] or FINAL) for colon in colons]
        fitting = [
            (selector, label)
            for selector, label in [*readings, (reference, FINAL)]
            if self._filtered(selector, having_label=label)
        ]
        if len(fitting) > 1:
            raise InputError(f"{reference} can mean {' or '.join(f'{label} of {runs}' for runs, label in fitting)}.")
        return fitting[0] if fitting else readings[-1]

    def _filtered(self, selector: str, having_label: str | None = None) -> list[str]:
        """The names of the runs that pass a selector's filters."""
        filters = filters_in(selector)
        tags = [value for key, value in filters if key == "tag"]
        parameters = {key: value for key, value in filters if key != "tag"}
        rows = self.runs(
            learner=parameters.pop("learner", None),
            environment=parameters.pop("environment", None),
            experiment=parameters.pop("experiment", None),
            tags=tags,
            parameters=parameters,
        )
        return [row["run"] for row in rows if having_label is None or fitting_labels(having_label, row["populations"])]

    def group(self, selector: str) -> list[str]:
        """The runs that fit a `selector`: a name, a pattern, or filters such as experiment=x,learner=bacs,beta=0.1."""
        if not self.is_group(selector):
            old_records.warn_if_name_hides_a_group(selector)
            return [selector]
        if not FILTER.match(selector):
            return self.select([selector])
        if not (names := self._filtered(selector)):
            raise NotFoundError(f"No run fits {selector}. `alcs runs` shows their tags and experiments.")
        return names

    def select(
        self, patterns: Sequence[str] = (), *, tags: Sequence[str] = (), experiment: str | None = None
    ) -> list[str]:
        """The names of the runs that fit any of the `patterns`, have all the `tags` and belong to the `experiment`.

        It is an error if there are none.
        """
        if not (patterns or tags or experiment):
            raise InputError("Choose runs by name, pattern, tag or experiment. '*' chooses all.")
        names, chosen = self.runs(tags=tags, experiment=experiment)["run"], set()
        for pattern in patterns or ["*"]:
            fitting = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
            if not fitting and not (tags or experiment):
                raise unknown("run", pattern, names)
            chosen.update(fitting)
        if not chosen:
            raise NotFoundError("No run fits that choice. `alcs runs` shows their tags and experiments.")
        return [name for name in names if name in chosen]

    def runs(
        self,
        pattern: str | None = None,
        *,
        learner: str | None = None,
        environment: str | None = None,
        experiment: str | None = None,
        tags: str | Sequence[str] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> Rows:
        """The runs that pass every filter given.

        Args:
            pattern: A pattern for the run's name, with * and ?.
            learner: The name of its learner.
            environment: The id of its environment.
            experiment: The name of its experiment.
            tags: Tags that it must all have.
            parameters: Values of its parameters, by name. slip, seed and trials count too.
        """
        wanted = {name: str(value).lower() for name, value in (parameters or {}).items()}
        if unfamiliar := wanted.keys() - set(FILTERABLE):  # a user's own learner may have such parameters
            known = [*FILTERABLE, *self.sql("SELECT DISTINCT unnest(json_keys(parameters)) AS name FROM run")["name"]]
            if strange := unfamiliar.difference(known):
                raise unknown("filter", min(strange), known, "Filter by learner, env, experiment, tag or a parameter.")
        filters = {"pattern": pattern, "learner": learner, "environment": environment, "experiment": experiment}
        lists = {"tags": name_list(tags), "names": list(wanted), "values": list(wanted.values())}
        return self.sql(script("store/find_runs"), filters | lists)


def check_store(store: object) -> None:
    """Refuse anything but a store, and say how to open one."""
    if not isinstance(store, Store):
        shown = repr(str(store)) if isinstance(store, str | Path) else "PATH"
        raise InputError(
            f"The first argument is a store, such as alcs.open_store({shown}), not a {type(store).__name__}."
        )


def on_store(function: Function) -> Function:
    """Make a public call check that its first argument is a store, since people often give a path or forget it."""

    @wraps(function)
    def checking(store: object, *arguments: Any, **options: Any) -> Any:
        check_store(store)
        return function(store, *arguments, **options)

    return cast(Function, checking)
