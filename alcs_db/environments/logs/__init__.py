"""Reading a log of steps, from its file to arrays."""
