"""Gymnasium's environments as ours, and ours as Gymnasium's."""
