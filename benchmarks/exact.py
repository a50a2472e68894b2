"""What a way of playing is worth, worked out from the true model in place of trials."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import alcs_db as alcs
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Way = Callable[[Perception], Act]

_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def expected(place: alcs.Environment, way: Way | None, gamma: float = 1, steps: bool = False) -> float:
    """The return, or minus the `steps`: within the step limit, or without one if discounted. No way means the best."""
    assert place.model
    moves, size = place.model.moves, len(place.model.seen)
    shares = np.zeros((size, place.actions))
    for state, perception in enumerate(place.model.seen) if way else ():
        assert way
        if len((act := way(perception)).actions) > len(act.chances):
            raise ValueError("A sequence has no value over states alone.")
        shares[state, list(act.chances)] = list(act.chances.values())
    values: NDArray[Any] = np.zeros(size)
    for _ in range(place.max_steps if gamma == 1 else 3000):
        ahead = (-1 if steps else moves["reward"]) + gamma * values[moves["next"]] * ~moves["ends"]
        pairs = moves["state"] * place.actions + moves["action"]
        by_action = np.bincount(pairs, moves["chance"] * ahead, shares.size).reshape(shares.shape)
        values = (by_action * shares).sum(axis=1) if way else by_action.max(axis=1)
    return float(place.model.start @ values)


def _hand(hard: int, ace: bool) -> tuple[int, bool]:
    return (hard + 10, True) if ace and hard <= 11 else (hard, False)


@cache
def _standing(own: int, hard: int, ace: bool, natural: bool, cards: int = 1) -> float:
    """Against a dealer who draws to 17. As in Sutton and Barto's book, a natural beats any other 21."""
    if (total := _hand(hard, ace)[0]) >= 17:
        return 1.0 if total > 21 or (natural and (total, cards) != (21, 2)) else float(np.sign(own - total))
    return sum(p * _standing(own, hard + card, ace or card == 1, natural, cards + 1) for card, p in _CARDS.items())


def blackjack(way: Way | None) -> float:
    @cache
    def value(hard: int, ace: bool, shown: int, dealt: bool) -> float:
        total, usable = _hand(hard, ace)
        if total > 21:
            return -1.0
        stick = _standing(total, shown, shown == 1, dealt and total == 21)
        hit = sum(p * value(hard + card, ace or card == 1, shown, False) for card, p in _CARDS.items())
        chances = way((str(total), str(shown), str(int(usable)))).chances if way else {int(hit > stick): 1.0}
        return chances.get(0, 0) * stick + chances.get(1, 0) * hit

    deals = ((a, b, shown) for a in _CARDS for b in _CARDS for shown in _CARDS)
    return sum(_CARDS[a] * _CARDS[b] * _CARDS[c] * value(a + b, 1 in (a, b), c, True) for a, b, c in deals)
