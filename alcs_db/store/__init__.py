"""Where runs and their populations are kept."""
