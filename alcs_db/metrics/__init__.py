"""The figures by which populations are judged: their names, and those that need no play."""
