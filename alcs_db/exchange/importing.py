"""Bringing populations into a store from files and objects."""

import difflib
import hashlib
import json
import logging
import os
import re
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError, naming
from alcs_db.evaluation.belonging import point_out_other_maze
from alcs_db.exchange.archives import archived_runs, restore
from alcs_db.formats.files import read_populations
from alcs_db.formats.outputs import ARCHIVE_SUFFIX
from alcs_db.rows import Rows
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.rules.parameters import LEARNERS, recorded_learner
from alcs_db.rules.population import Population
from alcs_db.shell import quoted
from alcs_db.store.base import Store, name_list, on_store
from alcs_db.store.integrity import hashes_of
from alcs_db.store.records import Placement, Run, RunRecord, Snapshot, content_hash, now
from alcs_db.store.selectors import HIDES_A_GROUP, check_new_name

logger = logging.getLogger(__name__)

_ENDINGS = re.compile(r"(\.(json|pkl|pickle|dill|p|txt|csv|tsv|parquet))?(\.gz)?$", re.IGNORECASE)


def _with_learner(population: Population, learner: str) -> Population:
    """The population under this learner's name, unless its kind has a name of its own. Another kind's is refused."""
    kind, named_kind = population.kind, kind_of(learner)
    # A user's learner can make any kind of learned rule, and an empty population fits every learner.
    could_be_its_work = kind.is_learned and named_kind.is_learned and not (len(population) and learner in LEARNERS)
    if not (isinstance(kind, named_kind) or could_be_its_work):
        raise InputError(f"it holds {kind.description}, not {named_kind.description}, so its learner is not {learner}.")
    return population if kind.learner_name else replace(population, learner=learner)


def as_described_by_user(
    population: Population, environment: Any, slip: float | None, learner: str | None
) -> Population:
    """The population with what the user says of it, which overrides what it says itself."""
    if learner:
        population = _with_learner(population, recorded_learner(learner))
    recorded = population.environment
    if environment is None and not (recorded and is_builtin(recorded)):
        if slip is not None:
            raise InputError("has no maze for the slip to apply to. Name one with --env.")
        return population
    learned_in = make_environment(recorded if environment is None else environment, slip=slip)
    population = translated(population, learned_in)
    if environment is not None and not (population.time and recorded and not learned_in.spec.difference_from(recorded)):
        point_out_other_maze(population, learned_in)
    return replace(
        population,
        attributes=len(learned_in.alphabets),
        environment=learned_in.spec,
        attribute_names=population.attribute_names or learned_in.attribute_names,
        action_names=population.action_names or learned_in.action_names,
    )


def imported_run(name: str, populations: Mapping[str, Population], origin: str | None) -> RunRecord:
    """The record of a run that holds these populations, by their labels, and was not trained here."""
    snapshots = {label: Snapshot(population) for label, population in populations.items()}
    first, *others = populations.values()
    described = {
        "learner": first.learner if all(other.learner == first.learner for other in others) else None,
        "parameters": dict(first.parameters),
        "attribute_names": first.attribute_names,
        "action_names": first.action_names,
        "environment": first.environment and first.environment.document(),
    }
    # The same import has the same identity, so doing it twice adds nothing.
    identity = json.dumps([name, described, {label: content_hash(entry) for label, entry in snapshots.items()}])
    same_import = str(uuid.UUID(bytes=hashlib.sha256(identity.encode()).digest()[:16]))
    fields = {
        "name": check_new_name(name),
        "status": "imported",
        "uuid": same_import,
        "origin": origin,
        "finished_at": now(),
    }
    return RunRecord(Run.checked(fields | described), snapshots)


def _run_names(paths: Sequence[Path]) -> dict[Path, str]:
    """The name of each file's run, which is the file's own without its ending.

    Files that share a name go by the folders that tell them apart. If other files are among them, they go by both.
    """
    stems = {path: _ENDINGS.sub("", path.name, count=1) for path in paths}
    distinct_stems, names = set(stems.values()), {}
    for stem in distinct_stems:
        folders = {path: path.parent.resolve() for path in paths if stems[path] == stem}
        common = os.path.commonpath(list(folders.values()))
        for path, folder in folders.items():
            parts = folder.relative_to(common).parts
            if not parts or len(distinct_stems) > 1:
                parts = (*parts, stem)
            name = "/".join(parts).replace(":", "-")[:MAX_NAME_LENGTH].strip()
            names[path] = HIDES_A_GROUP.sub(lambda match: f"{match[1] or ''}-", name)
    return names


def _as_stored(store: Store, records: Sequence[RunRecord]) -> Iterator[RunRecord]:
    """The records, each with the identity of the stored run that has the same name and rules, if there is one."""
    names = sorted(store.names() & {record.run.name for record in records})
    runs = {record.run.name: record.run for record in store.read(names, labels=[])} if names else {}
    for record in records:
        old, new = runs.get(record.run.name), record.run
        if old and old.status == "imported" and old.learner == new.learner and old.uuid != new.uuid:
            rows = store.sql("FROM populations WHERE run = ? AND source IS NULL", [old.name])
            is_same_environment = not (
                old.environment and new.environment and new.environment.difference_from(old.environment)
            )
            if is_same_environment and {row["label"]: row["content_hash"] for row in rows} == hashes_of(record):
                record = replace(record, run=new.but(uuid=old.uuid))
        yield record


def _settle_environments(store: Store, records: Mapping[str, RunRecord], notice: Callable[[str], None]) -> list[str]:
    """Give runs that were imported before the environment that they come with now. Gives those that still have none."""
    without_environment = []
    for stored in store.read(list(records), labels=[]) if records else ():
        run, stored_spec = records[stored.run.name].run, stored.run.environment
        if run.environment is None and stored_spec is None:
            without_environment.append(run.name)
        elif stored_spec is None:
            store.annotate(run.name, placement=Placement.of(run))
            notice(f"{run.name} gained its environment.")
        elif run.environment and (difference := stored_spec.difference_from(run.environment)):
            notice(f"{run.name} keeps the environment that it was given, in which {difference}.")
    return without_environment


@on_store
def set_environment(store: Store, runs: str | Sequence[str], environment: Any, *, slip: float | None = None) -> None:
    """Give imported runs their environment, or correct it. Figures that were measured before are dropped.

    Args:
        store: The store that has the runs.
        runs: Names or groups.
        environment: Anything that `alcs.environment` takes or gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
    """
    new_environment = make_environment(environment, slip=slip)
    names, placements = [name for selector in name_list(runs) for name in store.group(selector)], {}
    for record in (record for batch in store.stream(names) for record in batch):
        run, old_spec = record.run, record.run.environment
        with naming(run.name):
            if run.trials is not None:
                raise InputError("it was trained here, so its environment is a matter of record.")
            for label in record.populations:
                if translated(population := record.population(label), new_environment) is not population:
                    raise InputError(
                        "its symbols would have to be translated, and stored rules never change. "
                        "Import its file again with --env."
                    )
                point_out_other_maze(population, new_environment)
        old_environment = make_environment(old_spec) if old_spec and is_builtin(old_spec) else None
        fields: dict[str, Any] = {"environment": new_environment.spec}
        for key in ("attribute_names", "action_names"):  # names that came with the rules stay
            stored_names = getattr(run, key)
            fields[key] = (
                stored_names
                if stored_names and stored_names != getattr(old_environment, key, None)
                else getattr(new_environment, key)
            )
        placements[run.name] = Placement.checked(fields)
    for name, placement in placements.items():
        store.annotate(name, placement=placement)


@on_store
def import_files(
    store: Store,
    files: str | Path | Sequence[str | Path],
    *,
    name: str | None = None,
    environment: Any = None,
    slip: float | None = None,
    learner: str | None = None,
    attributes: int | None = None,
) -> Rows:
    """Store each file as a run, or an archive as its runs. One bad file stores nothing.

    Args:
        store: The store that is to have the runs.
        files: JSON, CSV, Parquet, pickles, printouts or archives. No code in them is run.
        name: The name of the run, if there is only one. Default: the file's.
        environment: Where the rules were learned, if a file does not say. Anything that `alcs.environment`
            takes or gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
        learner: The name of the learner that made them, which can be any.
        attributes: How many a printout's rules have, where that is in doubt.
    """
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    archives = [path for path in paths if path.suffix.lower() == ARCHIVE_SUFFIX or zipfile.is_zipfile(path)]
    runs = len(paths) - len(archives) + sum(len(archived_runs(path)) for path in archives)
    if name is not None and check_new_name(name) and runs != 1:
        raise InputError(f"A name is for one run, but these files hold {runs}.")
    if archives and (environment, slip, learner) != (None, None, None):
        raise InputError(f"{archives[0]} is an archive, whose runs already say their environment and learner.")
    environment = None if environment is None else make_environment(environment, slip=slip)
    notices: set[str] = set()
    if learner and learner.lower() not in LEARNERS and (close := difflib.get_close_matches(learner.lower(), LEARNERS)):
        notices.add(f"{learner} is taken for a learner of your own, and not for the shipped {close[0]}.")

    records: dict[str, RunRecord] = {}
    population_files = [path for path in paths if path not in archives]
    default_names = _run_names(population_files)
    for path in population_files:
        expected_attributes = attributes or (environment and len(environment.alphabets))
        in_file = read_populations(path, attributes=expected_attributes, notice=notices.add)
        run_name = default_names[path] if name is None else name
        with naming(path):
            for rules in in_file.values():
                if attributes and len(rules) and rules.attributes != attributes:
                    raise InputError(f"the rules have {rules.attributes} attributes, not {attributes}.")
            populations = {
                label: as_described_by_user(rules, environment, slip, learner) for label, rules in in_file.items()
            }
            if run_name in records:
                raise InputError(f"another file would be named {run_name} too. Import it apart, with --name.")
            records[run_name] = imported_run(run_name, populations, path.name)

    added = store.write(list(_as_stored(store, list(records.values())))) if records else 0
    without_environment = _settle_environments(store, records, notices.add)
    names = list(records)
    for path in archives:
        restored, newly_added = restore(store, path, name)
        names += restored
        added += newly_added
    if without_environment:
        logger.warning(
            "No environment is known for %s. To have knowledge, steps or cover: alcs set-env %s ENV",
            "these rules" if len(without_environment) == len(paths) else f"{len(without_environment)} of these files",
            quoted(without_environment[0]) if len(without_environment) == 1 else "RUN",
        )
    for notice in sorted(notices):
        logger.warning(notice)
    if not added:
        logger.warning("The store has all of these populations already, so none was added.")
    return store.sql(
        "SELECT run || ':' || label AS population, learner, environment, rules FROM populations "
        "WHERE run IN (SELECT unnest(?::VARCHAR[])) ORDER BY population_id",
        [names],
    )
