"""Questions about runs: their metrics, curves and settings, alone and in groups."""
