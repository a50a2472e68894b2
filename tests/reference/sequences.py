"""What the behavioural sequences of BACS and BEACS have in common."""

from reference.rule import without


def can_join(first, second, max_sequence):
    """Whether a sequence may be built from the previous rule and one that is aliased at the next perception."""
    fits = len(first.actions) + len(second.actions) <= max_sequence
    return fits and first.expects_change and second.expects_change and not first.mark


def joined(first, second, effect, time):
    """A new rule with the first one's condition and both rules' actions. It expects no change to what it demands."""
    lineage = {"operator": "sequence", "parent": first, "second_parent": second}
    actions = first.actions + second.actions
    return type(first).new(first.condition, actions, without(effect, first.condition), time, **lineage)
