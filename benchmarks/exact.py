"""What a policy is worth, worked out from the true model without any trials."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import alcs_db as alcs
from alcs_db.rules.decision_list import Act
from alcs_db.rules.transitions import Perception

Policy = Callable[[Perception], Act]

_DISCOUNTED_STEPS = 3000  # After so many, a discounted return has stopped changing.

_ACE = 1
_ACE_BONUS = 10  # An ace may count for so much more.
_BEST_TOTAL = 21
_DEALER_STICKS_AT = 17
_STICK, _HIT = 0, 1
_CARD_CHANCES = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def _shares(policy: Policy, perceptions: Sequence[Perception], actions: int) -> NDArray[Any]:
    """[state, action]: the policy's chances."""
    shares = np.zeros((len(perceptions), actions))
    for state, perception in enumerate(perceptions):
        act = policy(perception)
        if len(act.actions) > len(act.chances):
            raise ValueError("A sequence has no value over states alone.")
        shares[state, list(act.chances)] = list(act.chances.values())
    return shares


def expected(environment: alcs.Environment, policy: Policy | None, gamma: float = 1, steps: bool = False) -> float:
    """The expected return of the policy, or without one of the best. With `steps`, it is minus the number of steps.

    The step limit holds unless the return is discounted.
    """
    model = environment.model
    assert model
    moves = model.moves
    states, actions = len(model.seen), environment.actions
    shares = _shares(policy, model.seen, actions) if policy else None
    pairs = moves["state"] * actions + moves["action"]
    values: NDArray[Any] = np.zeros(states)
    for _ in range(environment.max_steps if gamma == 1 else _DISCOUNTED_STEPS):
        returns = (-1 if steps else moves["reward"]) + gamma * values[moves["next"]] * ~moves["ends"]
        by_action = np.bincount(pairs, moves["chance"] * returns, states * actions).reshape(states, actions)
        values = by_action.max(axis=1) if shares is None else (by_action * shares).sum(axis=1)
    return float(model.start @ values)


def _hand(hard_total: int, has_ace: bool) -> tuple[int, bool]:
    """A hand's best total, and whether an ace counts high in it. In the `hard_total`, every ace counts 1."""
    is_usable = has_ace and hard_total + _ACE_BONUS <= _BEST_TOTAL
    return (hard_total + _ACE_BONUS, True) if is_usable else (hard_total, False)


@cache
def _value_of_sticking(
    total: int, is_natural: bool, dealer_hard: int, dealer_ace: bool, dealer_cards: int = 1
) -> float:
    """The value of a hand against the dealer's. As in Sutton and Barto's book, a natural beats any other 21."""
    dealer_total, _ = _hand(dealer_hard, dealer_ace)
    if dealer_total < _DEALER_STICKS_AT:
        return sum(
            chance
            * _value_of_sticking(total, is_natural, dealer_hard + card, dealer_ace or card == _ACE, dealer_cards + 1)
            for card, chance in _CARD_CHANCES.items()
        )
    dealer_has_natural = dealer_total == _BEST_TOTAL and dealer_cards == 2
    if dealer_total > _BEST_TOTAL or (is_natural and not dealer_has_natural):
        return 1.0
    return float(np.sign(total - dealer_total))


def blackjack(policy: Policy | None) -> float:
    """The expected reward of the policy in Gymnasium's Blackjack, or without one of the best."""

    @cache
    def value(hard_total: int, has_ace: bool, dealer_card: int, is_as_dealt: bool) -> float:
        total, is_usable = _hand(hard_total, has_ace)
        if total > _BEST_TOTAL:
            return -1.0
        stick = _value_of_sticking(total, is_as_dealt and total == _BEST_TOTAL, dealer_card, dealer_card == _ACE)
        hit = sum(
            chance * value(hard_total + card, has_ace or card == _ACE, dealer_card, False)
            for card, chance in _CARD_CHANCES.items()
        )
        if not policy:
            return max(stick, hit)
        chances = policy((str(total), str(dealer_card), str(int(is_usable)))).chances
        return chances.get(_STICK, 0) * stick + chances.get(_HIT, 0) * hit

    expectation = 0.0
    for first, second, dealer_card in product(_CARD_CHANCES, repeat=3):
        chance = _CARD_CHANCES[first] * _CARD_CHANCES[second] * _CARD_CHANCES[dealer_card]
        expectation += chance * value(first + second, _ACE in (first, second), dealer_card, True)
    return expectation
