"""Questions about the rules of a population: what they choose, predict and share, and where they came from."""
