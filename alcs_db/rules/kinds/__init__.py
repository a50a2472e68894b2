"""The kinds of rule. Each has a folder here, and `registry.py` lists them."""
