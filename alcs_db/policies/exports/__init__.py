"""Rules handed over: as Python, as SQL, and as tables for a paper."""
