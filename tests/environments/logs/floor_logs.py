"""The log that the tests of this folder share, and the forms into which they put it."""

import random
from pathlib import Path

import pandas

import alcs_db as alcs

COLUMNS = ["episode", "x", "y", "action", "reward", "next_x", "next_y", "terminated", "truncated"]
MOVES = {"east": (1, 0), "north": (0, 1), "south": (0, -1), "west": (-1, 0)}


def walked(episodes=60, slip=0.0):
    """Random walks on a 3 by 3 floor, to its far corner or for 12 steps."""
    chance, rows = random.Random(1), []
    for episode in range(episodes):
        x, y, over = chance.randrange(2), 0, False
        for step in range(12):
            action = chance.choice(list(MOVES))
            dx, dy = (0, 0) if chance.random() < slip else MOVES[action]
            next_x, next_y = min(2, max(0, x + dx)), min(2, max(0, y + dy))
            over = (next_x, next_y) == (2, 2)
            rows.append((episode, x, y, action, 10.0 if over else -0.5, next_x, next_y, over, step == 11 and not over))
            x, y = next_x, next_y
            if over:
                break
    return pandas.DataFrame(rows, columns=COLUMNS)


def saved(content, name="steps.csv"):
    """Write a file, and give its name."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def digest(source, **options):
    """The hash of the steps that are read from a source, which is the same wherever the steps are."""
    return alcs.environment(source, **options).spec.log.digest


def with_steps(frame):
    """With a column that counts the steps of each episode."""
    return frame.assign(step=frame.groupby("episode").cumcount())


def interleaved(frame):
    """Two episodes at a time, as parallel environments log them."""
    return (
        frame.assign(pair=frame.episode // 2, at=frame.groupby("episode").cumcount())
        .sort_values(["pair", "at"], kind="stable")
        .drop(columns=["pair", "at"])
    )


def as_tuples(frame):
    """With x and y together in the columns state and next_state."""
    packed = frame.assign(
        state=list(zip(frame.x, frame.y, strict=True)), next_state=list(zip(frame.next_x, frame.next_y, strict=True))
    )
    return packed.drop(columns=["x", "y", "next_x", "next_y"])


def as_dictionaries(frame):
    """Like `as_tuples`, with each state as a dictionary."""
    frame = as_tuples(frame)
    return frame.assign(**{name: [{"x": x, "y": y} for x, y in frame[name]] for name in ("state", "next_state")})
