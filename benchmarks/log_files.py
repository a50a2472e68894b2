"""This writes a large log in each form, and times the one command that makes a policy from the file."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

import alcs_db as alcs

from .problems import random_play
from .tools import TAXI, Bench, Figures

_ROWS_OF_A_SHEET = 100_000
_STEPS_OF_A_BATCH = 200


def _episodes(table: pa.Table) -> Iterator[dict[str, NDArray[Any]]]:
    columns = {name: table[name].to_numpy() for name in table.column_names}
    ends = np.flatnonzero(np.logical_or(columns["terminated"], columns["truncated"])) + 1
    for start, end in zip([0, *ends], ends, strict=False):
        yield {name: values[start:end] for name, values in columns.items()}


def _json_lines(table: pa.Table, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for batch in table.to_batches(2**14) for row in batch.to_pylist())


def _rllib(table: pa.Table, path: Path) -> None:
    table = table.rename_columns({"state": "obs", "next_state": "new_obs", "action": "actions", "reward": "rewards"})
    with path.open("w") as file:
        for batch in table.to_batches(_STEPS_OF_A_BATCH):
            file.write(json.dumps({"type": "SampleBatch", **batch.to_pydict()}) + "\n")


def _npz(table: pa.Table, path: Path) -> None:
    np.savez(path, **{name: table[name].to_numpy() for name in table.column_names})


def _minari(table: pa.Table, path: Path) -> None:
    import h5py

    (path / "data").mkdir(parents=True, exist_ok=True)
    names = {"actions": "action", "rewards": "reward", "terminations": "terminated", "truncations": "truncated"}
    with h5py.File(path / "data" / "main_data.hdf5", "w") as file:
        for number, episode in enumerate(_episodes(table)):
            fields = {field: episode[name] for field, name in names.items()}
            fields["observations"] = np.append(episode["state"], episode["next_state"][-1])
            for field, values in fields.items():
                file.create_dataset(f"episode_{number}/{field}", data=values, chunks=True)


def _workbook(table: pa.Table, path: Path) -> None:
    table.slice(0, _ROWS_OF_A_SHEET).to_pandas().to_excel(path, index=False)


def _without_next_state(table: pa.Table, path: Path) -> None:
    csv.write_csv(table.drop_columns("next_state"), path)


_WRITERS: dict[str, Callable[[pa.Table, Path], object]] = {
    "steps.csv": csv.write_csv,
    "without_next_state.csv": _without_next_state,
    "steps.parquet": parquet.write_table,
    "steps.jsonl": _json_lines,
    "rllib.json": _rllib,
    "steps.npz": _npz,
    "minari": _minari,
    "steps.xlsx": _workbook,
}


def measure(bench: Bench) -> Figures:
    """The log is of random play in Taxi."""
    bench.ours.command("compile", "acs2")
    table, split = random_play(TAXI, ["state"]), "row=5,column=5,passenger=5,destination=4"
    for name, write in _WRITERS.items():
        write(table, path := bench.folder / name)
        options = ("--split", split, "--policy", "--seed", 1, "--name", "run", "--store", stored := bench.fresh("log"))
        cost, store = bench.ours.command("train", "acs2", path, *options), alcs.open_store(stored)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
        policy = {key: store.one("run:policy")[key] for key in ("rules", "estimated_reward")}
        yield {
            "file": name,
            **store.sql("SELECT environment_spec ->> '$.log.steps' AS steps FROM runs")[0],
            **cost,
            **policy,
        }
