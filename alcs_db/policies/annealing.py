"""Improving a list of a given length by small changes, judged by its own value."""

import math
from random import Random

import numpy as np

from alcs_db.policies.conditions import Conditions, Draft, bits_of, ends, span
from alcs_db.policies.scoring import Scored, Scorer

_WARMTH = 0.08  # at first a loss that is larger by this share is taken one time in e


def _with(conditions: Conditions, at: int, symbols: int, symbol: int) -> int:
    symbols |= 1 << symbol
    return span(*ends(symbols)) if conditions.attributes[at].ordered else symbols


def _without(conditions: Conditions, at: int, symbols: int, symbol: int, random: Random) -> int:
    """0 if nothing would be left."""
    if not conditions.attributes[at].ordered:
        return symbols & ~(1 << symbol)
    below, above = symbols & (1 << symbol) - 1, symbols >> symbol + 1 << symbol + 1
    return random.choices((below, above), (below.bit_count() + 1e-9, above.bit_count() + 1e-9))[0]


def _at_random(conditions: Conditions, drafts: list[Draft], choices: int, random: Random) -> None:
    position, kind = random.randrange(len(drafts)), random.random()
    tests, choice, matched = drafts[position]
    if kind < 0.15 or position == len(drafts) - 1:
        drafts[position] = Draft(tests, random.randrange(choices), matched)
    elif kind < 0.3:
        drafts.insert(random.randrange(len(drafts) - 1), drafts.pop(position))
    else:
        at = random.choice(list(tests)) if tests and kind < 0.8 else random.randrange(len(conditions.attributes))
        attribute = conditions.attributes[at]
        symbols, symbol = tests.get(at, attribute.every), random.randrange(len(attribute.symbols))
        if random.random() < 0.15:
            symbols = attribute.every
        elif symbols >> symbol & 1:
            symbols = _without(conditions, at, symbols, symbol, random) or symbols
        else:
            symbols = _with(conditions, at, symbols, symbol)
        drafts[position] = conditions.draft(tests | {at: symbols}, choice)


def _at_a_loss(scorer: Scorer, current: Scored, drafts: list[Draft], random: Random) -> None:
    """Give another choice to a perception at which the list loses, drawn by how much."""
    conditions, regrets, score = scorer.conditions, scorer.model.regrets, current.score
    seed = int(np.searchsorted(score.losses_until, random.random() * score.losses_until[-1], "right"))
    captor = next(position for position, draft in enumerate(drafts) if draft.matched >> seed & 1)
    own = regrets[seed].tolist()
    better = [choice for choice, regret in enumerate(own) if regret < own[drafts[captor].choice]]
    choice = min(random.choices(better, k=3), key=own.__getitem__)
    helpers = [position for position, draft in enumerate(drafts[:-1]) if draft.choice in better]
    if (kind := random.random()) < 0.3 and captor < len(drafts) - 1:
        tests, at = drafts[captor].tests, random.randrange(len(conditions.attributes))
        symbols = tests.get(at, conditions.attributes[at].every)
        symbols = _without(conditions, at, symbols, conditions.symbol(at, seed), random) or symbols
        drafts[captor] = conditions.draft(tests | {at: symbols}, drafts[captor].choice)
    elif kind < 0.6 and helpers:
        tests, choice, _ = drafts.pop(position := random.choice(helpers))
        wider = {at: _with(conditions, at, symbols, conditions.symbol(at, seed)) for at, symbols in tests.items()}
        drafts.insert(min(position, captor), conditions.draft(wider, choice))
    else:
        del drafts[random.choice(helpers) if helpers and kind < 0.8 else random.randrange(len(drafts) - 1)]
        position, reached = random.randint(0, min(captor, len(drafts) - 1)), score.visited
        for draft in drafts[:position]:
            reached &= ~draft.matched
        harm = score.visits * regrets[:, choice] + scorer.breach_cost * scorer.model.is_barred[:, choice] - score.losses
        bad = reached & bits_of(harm > scorer.model.tie + score.losses[seed] * random.choice((0, 0, 0.3, 1, 3)))
        drafts.insert(position, conditions.around(seed, choice, reached & ~bad | 1 << seed, bad, random))
        scorer.spend(conditions.growing_cost)


def anneal(scorer: Scorer, start: Scored, enough: float, effort: float, random: Random) -> Scored:
    """The best list met on the way. It stops at a loss that is small `enough`."""
    current = best = start
    choices, end = len(scorer.model.acts), scorer.effort + effort
    while best.loss > enough and scorer.effort < end:
        drafts = list(current.drafts)
        if len(drafts) > 1 and random.random() < 0.5:
            _at_a_loss(scorer, current, drafts, random)
        else:
            _at_random(scorer.conditions, drafts, choices, random)
        warmth = _WARMTH * max(0, end - scorer.effort) / effort
        if changed := scorer.within(current.loss * math.exp(warmth * random.expovariate(1)), drafts, current):
            current = changed
            best = current if current.loss < best.loss else best
    return best
