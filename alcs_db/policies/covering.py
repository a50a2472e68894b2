"""A short list that makes an acceptable choice at every perception that matters, by separate and conquer."""

from collections.abc import Sequence
from random import Random

from alcs_db.policies.conditions import Conditions, Draft, random_member

_CHANCE_TO_SPARE = 0.5  # that the perceptions of one choice are left for the last rule


def _without_needless_rules(drafts: list[Draft], acceptable: Sequence[int], wanted: int) -> list[Draft]:
    """The list without the rules whose perceptions the later ones would decide acceptably."""
    *tested, last = drafts
    reaching = []  # for each rule, the wanted perceptions that no earlier rule takes
    for draft in tested:
        reaching.append(wanted)
        wanted &= ~draft.matched
    kept = [last]
    acceptable_below = acceptable[last.choice]
    for draft, reached in zip(reversed(tested), reversed(reaching), strict=True):
        if reached & draft.matched & ~acceptable_below:
            kept.append(draft)
            acceptable_below = (acceptable_below & ~draft.matched) | (draft.matched & acceptable[draft.choice])
    return kept[::-1]


def _choice_for_all(perceptions: int, acceptable: Sequence[int]) -> int | None:
    """The first choice that is acceptable at all these perceptions, if there is one."""
    for choice, accepting in enumerate(acceptable):
        if not perceptions & ~accepting:
            return choice
    return None


def cover(
    conditions: Conditions, acceptable: Sequence[int], wanted: int, first: Sequence[Draft], tries: int, random: Random
) -> list[Draft]:
    """A list that decides acceptably at the `wanted` perceptions. `acceptable` has the perceptions of each choice.

    It begins with those of the `first` rules that still serve. Each further rule is the one, out of so many `tries`,
    that settles most of the perceptions that are left.
    """
    drafts = []
    unsettled = wanted
    for draft in first:
        decided = draft.matched & unsettled
        if decided and not decided & ~acceptable[draft.choice]:
            drafts.append(draft)
            unsettled &= ~draft.matched

    choices = range(len(acceptable))
    spared_choice = random.choice(choices)
    spared = acceptable[spared_choice] if random.random() < _CHANCE_TO_SPARE else 0
    while (last_choice := _choice_for_all(unsettled, acceptable)) is None:
        to_settle = unsettled & ~spared
        rivals = []
        for _ in range(tries):
            example = random_member(to_settle, random)
            choice = random.choice([choice for choice in choices if acceptable[choice] >> example & 1])
            good, bad = unsettled & acceptable[choice], unsettled & ~acceptable[choice]
            rivals.append(conditions.grow(example, choice, good, bad, random))
        best = max(rivals, key=lambda draft: (draft.matched & to_settle).bit_count())
        drafts.append(best)
        unsettled &= ~best.matched
    return _without_needless_rules([*drafts, conditions.draft({}, last_choice)], acceptable, wanted)
