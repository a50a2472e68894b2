"""What every kind of store offers. Five methods differ between kinds; the rest are built on them."""

import json
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from fnmatch import fnmatchcase
from functools import partial, wraps
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from alcs_db.errors import InputError, NotFoundError, unknown
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions
from alcs_db.shell import quoted
from alcs_db.store.records import FINAL, Placement, Run, RunRecord, split_reference
from alcs_db.store.scripts import script
from alcs_db.store.selectors import FILTER, FILTERABLE, GROUP, PATTERN, SHADOWING, filters_in, fitting_labels

if TYPE_CHECKING:  # it would slow the start of every command
    import sqlalchemy as sa

logger = logging.getLogger(__name__)

Query: TypeAlias = "str | sa.Executable | sa.FromClause"
Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Values = Mapping[str, Any] | Sequence[Any] | None
_RULES_PER_READ = 50_000


def run_of_row(row: Mapping[str, Any]) -> Run:
    """From a row of the `run` table."""
    values = {name: row[name] for name in Run.model_fields}
    for name in ("environment", "parameters", "versions", "schedule"):
        values[name] = values[name] and json.loads(values[name])
    return Run.checked(values)


def free_name(wanted: str, taken: Container[str]) -> str:
    """The name, or else the first free one of NAME-2, NAME-3 and so on."""
    numbered = (f"{wanted[: MAX_NAME_LENGTH - len(f'-{n}')]}-{n}" for n in count(2))
    return next(name for name in chain([wanted], numbered) if name not in taken)


def batches(items: Sequence[Item], sizes: Sequence[int], most: int) -> Iterator[list[Item]]:
    """Consecutive items whose sizes add up to at most `most`, or one that is larger by itself."""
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


def listed(names: str | Sequence[str]) -> list[str]:
    if isinstance(names, Run | Population):
        raise InputError(f"Give a name, such as run.name or 'RUN:LABEL', in place of the {type(names).__name__}.")
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


class Store(ABC):
    """Runs and their populations, in a file or behind a server. `alcs.open_store` gives one."""

    @abstractmethod
    def _answer(self, query: str, parameters: Values, allow_cut: bool = False) -> Rows: ...

    @abstractmethod
    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        """Whole `runs`; or, given `labels`, only those of their populations and the sources of these."""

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
        """Change what is said of runs.

        Args:
            runs: Their names.
            add_tags: For each of them.
            remove_tags: From each of them.
            note: Replaces theirs; an empty one removes it.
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

        from alcs_db.store.engine import answered

        return answered(partial(self._answer, allow_cut=allow_cut), query, parameters)

    def engine(self) -> "sa.Engine":
        """A read-only SQLAlchemy engine, as `pandas.read_sql` takes. It holds the store only while a query runs."""
        from alcs_db.store.engine import engine_over

        return engine_over(self._answer)

    def reading(self) -> AbstractContextManager[object]:
        """Reads inside this block may share their cost of opening the store, and may make writers wait."""
        return nullcontext()

    def __repr__(self) -> str:
        return f"<Store {self}>"

    def output_path(self, path: str | Path) -> Path:
        """A `path` to write a result to, which must not be a store."""
        path = Path(path).expanduser()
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
            self.resolve([reference])
        return record.population(label).with_record(partial(self._steps_from, record.run.uuid))

    def _steps_from(self, run_uuid: str, perceptions: Sequence[Perception] | None) -> Rows:
        """A run goes by its uuid here, since its name may have passed to another by the time that this is asked."""
        query = (
            "SELECT perception, action, next_perception, count FROM transition JOIN run USING (run_id) "
            "WHERE uuid = ? AND held_out IS NOT true"
        )
        if perceptions is None:
            return self.sql(query, [run_uuid])
        return self.sql(f"{query} AND perception IN ?::VARCHAR[][]", [run_uuid, list(map(list, perceptions))])

    def transitions(self, run: str) -> Transitions | None:
        """What a `run` saw in training, if it kept a record of that."""
        query = "SELECT perception, action, next_perception FROM transitions WHERE run = ? ORDER BY ALL"
        rows = self.sql(query, [run])
        return Transitions.seen(rows["perception"], rows["action"], rows["next_perception"]) if len(rows) else None

    def perceptions(self, run: str) -> dict[Perception, int]:
        """Those at which a `run` acted in training, each with its steps, most first."""
        query = "SELECT perception, sum(count)::BIGINT AS n FROM transitions WHERE run = ? GROUP BY 1 ORDER BY -n, 1"
        return {tuple(row["perception"]): row["n"] for row in self.sql(query, [run])}

    def populations_of(self, runs: str | Sequence[str]) -> Rows:
        """The rows of the `populations` view for these `runs`, oldest first."""
        return self.sql("FROM populations_of_runs(?) ORDER BY population_id", [listed(runs)])

    def compactions_of(self, source: Mapping[str, Any]) -> list[dict[str, Any]]:
        """The rows of the `populations` view that are compactions of the row `source`."""
        return [row for row in self.populations_of(source["run"]) if row["method"] and row["source"] == source["label"]]

    def stream(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> Iterator[list[RunRecord]]:
        """What `read` gives for `runs` and `labels`, a few at a time, so that memory stays small."""
        names = listed(runs)
        if len(names) == 1:  # a run is never split, so its size does not matter
            yield self.read(names, labels)
            return
        rows = self.sql(
            "SELECT run, sum(rules)::BIGINT AS rules FROM populations "
            "WHERE source IS NULL AND run IN (SELECT unnest(?::VARCHAR[])) GROUP BY run",
            [names],
        )
        rules = dict(zip(rows["run"], rows["rules"], strict=True))
        for batch in batches(names, [rules.get(name, 0) + 100 for name in names], _RULES_PER_READ):
            yield self.read(batch, labels)

    def resolve(self, references: Sequence[str]) -> list[dict[str, Any]]:
        """The row of the `populations` view for each of the `references`, or for each that a group stands for."""
        with self.reading():
            split = map(self.split, references)
            wanted = list(dict.fromkeys((name, label) for runs, label in split for name in self.group(runs)))
            names = sorted({name for name, _ in wanted})
            found = {(row["run"], row["label"]): row for row in self.populations_of(names)}
        labels_of: dict[str, list[str]] = defaultdict(list)
        for name, label in found:
            labels_of[name].append(label)
        chosen: dict[tuple[str, str], dict[str, Any]] = {}
        for name, label in wanted:
            if not (labels := fitting_labels(label, labels_of[name])):
                status = self.run(name).status
                if labels_of[name] and label == POLICY:
                    raise NotFoundError(f"{name} has no policy yet. Make it with: alcs policy {quoted(name)}")
                if labels_of[name]:
                    raise unknown("population", f"{name}:{label}", [f"{name}:{known}" for known in labels_of[name]])
                raise NotFoundError(f"The run {name} is {status} and has no population yet.")
            chosen |= {(name, own): found[name, own] for own in labels}
        return list(chosen.values())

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
        query = "FROM populations WHERE run = ? AND label = ?"
        return bool(PATTERN.search(label)) and not len(self.sql(query, [name, label]))

    def split(self, reference: str) -> tuple[str, str]:
        """A `reference` as its runs and its label. In filters, a colon may also belong to a tag or to an id."""
        if not (":" in reference and FILTER.match(reference) and self.is_group(split_reference(reference)[0])):
            return split_reference(reference)
        cuts = [(reference[:at], reference[at + 1 :] or FINAL) for at, sign in enumerate(reference) if sign == ":"]
        fitting = [cut for cut in [*cuts, (reference, FINAL)] if len(self._filtered(cut[0], labelled=cut[1]))]
        if fitting[1:]:
            raise InputError(f"{reference} can mean {' or '.join(f'{label} of {runs}' for runs, label in fitting)}.")
        return (fitting or cuts)[-1]

    def _filtered(self, selector: str, labelled: str | None = None) -> list[str]:
        filters = filters_in(selector)
        given: dict[str, Any] = {key: value for key, value in filters if key != "tag"}
        named = {key: given.pop(key, None) for key in ("learner", "environment", "experiment")}
        rows = self.runs(**named, tags=[value for key, value in filters if key == "tag"], parameters=given)
        return [row["run"] for row in rows if labelled is None or fitting_labels(labelled, row["populations"])]

    def group(self, selector: str) -> list[str]:
        """The runs that fit a `selector`: a name, a pattern, or filters such as experiment=x,learner=bacs,beta=0.1."""
        if not self.is_group(selector):
            if SHADOWING.match(selector) and FILTER.match(selector):
                logger.warning("%s is the name of a run. For the group, end it with a comma.", selector)
            return [selector]
        if not FILTER.match(selector):
            return self.select([selector])
        if not (names := self._filtered(selector)):
            raise NotFoundError(f"No run fits {selector}. `alcs runs` shows their tags and experiments.")
        return names

    def select(
        self, patterns: Sequence[str] = (), *, tags: Sequence[str] = (), experiment: str | None = None
    ) -> list[str]:
        """The names of the runs that fit any of the `patterns`, the `tags` and the `experiment`. None is an error."""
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
            pattern: For names, with * and ?.
            learner: Its name.
            environment: Its id.
            experiment: Its name.
            tags: All of which a run must have.
            parameters: Values by name. slip, seed and trials count too.
        """
        wanted = {name: str(value).lower() for name, value in (parameters or {}).items()}
        if strange := wanted.keys() - set(FILTERABLE):  # which may be a user's learner's
            known = [*FILTERABLE, *self.sql("SELECT DISTINCT unnest(json_keys(parameters)) AS name FROM run")["name"]]
            for name in strange.difference(known):
                raise unknown("filter", name, known, "Filter by learner, env, experiment, tag or a parameter.")
        filters = {"pattern": pattern, "learner": learner, "environment": environment, "experiment": experiment}
        lists = {"tags": listed(tags), "names": list(wanted), "values": list(wanted.values())}
        return self.sql(script("store/find_runs"), filters | lists)


def check_store(store: object) -> None:
    if not isinstance(store, Store):
        shown = repr(str(store)) if isinstance(store, str | Path) else "PATH"
        raise InputError(
            f"The first argument is a store, such as alcs.open_store({shown}), not a {type(store).__name__}."
        )


def on_store(function: Function) -> Function:
    """For a public call whose first argument is a store, where people put its path, or forget it."""

    @wraps(function)
    def checking(store: object, *arguments: Any, **options: Any) -> Any:
        check_store(store)
        return function(store, *arguments, **options)

    return cast(Function, checking)
