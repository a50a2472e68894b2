"""Anticipatory rules: a condition, an action, and the effect that the action is expected to have."""
