"""Policies from the clinicians' episodes in ICU-Sepsis (Choudhary, Gupta and Thomas, 2024), whose values are exact.

It needs `pip install --no-deps icu-sepsis`, of which only the table of moves is read.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

import alcs_db as alcs
from alcs_db.metrics.names import EXPECTED
from alcs_db.rules.decision_list import DecisionList

from .random_logs import shares_of
from .tools import Bench, Figures

_EPISODES = 50_000
_LIVING_STATES = 713  # After these come death, survival and an absorbing state.
_SEEDS = range(1, 4)

Tables = dict[str, NDArray[Any]]


def _tables() -> Tables:
    package = find_spec("icu_sepsis")
    if not (package and package.origin):
        raise SystemExit("This benchmark needs: pip install --no-deps icu-sepsis")
    return dict(np.load(Path(package.origin).parent / "envs" / "assets" / "dynamics.npz"))


def _drawn(chances: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """A column for each row, drawn by the chances in that row."""
    return np.asarray((chances.cumsum(axis=1)[:, :-1] < random.random((len(chances), 1))).sum(axis=1))


def _log(tables: Tables, random: np.random.Generator) -> pa.Table:
    """A log of the clinicians. All the patients are treated side by side, and the steps are then sorted by patient."""
    episode = np.arange(_EPISODES)
    state = random.choice(len(tables["d_0"]), _EPISODES, p=tables["d_0"])
    steps = []
    while len(state):
        action = _drawn(tables["expert_policy"][state], random)
        following = _drawn(tables["tx_mat"][state, action], random)
        is_done = following >= _LIVING_STATES
        steps.append((episode, state, action, tables["r_mat"][state, action, following], following, is_done))
        episode, state = episode[~is_done], following[~is_done]
    columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
    return pa.table(columns, ["episode", "state", "action", "reward", "next_state", "done"]).sort_by("episode")


def _survival(tables: Tables, shares: NDArray[Any]) -> float:
    """The exact chance that a patient survives, under a policy with these shares of the actions."""
    moves = np.einsum("sa,san->sn", shares, tables["tx_mat"])[:_LIVING_STATES, :_LIVING_STATES]
    rewards = np.einsum("sa,san,san->s", shares, tables["tx_mat"], tables["r_mat"])[:_LIVING_STATES]
    return float(tables["d_0"][:_LIVING_STATES] @ np.linalg.solve(np.eye(_LIVING_STATES) - moves, rewards))


def measure(bench: Bench) -> Figures:
    tables = _tables()
    bench.ours.command("compile", "acs2")
    for seed in _SEEDS:
        log_path = bench.folder / "sepsis.parquet"
        parquet.write_table(_log(tables, np.random.default_rng(seed)), log_path)
        store_path = bench.fresh("sepsis")
        options = ("--policy", "--seed", seed, "--name", "run", "--store", store_path)
        cost = bench.ours.command("train", "acs2", log_path, *options)
        store = alcs.open_store(store_path)
        shares = shares_of(DecisionList.of(store.population("run:policy")), *tables["expert_policy"].shape)
        figures = {name: store.one("run:policy")[name] for name in ("rules", *EXPECTED)}
        yield {"seed": seed, "true_reward": _survival(tables, shares), **figures, **cost}
