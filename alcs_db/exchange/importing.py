"""Bringing populations into a store from files and objects."""

import difflib
import hashlib
import json
import logging
import os
import re
import uuid
import zipfile
from collections.abc import Iterator, Mapping, Sequence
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
from alcs_db.store.base import Store, listed, on_store
from alcs_db.store.integrity import hashes_of
from alcs_db.store.records import Placement, Run, RunRecord, Snapshot, content_hash, now
from alcs_db.store.selectors import SHADOWING, check_new_name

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
    own = population.environment
    if environment is None and not (own and is_builtin(own)):
        if slip is not None:
            raise InputError("has no maze for the slip to apply to. Name one with --env.")
        return population
    place = make_environment(own if environment is None else environment, slip=slip)
    population = translated(population, place)
    if environment is not None and not (population.time and own and not place.spec.difference_from(own)):
        point_out_other_maze(population, place)
    return replace(
        population,
        attributes=len(place.alphabets),
        environment=place.spec,
        attribute_names=population.attribute_names or place.attribute_names,
        action_names=population.action_names or place.action_names,
    )


def imported_run(name: str, populations: Mapping[str, Population], origin: str | None) -> RunRecord:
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


def _names_from(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's own. Files of one name go by the folders that tell them apart; among other files, by both."""
    stems, names = {path: _ENDINGS.sub("", path.name, count=1) for path in paths}, {}
    for stem in (distinct := set(stems.values())):
        folders = {path: path.parent.resolve() for path in paths if stems[path] == stem}
        common = os.path.commonpath(list(folders.values()))
        for path, folder in folders.items():
            telling = folder.relative_to(common).parts
            name = "/".join(telling if telling and len(distinct) == 1 else [*telling, stem])
            names[path] = SHADOWING.sub(
                lambda found: f"{found[1] or ''}-", name.replace(":", "-")[:MAX_NAME_LENGTH].strip()
            )
    return names


def _as_stored(store: Store, records: Sequence[RunRecord]) -> Iterator[RunRecord]:
    """Rules that were imported under the same name before are that run, which may now gain its environment."""
    names = sorted(store.names() & {record.run.name for record in records})
    runs = {record.run.name: record.run for record in store.read(names, labels=[])} if names else {}
    for record in records:
        old, new = runs.get(record.run.name), record.run
        if old and old.status == "imported" and old.learner == new.learner and old.uuid != new.uuid:
            rows = store.sql("FROM populations WHERE run = ? AND source IS NULL", [old.name])
            same_place = not (old.environment and new.environment and new.environment.difference_from(old.environment))
            if same_place and {row["label"]: row["content_hash"] for row in rows} == hashes_of(record):
                record = replace(record, run=new.but(uuid=old.uuid))
        yield record


@on_store
def set_environment(store: Store, runs: str | Sequence[str], environment: Any, *, slip: float | None = None) -> None:
    """Give imported runs their environment, or correct it. Figures that were measured before are dropped.

    Args:
        store: Holds them.
        runs: Names or groups.
        environment: Anything that `alcs.environment` takes or gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
    """
    place = make_environment(environment, slip=slip)
    names, placements = [name for selector in listed(runs) for name in store.group(selector)], {}
    for record in (record for batch in store.stream(names) for record in batch):
        run, old = record.run, record.run.environment
        with naming(run.name):
            if run.trials is not None:
                raise InputError("it was trained here, so its environment is a matter of record.")
            for label in record.populations:
                if translated(population := record.population(label), place) is not population:
                    raise InputError(
                        "its symbols would have to be translated, and stored rules never change. "
                        "Import its file again with --env."
                    )
                point_out_other_maze(population, place)
        before = make_environment(old) if old and is_builtin(old) else None
        fields: dict[str, Any] = {"environment": place.spec}
        for key in ("attribute_names", "action_names"):  # names that came with the rules stay
            own = getattr(run, key)
            fields[key] = own if own and own != getattr(before, key, None) else getattr(place, key)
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
        store: Takes them.
        files: JSON, CSV, Parquet, pickles, printouts or archives. No code in them is run.
        name: Of the one run. Default: the file's.
        environment: Where the rules were learned, if a file does not say. Anything that `alcs.environment`
            takes or gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
        learner: The name of the one that made them, which can be any.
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
    expected = attributes or (environment and len(environment.alphabets))
    records: dict[str, RunRecord] = {}
    notices: set[str] = set()
    if learner and learner.lower() not in LEARNERS and (close := difflib.get_close_matches(learner.lower(), LEARNERS)):
        notices.add(f"{learner} is taken for a learner of your own, and not for the shipped {close[0]}.")
    named = _names_from(others := [path for path in paths if path not in archives])
    for path in others:
        found = read_populations(path, attributes=expected, notice=notices.add)
        with naming(path):
            for width in (
                {rules.attributes for rules in found.values() if len(rules)} - {attributes} if attributes else ()
            ):
                raise InputError(f"the rules have {width} attributes, not {attributes}.")
            populations = {
                label: as_described_by_user(rules, environment, slip, learner) for label, rules in found.items()
            }
            run_name = named[path] if name is None else name
            if run_name in records:
                raise InputError(f"another file would be named {run_name} too. Import it apart, with --name.")
            records[run_name] = imported_run(run_name, populations, path.name)
    names, added = list(records), store.write(list(_as_stored(store, list(records.values())))) if records else 0
    bare = []
    for stored in store.read(names, labels=[]) if names else ():
        run = records[stored.run.name].run
        if run.environment and not stored.run.environment:
            store.annotate(run.name, placement=Placement.of(run))
            notices.add(f"{run.name} gained its environment.")
        elif not stored.run.environment:
            bare.append(run.name)
        elif run.environment and (difference := stored.run.environment.difference_from(run.environment)):
            notices.add(f"{run.name} keeps the environment that it was given, in which {difference}.")
    for path in archives:
        restored, more = restore(store, path, name)
        names, added = names + restored, added + more
    if bare:
        logger.warning(
            "No environment is known for %s. To have knowledge, steps or cover: alcs set-env %s ENV",
            "these rules" if len(bare) == len(paths) else f"{len(bare)} of these files",
            "RUN" if bare[1:] else quoted(bare[0]),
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
