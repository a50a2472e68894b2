"""Policies beside a scikit-learn tree of the same teacher, dtPAYNT's trees, and the rules that they come from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from statistics import mean, median
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import alcs_db as alcs
from alcs_db.analysis.runs.evaluation import recorded_transitions
from alcs_db.evaluation.assessing import frozen_figures
from alcs_db.evaluation.budget import Budget
from alcs_db.evaluation.players import ListPlayer
from alcs_db.policies.candidates import Candidate
from alcs_db.policies.choosing import Chooser, PolicyOptions
from alcs_db.rules.decision_list import Act, DecisionList, ListRule, at_random, interval_of
from alcs_db.rules.transitions import Perception

from .exact import Way, blackjack, expected
from .key_door import KeyDoor
from .tools import TAXI, Bench, Figures, seconds

_SEEDS = range(1, 6)
_MAZE_SEEDS = 3
_TAXI_SPLIT = "row=5,column=5,passenger=5,destination=4"
_LARGE_LAKE = (  # of Vos and Verwer's OMDT
    "SFFFFFFFFFFF/FFFFFFFFFFFF/FFFHFFFFFFFH/FFFFFHFFFFFF/FFFHFFFFFFFF/FHHFFFHFFHFF/"
    "FHFFHFHFFFFF/FFFHFFFFFFFF/FFFFFFFFHFFF/HFFFFHFFFFHH/FFFFFFGFFFFF/FFFFFFFFFFFF"
)
# By the side of the lake, the share that dtPAYNT reaches with so many leaves (TheGreatfpmK/synthesis at 4126a22).
_DTPAYNT = {
    4: {2: 0.19, 4: 0.67, 6: 0.96, 8: 1},
    8: {2: 0.74, 4: 0.93, 9: 0.95, 31: 1},
    12: {4: 0.34, 8: 0.38, 15: 0.81, 26: 0.87},
}
_LAKE_GAMMA = 0.99
_LAKE_TRIALS = {4: 20_000, 8: 50_000, 12: 20_000}


@dataclass(frozen=True)
class Task:
    name: str
    place: alcs.Environment
    trials: int
    worth: Callable[[Way], float]
    as_well: float  # how far below the list's worth a tree may stay
    best: float | None = None
    gamma: float | None = None  # to plan with, where `worth` is a discounted return


class _Followed(DecisionList):
    def __init__(self, way: Way) -> None:
        object.__setattr__(self, "way", way)

    def matching(self, perception: Perception) -> list[ListRule]:
        return [ListRule(0, {}, vars(self)["way"](perception))]


def _played(place: alcs.Environment, way: Way) -> float:
    return frozen_figures(ListPlayer(_Followed(way), place, 0), Budget(100))["frozen_reward"] or 0


def _way(chosen: Candidate) -> Way:
    return lambda perception: chosen(perception)[0]


def _lake(side: int) -> Task:
    made = {"desc": _LARGE_LAKE.split("/")} if side == 12 else {"map_name": f"{side}x{side}"}
    limit, split = {4: 100, 8: 200, 12: 500}[side], {"row": side, "column": side}
    place = alcs.environment("FrozenLake-v1", args=made, split=split, max_steps=limit)
    best, chance = (expected(place, way, _LAKE_GAMMA) for way in (None, lambda _: at_random(4)))

    def share(way: Way) -> float:
        return (expected(place, way, _LAKE_GAMMA) - chance) / (best - chance)

    return Task(f"FrozenLake {side}x{side}", place, _LAKE_TRIALS[side], share, 0.005, 1, _LAKE_GAMMA)


def _tasks() -> Iterator[Task]:
    for name in ("Maze4", "Maze5", "Woods14"):
        steps = partial(expected, place := alcs.environment(name), steps=True)
        yield Task(name, place, 5000, steps, 1e-9, steps(None))
    for name, split, trials in ((TAXI, _TAXI_SPLIT, 1000), ("Multiplexer11", None, 20_000)):
        reward = partial(expected, place := alcs.environment(name, split=split))
        yield Task(name, place, trials, reward, 1e-9, reward(None))
    yield Task("KeyDoor", place := alcs.environment(KeyDoor, max_steps=100), 300, partial(_played, place), 0, 1)
    place = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3")
    yield Task("CartPole-v1", place, 2000, partial(_played, place), 5, 500)
    yield Task("Blackjack-v1", alcs.environment("Blackjack-v1"), 500_000, blackjack, 0.001, blackjack(None))


def _trees(chosen: Candidate) -> Iterator[tuple[int, Way]]:
    """With ever more leaves, fitted to the teacher's choices and weighed by how often it meets each perception."""
    assert chosen.search
    model, attributes = chosen.search.model, chosen.search.conditions.attributes

    def features(perception: Perception) -> list[float]:
        ordered = [max(interval_of(perception[one.number])[0], -1e30) for one in attributes if one.ordered]
        return ordered + [perception[one.number] == own for one in attributes if not one.ordered for own in one.symbols]

    def way(tree: Any, perception: Perception) -> Act:
        return model.acts[int(tree.predict([features(perception)])[0])]

    choices = model.regrets.argmin(axis=1)
    data = list(map(features, model.perceptions)), choices, np.maximum(model.visits(choices), 0)
    for leaves in sorted({round(2 * 1.05**power) for power in range(150)}):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(*data)
        yield int(tree.get_n_leaves()), cache(partial(way, tree))
        if tree.get_n_leaves() < leaves:
            return


def _choosers(bench: Bench, task: Task) -> Iterator[Callable[[int | None], Candidate]]:
    store = alcs.open_store(bench.fresh(f"policies of {task.name}"))
    for seed in _SEEDS:
        run = alcs.train(store, "acs2", task.place, trials=task.trials, seed=seed)
        chooser = partial(Chooser, store.population(run.name), recorded_transitions(store, run.name), task.place)
        options = partial(PolicyOptions, seed=seed, gamma=task.gamma)
        yield partial(lambda chooser, options, most: chooser(options(max_rules=most)).best(), chooser, options)


def _figures(task: Task, chosen: Candidate) -> dict[str, float]:
    worth, tests = task.worth(_way(chosen)), sum(len(rule.tests) for rule in chosen.rules.rules)
    leaves = reached = 0.0
    for leaves, way in _trees(chosen):  # noqa: B007
        if (reached := task.worth(way)) >= worth - task.as_well:
            break
    return {"play": worth, "rules": len(chosen), "tests": tests, "tree_play": reached, "tree_leaves": leaves}


def _medians(task: Task, runs: list[dict[str, float]]) -> dict[str, Any]:
    found = {key: median(run[key] for run in runs) for key in runs[0]}
    worst = {"worst_play": min(run["play"] for run in runs), "most_rules": max(run["rules"] for run in runs)}
    return {"task": task.name, "trials": task.trials, "best": task.best, **found, **worst}


def tasks(bench: Bench) -> Figures:
    """In a maze, play is minus the steps."""
    for task in _tasks():
        yield _medians(task, [_figures(task, choose(None)) for choose in _choosers(bench, task)])


def lakes(bench: Bench) -> Figures:
    """Play is the share of the way from random to optimal, in the return discounted by 0.99."""
    for side, theirs in _DTPAYNT.items():
        choosers = list(_choosers(bench, task := _lake(side)))
        yield _medians(task, [_figures(task, choose(None)) for choose in choosers])
        for most, share in theirs.items():
            lists = [choose(most) for choose in choosers]
            trees = [next((way for leaves, way in _trees(one) if leaves >= most), None) for one in lists]
            runs = [
                {"play": task.worth(_way(one)), "rules": len(one), "tests": sum(len(r.tests) for r in one.rules.rules)}
                | {"tree_play": task.worth(tree or list(_trees(one))[-1][1])}
                for one, tree in zip(lists, trees, strict=True)
            ]
            yield _medians(task, runs) | {"budget": most, "dtpaynt": share}


def _paper_runs(bench: Bench, name: str, seeds: int, **more: Any) -> alcs.Store:
    store = alcs.open_store(bench.fresh(name))
    alcs.run_experiment(store, "cracs-2023", seeds=seeds, compactions=["cracs"], **more)
    return store


def mazes(bench: Bench) -> Figures:
    """Means over the paper's mazes of the medians over the seeds."""
    rows = _paper_runs(bench, "policies", _MAZE_SEEDS, policies=True).sql(
        "SELECT final.learner, final.environment, median(final.steps) AS steps, median(final.frozen_steps) AS frozen, "
        "median(policy.frozen_steps) AS policy_steps, median(cracs.rules) AS cracs_rules, "
        "median(policy.rules) AS rules "
        "FROM populations AS final JOIN populations AS cracs USING (run) JOIN populations AS policy USING (run) "
        "WHERE (final.label, cracs.label, policy.label) = ('final', 'cracs', 'policy') GROUP BY ALL"
    )
    for learner in sorted(set(rows["learner"])):
        own = [row for row in rows if row["learner"] == learner]
        behind = {key: max(own, key=lambda row: row["policy_steps"] / row[key]) for key in ("frozen", "steps")}
        yield (
            {"learner": learner}
            | {key: mean(row[key] for row in own) for key in rows.arrow.column_names[2:]}
            | {"mean_ratio": mean(row["rules"] / row["cracs_rules"] for row in own)}
            | {f"over_1%_behind_{key}": sum(row["policy_steps"] > 1.01 * row[key] for row in own) for key in behind}
            | {
                f"worst_to_{key}": f"{row['policy_steps'] / row[key]:.3f} {row['environment']}"
                for key, row in behind.items()
            }
        )


def cost(bench: Bench) -> Figures:
    """Choosing, measuring and storing: in the mazes as a call, and elsewhere as a whole command."""
    bench.ours.command("compile", "acs2")
    store = _paper_runs(bench, "cost", 1, evaluation_trials=0)
    times = {name: seconds(partial(alcs.policy, store, name)) for name in sorted(store.names())}
    yield {"task": "the median maze", "seconds": median(times.values())}
    yield {"task": max(times, key=times.__getitem__), "seconds": max(times.values())}
    for name, split in ((TAXI, _TAXI_SPLIT), ("minigrid:MiniGrid-DoorKey-5x5-v0", None)):
        run = alcs.train(store, "acs2", alcs.environment(name, split=split), trials=1000, seed=1)
        found = bench.ours.command("policy", run.name, "--store", str(store))
        yield {"task": name, **found} | {
            key: store.one(f"{run.name}:policy")[key] for key in ("rules", "frozen_reward")
        }
