"""These benchmarks run beside pyalcs 3.0 in its own environments, try replay in other learners, and solve its grid."""

import json
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median
from typing import Any

import alcs_db as alcs
from alcs_db.analysis.runs.statistics import Sample, holm, welch

from .tools import Bench, Figures

SEEDS, POINTS = range(1, 11), 10
_REPLAYS, _STEPS_BEFORE_REPLAY = 3, 999  # These are the defaults of ACS2ER, which learns only from what it replays.
_IN_PYALCS = {
    "Maze4": ("gym_maze", "Maze4-v0"),
    "Corridor20": ("gym_corridor", "corridor-20-v0"),
    "Grid10": ("gym_grid", "grid-10-v0"),
}
Curves = dict[tuple[str, int], list[float]]  # for each metric and point, a value for each seed


@dataclass(frozen=True)
class Case:
    learner: str
    environment: str
    trials: int
    alternate: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)  # that have one name in both
    ours: dict[str, Any] = field(default_factory=dict)
    theirs: dict[str, Any] = field(default_factory=dict)


_CORRIDOR = {"beta": 0.8, "epsilon": 0.2}
_GRID = {"u_max": 1, "beta": 0.2, "epsilon": 0.8, "do_ga": True, "theta_ga": 50, "theta_exp": 50, "mu": 0.03}
_DELAY = {"action_selector": "ActionDelay", "biased_exploration_prob": 0.5}
CASES = (
    Case("acs2", "Maze4", 500),
    Case("acs2", "Grid10", 20, False, _GRID, {"bias": "action_delay"}, _DELAY),
    Case("acs2", "Corridor20", 2000, True, _CORRIDOR),
    Case("acs2er", "Maze4", 250),
    Case("aacs2", "Maze4", 1000, True),
    Case("aacs2", "Corridor20", 2000, True, _CORRIDOR),
    Case("aacs2", "Corridor20", 2000, True, _CORRIDOR, {"rho_version": 2}, {"rho_update_version": "2"}),
    Case("aacs2", "Corridor20", 10_000, True, _CORRIDOR | {"zeta": 0.0001}),  # the thesis's own
)


def _theirs(python: Path, case: Case) -> tuple[Curves, float]:
    """Give the curves of pyalcs, and its seconds for each update, which leave out the measuring."""
    gap, (module, identifier) = case.trials // POINTS, _IN_PYALCS[case.environment]
    asked = vars(case) | {"module": module, "id": identifier, "gap": gap, "seeds": list(SEEDS)}
    asked["settings"] = case.parameters | case.theirs
    script = Path(__file__).with_name("pyalcs_peer.py")
    done = subprocess.run([python, script], input=json.dumps(asked), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"pyalcs failed: {done.stderr[-1000:]}")
    curves: Curves = defaultdict(list)
    seconds = updates = 0.0
    for trials in json.loads(done.stdout):
        explored = sum(trial["steps_in_trial"] for trial in (trials[1::2] if case.alternate else trials))
        updates += _REPLAYS * (explored - _STEPS_BEFORE_REPLAY) if case.learner == "acs2er" else explored
        seconds += sum(trial["perf_time"] for trial in trials)
        for point in range(POINTS):
            stretch = trials[point * gap : (point + 1) * gap]
            figures = stretch[-1] | {"steps": fmean(trial["steps_in_trial"] for trial in stretch)}
            for name in ("steps", "rules", "reliable", "knowledge", "rho"):
                curves[name, point].append(figures[name])
    return curves, seconds / updates


def _ours(case: Case) -> tuple[Curves, float]:
    def agent_for(seed: int) -> Any:
        parameters = case.parameters | case.ours
        return alcs.Agent(case.learner, case.environment, seed=seed, parameters=parameters, preset="pyalcs")

    def learn(agent: alcs.Agent, trials: int) -> int:
        return (agent.explore_exploit(trials).total if case.alternate else agent.explore(trials)).steps

    curves: Curves = defaultdict(list)
    for agent in map(agent_for, SEEDS):
        for point in range(POINTS):
            steps = learn(agent, case.trials // POINTS) / (case.trials // POINTS)
            for name, value in (agent.census() | {"steps": steps}).items():
                curves[name, point].append(value)
    times = []
    for _ in range(5):
        agents, started = list(map(agent_for, SEEDS)), time.perf_counter()
        for agent in agents:
            learn(agent, case.trials)
        times.append(time.perf_counter() - started)
    return curves, median(times) / sum(curves["updates", POINTS - 1])


def beside_pyalcs(bench: Bench) -> Figures:
    """Apply Welch's test at each point of each curve, with Holm's correction over those of a case."""
    if not bench.pyalcs:
        yield {"skipped": "Name a Python that has pyalcs 3.0 and its environments, with --pyalcs."}
        return
    for case in CASES:
        (theirs, their_time), (ours, our_time) = _theirs(bench.pyalcs, case), _ours(case)
        tests = {key: welch(Sample.of(ours[key]), Sample.of(theirs[key]))[1] for key in theirs if key in ours}
        corrected = {key: p for key, p in zip(tests, holm(list(tests.values())), strict=True) if p is not None}
        row = {"learner": case.learner, "environment": case.environment, "trials": case.trials, **case.ours}
        for name in ("steps", "rules", "knowledge", "rho"):
            if (key := (name, POINTS - 1)) in tests:
                row[name] = f"{fmean(ours[key]):.1f} / {fmean(theirs[key]):.1f}"
        row |= {"tests": len(corrected), "differ": [key for key, p in corrected.items() if p < 0.05]}
        row |= {"least_p": min(corrected.values()), "peer_us": 1e6 * their_time, "ours_us": 1e6 * our_time}
        yield row | {"differ": str(row["differ"]), "times_faster": their_time / our_time}


def replay(bench: Bench) -> Figures:
    """Give means over the seeds, in an unaliased and two aliased mazes that slip."""
    for learner in ("pepacs", "beacs"):
        for maze in ("Maze4", "Woods101", "MazeE2"):
            for replays in (0, 1, 3, 8):
                store = alcs.open_store(bench.fresh("replay"))
                grid = {"name": "replay", "learners": learner, "environments": maze, "slip": 0.25}
                alcs.run_experiment(store, grid, seeds=len(SEEDS), parameters={"replays": replays}, compactions=[])
                [row] = store.sql(_REPLAY)
                yield {"learner": learner, "maze": maze, "replays": replays} | row


_REPLAY = """
SELECT median(first) AS trials_to_90, median(updates) AS updates_to_90, count(first) AS reached, avg(rules) AS rules,
    avg(knowledge) AS knowledge, avg(ep_error) AS ep_error, avg(steps) AS steps, avg(frozen_steps) AS frozen_steps,
    stddev(frozen_steps) AS frozen_sd
FROM populations LEFT JOIN (
    SELECT run, min(trial) AS first, min(counted.value) AS updates
    FROM metrics AS known JOIN metrics AS counted USING (run, trial)
    WHERE known.name = 'knowledge' AND known.value >= 90 AND known.label IS NULL AND counted.name = 'updates'
    GROUP BY run
) USING (run)
"""


def grid_policy(bench: Bench) -> Figures:
    """Train in Grid20 as the thesis does, exploit for 20 trials, and make a policy from the same run."""
    store, exploiting = alcs.open_store(bench.fresh("grid")), []
    for seed in range(1, 31):
        options: dict[str, Any] = {"parameters": _GRID, "preset": "pyalcs", "seed": seed}
        run = alcs.train(store, "acs2", "Grid20", trials=60, **options)
        exploiting.append(alcs.Agent("acs2", "Grid20", population=store.population(run.name), **options).exploit(20))
        alcs.policy(store, run.name)
    for row in store.sql(
        "SELECT label, min(rules) AS fewest, max(rules) AS most, avg(frozen_reward) AS frozen_reward, "
        "avg(frozen_steps) AS frozen_steps FROM populations GROUP BY label ORDER BY label"
    ):
        yield row | {
            "first_20_exploiting": fmean(played.reward / 20 for played in exploiting)
            if row["label"] == "final"
            else None
        }
