"""Reading a log of steps, from its file to arrays. `from_log.py` takes it through these stages.

- `sources.py` picks a reader in `files/`, which gives a table (`table.py`).
- `layout.py` says which column holds what, by the usual headers in `roles.py`.
- `contents.py` reads the columns (`cells.py`, `attributes.py`, `episodes.py`), and puts the rows in order and into
  episodes (`order.py`, `sequence.py`, `endings.py`).
- `attributes.py` splits the state and cuts it into bins, as the user asks.

An error's message here goes on from the name of the file, as in "steps.csv: has no header".
"""
