"""A log in JSON or JSON Lines. An object is a step, or a batch of them as RLlib writes, or an episode."""

import io
import json
from array import array
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from alcs_db.environments.logs.files.delimited import opened
from alcs_db.environments.logs.files.frames import table_of_rows
from alcs_db.environments.logs.files.packed import is_packed_array, unpacked_rows
from alcs_db.environments.logs.roles import USUAL_HEADERS, column_for
from alcs_db.environments.logs.sizes import check_size, check_text_size
from alcs_db.environments.logs.table import LogTable, plain_name, stacked
from alcs_db.errors import InputError
from alcs_db.formats.disk import NOT_UTF8
from alcs_db.rules.environment_spec import LogReading

_ROWS_AT_ONCE = 32_768  # Python's objects take much more room than Arrow's columns.

Step = dict[str, Any]


def _documents(path: Path) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. A file whose first line is not whole by itself is one document."""
    with opened(path) as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as file:
        is_first, number = True, 0
        try:
            for number, line in enumerate(file, 1):
                if line.strip():
                    try:
                        document = json.loads(line)
                    except json.JSONDecodeError:
                        if not is_first:
                            raise
                        document = json.loads(line + file.read())
                    is_first = False
                    yield number, document
        except json.JSONDecodeError as error:
            line_number = number + (error.lineno - 1 if is_first else 0)
            raise InputError(f"line {line_number:,}: is not valid JSON ({error.msg}).") from None
        except UnicodeDecodeError:
            raise InputError(NOT_UTF8) from None


class _StepFinder:
    """Finds the steps in JSON values, and numbers the episodes that the file only groups."""

    def __init__(self, reading: LogReading) -> None:
        self._reading, self._episode_count = reading, 0
        self._keys_by_role = lru_cache(maxsize=64)(self._find_keys)

    def _find_keys(self, keys: tuple[str, ...]) -> dict[str, str]:
        """The key that has each role, among those of an object."""
        by_name = {plain_name(key): key for key in keys}
        found = {role: column_for(role, by_name, self._reading) for role in USUAL_HEADERS}
        return {role: by_name[name] for role, name in found.items() if name}

    def _new_episode(self, keys: dict[str, str]) -> Step:
        """The entry that makes an episode of an object's steps, unless the object names its episode itself."""
        self._episode_count += 1
        return {} if "episode" in keys else {"episode": self._episode_count}

    def _in_batch(self, batch: Step, keys: dict[str, str]) -> Iterator[Step]:
        """The steps of an object that has a list for each part of a step."""
        # By default, pandas writes each column as a dictionary from the index.
        by_index = isinstance(batch[keys["reward"]], dict)
        count, columns = len(batch[keys["reward"]]), {}
        for key, values in batch.items():
            if is_packed_array(values):
                columns[key] = unpacked_rows(values, key, count)
            elif isinstance(values, dict if by_index else list):
                columns[key] = list(values.values()) if isinstance(values, dict) else values
            elif key != "type":  # RLlib's name for the kind of batch
                columns[key] = [values] * count
        if (state := keys.get("state")) and len(columns[state]) == count + 1:
            columns[state], columns[f"next_{state}"] = columns[state][:-1], columns[state][1:]
        for key in keys.values():
            if len(columns[key]) != count:
                raise InputError(f"{key} has {len(columns[key]):,} values, but {keys['reward']} has {count:,}.")
        columns = {key: values for key, values in columns.items() if len(values) == count}
        shared = {} if by_index or keys.keys() & {"done", "terminated"} else self._new_episode(keys)
        return (shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def _in_group(self, group: Step, keys: dict[str, str], inner: list[Step]) -> Iterator[Step]:
        """The steps of an object that holds a list of `inner` ones. They are one episode, unless they mark theirs."""
        marks_episodes = self._keys_by_role(tuple(inner[0])).keys() & {"episode", "done", "terminated"}
        shared = {key: value for key, value in group.items() if key == keys.get("episode") and value is not inner}
        if not marks_episodes:
            shared |= self._new_episode(keys)
        return (shared | step for step in self.steps_in(inner))

    def steps_in(self, value: Any) -> Iterator[Step]:
        """The steps in a value, which is a step, a batch, an episode, or a list of any of those."""
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield from (step for item in value for step in self.steps_in(item))
            return
        if not isinstance(value, dict):
            raise InputError(f"holds {json.dumps(value)[:40]}, and not an object with names for the parts of a step.")
        keys = self._keys_by_role(tuple(value))
        if "reward" in keys and "action" in keys:
            rewards, actions = value[keys["reward"]], value[keys["action"]]
            is_batch = isinstance(rewards, list | dict) and (type(actions) is type(rewards) or is_packed_array(actions))
            yield from self._in_batch(value, keys) if is_batch else [value]
        elif isinstance(policies := value.get("policy_batches"), dict):
            if len(policies) > 1:
                raise InputError(f"has the batches of several policies: {', '.join(policies)}. Keep those of one.")
            yield from self.steps_in(list(policies.values()))
        else:
            lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
            yield from self._in_group(value, keys, lists[0]) if len(lists) == 1 else [value]


def read_json(path: Path, reading: LogReading) -> LogTable:
    """Read JSON or JSON Lines. Messages name a row by its line if no two steps share one, and else by its number."""
    with opened(path) as file:
        check_text_size(file, lines_before_rows=0, columns=1)
    finder = _StepFinder(reading)
    tables = []
    rows: list[Step] = []  # those that are not in a table yet
    lines = array("q")  # of every step
    for line, document in _documents(path):
        try:
            for step in finder.steps_in(document):
                rows.append(step)
                lines.append(line)
                if len(rows) == _ROWS_AT_ONCE:
                    tables.append(table_of_rows(rows))
                    check_size(len(lines), len(lines) * tables[-1].num_columns)
                    rows.clear()
        except InputError as error:
            raise InputError(f"line {line:,}: {error}") from None
    table = stacked([*tables, table_of_rows(rows)])
    if not len(table):
        raise InputError("holds no steps.")
    if len(set(lines)) < len(lines):
        return LogTable.of(table, "JSON", noun="step")
    return LogTable.of(table, "JSON Lines", np.array(lines), noun="line")
