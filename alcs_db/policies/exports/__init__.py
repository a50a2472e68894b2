"""Exports of rules as Python, as SQL, and as tables for a paper."""
