"""Playing a population in its environment without training it, to measure it or to watch it."""
