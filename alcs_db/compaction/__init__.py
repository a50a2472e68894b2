"""Making a smaller population from a stored one, with a verdict on each rule."""
