"""Policies beside a scikit-learn tree of the same teacher, dtPAYNT's trees, and the rules that they come from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from statistics import mean, median
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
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

from .exact import Policy, blackjack, expected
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
_LAKE_STEP_LIMITS = {4: 100, 8: 200, 12: 500}
_PLAYED_TRIALS = 100  # where a policy's worth cannot be worked out
_LEAF_LIMITS = sorted({round(2 * 1.05**power) for power in range(150)})  # from 2, growing by 5%
_LOWEST_FEATURE = -1e30  # The lowest bin begins at minus infinity, which a tree does not take.


@dataclass(frozen=True)
class Task:
    name: str
    environment: alcs.Environment
    trials: int
    worth: Callable[[Policy], float]
    as_well: float  # how far below the list's worth a tree may stay
    best: float | None = None
    gamma: float | None = None  # to plan with, where `worth` is a discounted return


class _AsList(DecisionList):
    """Any policy, in the form that a `ListPlayer` plays."""

    policy: Policy

    def __init__(self, policy: Policy) -> None:
        object.__setattr__(self, "policy", policy)  # A DecisionList is frozen.

    def matching(self, perception: Perception) -> list[ListRule]:
        return [ListRule(0, {}, self.policy(perception))]


def _reward_in_play(environment: alcs.Environment, policy: Policy) -> float:
    player = ListPlayer(_AsList(policy), environment, 0)
    return frozen_figures(player, Budget(_PLAYED_TRIALS))["frozen_reward"] or 0


def _policy_of(chosen: Candidate) -> Policy:
    return lambda perception: chosen(perception)[0]


def _lake(side: int) -> Task:
    args = {"desc": _LARGE_LAKE.split("/")} if side == 12 else {"map_name": f"{side}x{side}"}
    split = {"row": side, "column": side}
    lake = alcs.environment("FrozenLake-v1", args=args, split=split, max_steps=_LAKE_STEP_LIMITS[side])
    best = expected(lake, None, _LAKE_GAMMA)
    chance = expected(lake, lambda _: at_random(lake.actions), _LAKE_GAMMA)

    def share_of_best(policy: Policy) -> float:
        return (expected(lake, policy, _LAKE_GAMMA) - chance) / (best - chance)

    name = f"FrozenLake {side}x{side}"
    return Task(name, lake, _LAKE_TRIALS[side], share_of_best, as_well=0.005, best=1, gamma=_LAKE_GAMMA)


def _tasks() -> Iterator[Task]:
    for name in ("Maze4", "Maze5", "Woods14"):
        maze = alcs.environment(name)
        minus_steps = partial(expected, maze, steps=True)
        yield Task(name, maze, 5000, minus_steps, as_well=1e-9, best=minus_steps(None))
    for name, split, trials in ((TAXI, _TAXI_SPLIT, 1000), ("Multiplexer11", None, 20_000)):
        environment = alcs.environment(name, split=split)
        reward = partial(expected, environment)
        yield Task(name, environment, trials, reward, as_well=1e-9, best=reward(None))
    key_door = alcs.environment(KeyDoor, max_steps=100)
    yield Task("KeyDoor", key_door, 300, partial(_reward_in_play, key_door), as_well=0, best=1)
    pole = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3")
    yield Task("CartPole-v1", pole, 2000, partial(_reward_in_play, pole), as_well=5, best=500)
    cards = alcs.environment("Blackjack-v1")
    yield Task("Blackjack-v1", cards, 500_000, blackjack, as_well=0.001, best=blackjack(None))


def _trees(chosen: Candidate) -> Iterator[tuple[int, Policy]]:
    """Trees with ever more leaves, fitted to the teacher's choices as often as it meets each perception."""
    assert chosen.search
    model = chosen.search.model
    ordered = [attribute for attribute in chosen.search.conditions.attributes if attribute.ordered]
    unordered = [attribute for attribute in chosen.search.conditions.attributes if not attribute.ordered]

    def features(perception: Perception) -> list[float]:
        numbers = [max(interval_of(perception[attribute.number])[0], _LOWEST_FEATURE) for attribute in ordered]
        flags = [perception[attribute.number] == symbol for attribute in unordered for symbol in attribute.symbols]
        return [*numbers, *flags]

    def act_of(tree: Any, perception: Perception) -> Act:
        return model.acts[int(tree.predict([features(perception)])[0])]

    inputs = list(map(features, model.perceptions))
    weights = np.maximum(model.visits(model.best_choices), 0)
    for most_leaves in _LEAF_LIMITS:
        tree = DecisionTreeClassifier(max_leaf_nodes=most_leaves, random_state=0).fit(
            inputs, model.best_choices, weights
        )
        yield int(tree.get_n_leaves()), cache(partial(act_of, tree))
        if tree.get_n_leaves() < most_leaves:
            return


def _tree_with(chosen: Candidate, wanted_leaves: int) -> Policy:
    """The first tree with so many leaves, or else the largest."""
    for leaves, tree in _trees(chosen):  # noqa: B007
        if leaves >= wanted_leaves:
            break
    return tree


class _TrainedRun(NamedTuple):
    task: Task
    seed: int
    population: alcs.Population
    steps: pa.Table

    def best_list(self, most_rules: int | None = None) -> Candidate:
        options = PolicyOptions(seed=self.seed, gamma=self.task.gamma, max_rules=most_rules)
        return Chooser(self.population, self.steps, self.task.environment, options).best()


def _trained_runs(bench: Bench, task: Task) -> Iterator[_TrainedRun]:
    store = alcs.open_store(bench.fresh(f"policies of {task.name}"))
    for seed in _SEEDS:
        run = alcs.train(store, "acs2", task.environment, trials=task.trials, seed=seed)
        yield _TrainedRun(task, seed, store.population(run.name), recorded_transitions(store, run.name))


def _list_figures(task: Task, chosen: Candidate) -> dict[str, float]:
    tests = sum(len(rule.tests) for rule in chosen.rules.rules)
    return {"play": task.worth(_policy_of(chosen)), "rules": len(chosen), "tests": tests}


def _beside_a_tree_as_good(task: Task, chosen: Candidate) -> dict[str, float]:
    """The list's figures, and those of the smallest tree that plays as well, or else of the largest."""
    figures = _list_figures(task, chosen)
    for leaves, tree in _trees(chosen):
        figures |= {"tree_play": task.worth(tree), "tree_leaves": leaves}
        if figures["tree_play"] >= figures["play"] - task.as_well:
            break
    return figures


def _beside_a_tree_as_large(task: Task, chosen: Candidate, leaves: int) -> dict[str, float]:
    return _list_figures(task, chosen) | {"tree_play": task.worth(_tree_with(chosen, leaves))}


def _medians(task: Task, runs: list[dict[str, float]]) -> dict[str, Any]:
    medians = {key: median(run[key] for run in runs) for key in runs[0]}
    worst = {"worst_play": min(run["play"] for run in runs), "most_rules": max(run["rules"] for run in runs)}
    return {"task": task.name, "trials": task.trials, "best": task.best, **medians, **worst}


def tasks(bench: Bench) -> Figures:
    """Lists beside trees in several tasks. In a maze, play is minus the steps."""
    for task in _tasks():
        yield _medians(task, [_beside_a_tree_as_good(task, run.best_list()) for run in _trained_runs(bench, task)])


def lakes(bench: Bench) -> Figures:
    """Lists beside trees on lakes. Play is the share of the way from random to optimal, discounted by 0.99."""
    for side, dtpaynt_shares in _DTPAYNT.items():
        task = _lake(side)
        runs = list(_trained_runs(bench, task))
        yield _medians(task, [_beside_a_tree_as_good(task, run.best_list()) for run in runs])
        for size, share in dtpaynt_shares.items():
            figures = [_beside_a_tree_as_large(task, run.best_list(size), size) for run in runs]
            yield _medians(task, figures) | {"budget": size, "dtpaynt": share}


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
        maze_rows = [row for row in rows if row["learner"] == learner]
        figures: dict[str, Any] = {"learner": learner}
        figures |= {key: mean(row[key] for row in maze_rows) for key in rows.arrow.column_names[2:]}
        figures["mean_ratio"] = mean(row["rules"] / row["cracs_rules"] for row in maze_rows)
        baselines = ("frozen", "steps")
        for key in baselines:
            figures[f"over_1%_behind_{key}"] = sum(row["policy_steps"] > 1.01 * row[key] for row in maze_rows)
        for key in baselines:
            ratios = {row["environment"]: row["policy_steps"] / row[key] for row in maze_rows}
            worst_maze = max(ratios, key=ratios.__getitem__)
            figures[f"worst_to_{key}"] = f"{ratios[worst_maze]:.3f} {worst_maze}"
        yield figures


def cost(bench: Bench) -> Figures:
    """The time to choose, measure and store a policy: in the mazes as a call, and elsewhere as a whole command."""
    bench.ours.command("compile", "acs2")
    store = _paper_runs(bench, "cost", 1, evaluation_trials=0)
    times = {name: seconds(partial(alcs.policy, store, name)) for name in sorted(store.names())}
    yield {"task": "the median maze", "seconds": median(times.values())}
    yield {"task": max(times, key=times.__getitem__), "seconds": max(times.values())}
    for name, split in ((TAXI, _TAXI_SPLIT), ("minigrid:MiniGrid-DoorKey-5x5-v0", None)):
        run = alcs.train(store, "acs2", alcs.environment(name, split=split), trials=1000, seed=1)
        command_cost = bench.ours.command("policy", run.name, "--store", str(store))
        stored = store.one(f"{run.name}:policy")
        yield {"task": name, **command_cost, "rules": stored["rules"], "frozen_reward": stored["frozen_reward"]}
