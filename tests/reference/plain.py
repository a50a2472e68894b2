"""Slow, plain versions over rules in the JSON form, written from the definitions alone."""

from functools import cache


def covers(condition, perception):
    return all(a in ("#", b) for a, b in zip(condition, perception, strict=True))


def _cell_includes(general, specific):
    if not isinstance(general, dict):
        return general == specific
    return set(specific) <= set(general) if isinstance(specific, dict) else specific in general


def effect_includes(general, specific):
    return all(
        any(all(map(_cell_includes, outer["symbols"], inner["symbols"])) for outer in general["effects"])
        for inner in specific["effects"]
    )


def shape(rule):
    outcomes = {tuple(frozenset(c if isinstance(c, dict) else [c]) for c in e["symbols"]) for e in rule["effects"]}
    return tuple(rule["condition"]), tuple(rule["actions"]), frozenset(outcomes)


def generalises(g, s):
    return g["actions"] == s["actions"] and covers(g["condition"], s["condition"]) and effect_includes(g, s)


def cracs(rules, theta_r=0.9, theta_exp=20, as_published=False, drop_unreliable=False):
    """The reason for each removed rule, and the subsumer of each subsumed one."""

    def filtered(rule):
        if len(rule["actions"]) > 1 and rule["experience"] < theta_exp + as_published:
            return "inexperienced"
        if len(rule["actions"]) > 1 and all(cell == "#" for e in rule["effects"] for cell in e["symbols"]):
            return "no change"
        return "unreliable" if drop_unreliable and rule["quality"] <= theta_r else None

    def subsumes(g, s):
        if g is s or not generalises(g, s) or g.get("mark") not in (None, s.get("mark")):
            return False
        if as_published:
            return shape(g) != shape(s) and (g["quality"] > theta_r or g["quality"] > s["quality"])
        return g["quality"] > theta_r or g["quality"] >= s["quality"]

    def merit(n):
        return rules[n]["quality"], rules[n]["experience"], -n

    reasons = {n: reason for n, rule in enumerate(rules) if (reason := filtered(rule))}
    passed = [n for n in range(len(rules)) if n not in reasons]
    above = {
        s: [g for g in (range(len(rules)) if as_published else passed) if subsumes(rules[g], rules[s])] for s in passed
    }
    for s, generals in above.items():
        if any(not subsumes(rules[s], rules[g]) or merit(g) > merit(s) for g in generals):
            reasons[s] = "subsumed"

    def preference(g):
        return g in reasons, sum(cell != "#" for cell in rules[g]["condition"]), -rules[g]["quality"], g

    return reasons, {s: min(above[s], key=preference) for s in passed if s in reasons}


def anticipates(rule, before, after):
    def right(cell, old, new):
        return new in cell if isinstance(cell, dict) else old == new if cell == "#" else cell == new != old

    return any(all(map(right, effect["symbols"], before, after)) for effect in rule["effects"])


def known(rules, transitions):
    reliable = [rule for rule in rules if rule["quality"] > 0.9]
    return {
        (before, action, after)
        for before, action, after in transitions
        if any(
            r["actions"] == [action] and covers(r["condition"], before) and anticipates(r, before, after)
            for r in reliable
        )
    }


MOVES = [(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)]


def at(grid, y, x):
    return grid[y % len(grid)][x % len(grid[0])]


def seen_from(grid, y, x):
    return tuple(
        {".": "0", "#": "1", "G": "9"}.get(cell, cell) for cell in (at(grid, y + dy, x + dx) for dy, dx in MOVES)
    )


def maze_transitions(grid):
    return {
        (seen_from(grid, y, x), action, seen_from(grid, y + dy, x + dx))
        for y, row in enumerate(grid)
        for x, cell in enumerate(row)
        for action, (dy, dx) in enumerate(MOVES)
        if cell == "." and at(grid, y + dy, x + dx) not in "#2"
    }


def distances(grid):
    """From each path cell to the nearest exit."""
    found = {(y, x): 0 for y, row in enumerate(grid) for x, cell in enumerate(row) if cell in "G8"}
    waiting = list(found)
    for y, x in waiting:
        for cell in (((y + dy) % len(grid), (x + dx) % len(grid[0])) for dy, dx in MOVES):
            if at(grid, *cell) == "." and cell not in found:
                found[cell] = found[y, x] + 1
                waiting.append(cell)
    return {cell: steps for cell, steps in found.items() if steps}


def fitness(rule, document):
    reward = rule["reward"]
    if document["parameters"].get("double_rewards", document["learner"] == "beacs"):
        high, low = max(reward, rule["reward_b"]), min(reward, rule["reward_b"])
        longest = max(document["parameters"]["max_sequence"] - 1, 1)
        reward = high - (high - low + 1e-6) * (len(rule["actions"]) - 1) / longest
    return weighed(rule["quality"], reward, document)


def weighed(weight, reward, document):
    return reward / weight if reward < 0 and document["parameters"].get("divide_negative", True) else weight * reward


def greedy(document, perception):
    """The rule that the manual says is chosen, from an export."""

    def choosable(rule):
        likeliest = max(rule["effects"], key=lambda effect: effect.get("count", 1))
        return document["parameters"]["consider_all"] or set(map(str, likeliest["symbols"])) != {"#"}

    def score(rule):
        numerosity = rule["numerosity"] if document["parameters"].get("weigh_numerosity") else 1
        return weighed(numerosity, fitness(rule, document), document)

    able = [rule for rule in document["rules"] if covers(rule["condition"], perception) and choosable(rule)]
    return max(able, key=score, default=None)


def player(document):
    """From an export to a function that gives the actions for a perception, or None where no rule can be chosen."""
    return cache(lambda seen: (greedy(document, seen) or {}).get("actions"))


def play(decide, env, trials):
    """The steps and the reward of each trial in a Gymnasium environment."""
    results = []
    env.action_space.seed(1)
    for trial in range(trials):
        observation, steps, total, planned, over = env.reset(seed=trial)[0], 0, 0, [], False
        while not over:
            seen = tuple(map(str, observation)) if hasattr(observation, "__len__") else (str(observation),)
            planned = planned or list(decide(seen) or [env.action_space.sample()])
            observation, reward, terminated, truncated, _ = env.step(planned.pop(0))
            steps, total, over = steps + 1, total + reward, terminated or truncated
        results.append((steps, total))
    return results


def deciding_rule(rules, alphabets, perception):
    """Of a policy in the JSON form. A range goes by the positions of its ends in the alphabet."""

    def passes(cell, alphabet, symbol):
        if not isinstance(cell, dict):
            return cell == "#" or symbol in ([cell] if isinstance(cell, str) else cell)
        ends = {"-inf": 0, "inf": len(alphabet)} | {one: at for at, one in enumerate(alphabet)}
        return ends[cell["from"]] <= ends[symbol] <= ends[cell["to"]]

    return next(rule for rule in rules if all(map(passes, rule["condition"], alphabets, perception)))
