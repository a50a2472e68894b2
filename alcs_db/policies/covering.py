"""A short list that makes an acceptable choice at every perception that matters, by separate and conquer."""

from collections.abc import Sequence
from random import Random

from alcs_db.policies.conditions import Conditions, Draft


def _pruned(drafts: list[Draft], acceptable: Sequence[int], wanted: int) -> list[Draft]:
    """Without the rules whose perceptions the later ones would decide acceptably."""
    reaching = [wanted]
    for draft in drafts[:-1]:
        reaching.append(reaching[-1] & ~draft.matched)
    kept, right_below = drafts[-1:], acceptable[drafts[-1].choice]
    for draft, reached in zip(drafts[-2::-1], reaching[-2::-1], strict=True):
        if reached & draft.matched & ~right_below:
            kept.append(draft)
            right_below = (right_below & ~draft.matched) | (draft.matched & acceptable[draft.choice])
    return kept[::-1]


def cover(
    conditions: Conditions, acceptable: Sequence[int], wanted: int, first: Sequence[Draft], tries: int, random: Random
) -> list[Draft]:
    """After the `first` rules, again and again the best of so many `tries` at one that settles much of the rest.

    `acceptable` has the perceptions of each choice. One choice, drawn at random, may be held back for the last rule.
    """
    drafts, left, choices = [], wanted, range(len(acceptable))
    for draft in first:
        if draft.matched & left and not draft.matched & left & ~acceptable[draft.choice]:
            drafts.append(draft)
            left &= ~draft.matched
    spared = acceptable[random.choice(choices)] * (random.random() < 0.5)
    while (last := next((choice for choice in choices if not left & ~acceptable[choice]), None)) is None:
        found = []
        for _ in range(tries):
            seed = conditions.any_of(left & ~spared, random)
            choice = random.choice([choice for choice in choices if acceptable[choice] >> seed & 1])
            found.append(conditions.around(seed, choice, left & acceptable[choice], left & ~acceptable[choice], random))
        drafts.append(max(found, key=lambda draft: (draft.matched & left & ~spared).bit_count()))
        left &= ~drafts[-1].matched
    return _pruned([*drafts, conditions.draft({}, last)], acceptable, wanted)
