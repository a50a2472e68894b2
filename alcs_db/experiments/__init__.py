"""Learners put to work for a store: one run, or a grid of them."""
