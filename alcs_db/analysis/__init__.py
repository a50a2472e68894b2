"""Questions about stored populations: how good, how different, and why."""
