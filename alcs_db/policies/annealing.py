"""Improving a list of a given length by simulated annealing. Each small change is judged by the list's own loss."""

import math
from random import Random

import numpy as np

from alcs_db.policies.conditions import Attribute, Conditions, Draft, bits_of, ends, span
from alcs_db.policies.scoring import Scored, Scorer

_FIRST_TEMPERATURE = 0.08  # At first, a loss that is larger by this share is taken one time in e.
_CHANCE_TO_AIM = 0.5  # that a change is aimed at a perception where the list loses, and is not blind
_CHANCE_TO_DROP_A_TEST = 0.15  # where a blind change edits a test
_CHOICES_DRAWN = 3  # An aimed change takes the best of so many draws among the better choices.
_HARM_ALLOWED = (0, 0, 0.3, 1, 3)  # A new rule may lose one of these multiples of the loss it is aimed at, elsewhere.
_TINY_WEIGHT = 1e-9  # The weights of a draw must not all be 0.


class _BlindChange:
    """A draw from 0 to 1 picks the first kind of change whose bound is above it, or else an edit of any attribute."""

    NEW_CHOICE = 0.15
    MOVE_THE_RULE = 0.3
    EDIT_A_TESTED_ATTRIBUTE = 0.8


class _AimedChange:
    """A draw picks the first kind that is possible and whose bound is above it, or else the replacing of any rule."""

    NARROW_THE_DECIDING_RULE = 0.3
    WIDEN_A_BETTER_RULE = 0.6
    REPLACE_A_BETTER_RULE = 0.8


def _with_symbol(attribute: Attribute, symbols: int, symbol: int) -> int:
    """The test widened to let a symbol in."""
    symbols |= 1 << symbol
    return span(*ends(symbols)) if attribute.ordered else symbols


def _without_symbol(attribute: Attribute, symbols: int, symbol: int, random: Random) -> int:
    """The test narrowed to shut a symbol out, unless nothing would be left. A range keeps one side of the symbol."""
    if not attribute.ordered:
        return (symbols & ~(1 << symbol)) or symbols
    below = symbols & ((1 << symbol) - 1)
    above = symbols & ~span(0, symbol)
    [side] = random.choices((below, above), (below.bit_count() + _TINY_WEIGHT, above.bit_count() + _TINY_WEIGHT))
    return side or symbols


def _with_edited_test(conditions: Conditions, draft: Draft, position: int, random: Random) -> Draft:
    """The rule with a random symbol of the attribute at that `position` let in or shut out, or without its test."""
    attribute = conditions.attributes[position]
    symbols = draft.tests.get(position, attribute.all_symbols)
    symbol = random.randrange(len(attribute.symbols))
    if random.random() < _CHANCE_TO_DROP_A_TEST:
        symbols = attribute.all_symbols
    elif symbols >> symbol & 1:
        symbols = _without_symbol(attribute, symbols, symbol, random)
    else:
        symbols = _with_symbol(attribute, symbols, symbol)
    return conditions.draft(draft.tests | {position: symbols}, draft.choice)


def _change_blindly(scorer: Scorer, drafts: list[Draft], random: Random) -> None:
    position = random.randrange(len(drafts))
    draft = drafts[position]
    kind = random.random()
    if kind < _BlindChange.NEW_CHOICE or position == len(drafts) - 1:
        drafts[position] = Draft(draft.tests, random.randrange(len(scorer.model.acts)), draft.matched)
    elif kind < _BlindChange.MOVE_THE_RULE:
        new_position = random.randrange(len(drafts) - 1)
        drafts.insert(new_position, drafts.pop(position))
    else:
        if draft.tests and kind < _BlindChange.EDIT_A_TESTED_ATTRIBUTE:
            attribute = random.choice(list(draft.tests))
        else:
            attribute = random.randrange(len(scorer.conditions.attributes))
        drafts[position] = _with_edited_test(scorer.conditions, draft, attribute, random)


def _narrowed(conditions: Conditions, draft: Draft, perception: int, random: Random) -> Draft:
    """The rule with the perception's symbol of a random attribute shut out."""
    position = random.randrange(len(conditions.attributes))
    attribute = conditions.attributes[position]
    symbols = draft.tests.get(position, attribute.all_symbols)
    symbols = _without_symbol(attribute, symbols, conditions.symbol(position, perception), random)
    return conditions.draft(draft.tests | {position: symbols}, draft.choice)


def _widened(conditions: Conditions, draft: Draft, perception: int) -> Draft:
    """The rule with each test widened to match the perception."""
    tests = {
        position: _with_symbol(conditions.attributes[position], symbols, conditions.symbol(position, perception))
        for position, symbols in draft.tests.items()
    }
    return conditions.draft(tests, draft.choice)


def _new_rule(
    scorer: Scorer, current: Scored, earlier_rules: list[Draft], perception: int, choice: int, random: Random
) -> Draft:
    """A rule that makes this choice at the perception, and at others where that does little harm."""
    model, score = scorer.model, current.score
    reached = score.visited
    for draft in earlier_rules:
        reached &= ~draft.matched
    harm = score.visits * model.regrets[:, choice] + scorer.breach_cost * model.is_barred[:, choice] - score.losses
    bad = reached & bits_of(harm > model.tie + score.losses[perception] * random.choice(_HARM_ALLOWED))
    good = (reached & ~bad) | (1 << perception)
    scorer.spend(scorer.conditions.growing_effort)
    return scorer.conditions.grow(perception, choice, good, bad, random)


def _change_at_a_loss(scorer: Scorer, current: Scored, drafts: list[Draft], random: Random) -> None:
    """Give another choice to a perception at which the list loses. The more it loses, the likelier it is drawn."""
    cumulative_losses = current.score.cumulative_losses
    perception = int(np.searchsorted(cumulative_losses, random.random() * cumulative_losses[-1], "right"))
    deciding = next(position for position, draft in enumerate(drafts) if draft.matched >> perception & 1)
    regrets = scorer.model.regrets[perception].tolist()
    better_choices = [choice for choice, regret in enumerate(regrets) if regret < regrets[drafts[deciding].choice]]
    new_choice = min(random.choices(better_choices, k=_CHOICES_DRAWN), key=regrets.__getitem__)
    better_rules = [position for position, draft in enumerate(drafts[:-1]) if draft.choice in better_choices]

    kind = random.random()
    if kind < _AimedChange.NARROW_THE_DECIDING_RULE and deciding < len(drafts) - 1:
        drafts[deciding] = _narrowed(scorer.conditions, drafts[deciding], perception, random)
    elif kind < _AimedChange.WIDEN_A_BETTER_RULE and better_rules:
        position = random.choice(better_rules)
        widened = _widened(scorer.conditions, drafts.pop(position), perception)
        drafts.insert(min(position, deciding), widened)
    else:
        if kind < _AimedChange.REPLACE_A_BETTER_RULE and better_rules:
            del drafts[random.choice(better_rules)]
        else:
            del drafts[random.randrange(len(drafts) - 1)]
        position = random.randint(0, min(deciding, len(drafts) - 1))
        drafts.insert(position, _new_rule(scorer, current, drafts[:position], perception, new_choice, random))


def anneal(scorer: Scorer, start: Scored, good_enough: float, effort: float, random: Random) -> Scored:
    """The best list that is met within this `effort`. The search stops early at a loss that is `good_enough`."""
    current = best = start
    end = scorer.effort + effort
    while best.loss > good_enough and scorer.effort < end:
        drafts = list(current.drafts)
        if len(drafts) > 1 and random.random() < _CHANCE_TO_AIM:
            _change_at_a_loss(scorer, current, drafts, random)
        else:
            _change_blindly(scorer, drafts, random)
        temperature = _FIRST_TEMPERATURE * max(0, end - scorer.effort) / effort
        acceptable_loss = current.loss * math.exp(temperature * random.expovariate(1))
        current = scorer.within(acceptable_loss, drafts, like=current) or current
        if current.loss < best.loss:
            best = current
    return best
