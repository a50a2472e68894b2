"""The Python that has pyalcs 3.0 runs this script. It reads one case as JSON, and writes its curves as JSON."""

import json
import random
import sys
from importlib import import_module
from typing import Any

import numpy as np


def knowledge(reliable: list[Any], env: Any) -> float:
    moves = env.get_transitions()
    seen = env.maze.perception if hasattr(env, "maze") else lambda state: list(map(str, np.atleast_1d(state)))
    known = [any(rule.predicts_successfully(seen(a), action, seen(b)) for rule in reliable) for a, action, b in moves]
    return 100 * sum(known) / len(known)


def run(case: dict[str, Any], seed: int) -> list[dict[str, float]]:
    """Give the figures of each trial."""
    gym, package = import_module("gym"), import_module(f"lcs.agents.{case['learner']}")
    import_module(case["module"])
    random.seed(seed)
    np.random.seed(seed)
    env, trials = gym.make(case["id"]), iter(range(1, case["trials"] + 1))
    pristine = gym.make(case["id"]).unwrapped
    if isinstance(env.reset(), str):
        env = gym.wrappers.TransformObservation(env, lambda seen: (seen,))

    def census(agent: Any, _: Any) -> dict[str, float]:
        if next(trials) % case["gap"]:
            return {}
        reliable = [rule for rule in agent.population if rule.is_reliable()]
        figures = {"rules": len(agent.population), "reliable": len(reliable), "rho": getattr(agent, "rho", 0)}
        return figures | {"knowledge": knowledge(reliable, pristine)}

    settings = case["settings"] | {"user_metrics_collector_fcn": census}
    if selector := settings.get("action_selector"):
        settings["action_selector"] = getattr(import_module("lcs.strategies.action_selection"), selector)
    sizes = {"classifier_length": len(env.reset()), "number_of_possible_actions": env.action_space.n}
    agent = getattr(package, case["learner"].upper())(package.Configuration(**sizes, **settings))
    return list((agent.explore_exploit if case["alternate"] else agent.explore)(env, case["trials"]))


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    print(json.dumps([run(asked, seed) for seed in asked["seeds"]]))
