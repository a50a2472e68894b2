"""A rule store for anticipatory learning classifier systems.

import alcs_db as alcs

store = alcs.open_store("alcs.duckdb")
run = alcs.train(store, "beacs", "Woods101", slip=0.25)
alcs.compact(store, run.name)
store.sql("FROM rules WHERE reliable")
"""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
