"""Booker's paired-effector rules: a condition, and a genotype whose genes vote on the action."""
