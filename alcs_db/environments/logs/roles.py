"""The headers by which libraries, courses and people name the parts of a step."""

import re
from collections.abc import Collection, Iterable, Sequence

from alcs_db.environments.logs.table import plain_name
from alcs_db.rules.environment_spec import LogReading

STEP_COUNTERS = ("step", "timestep", "time_step", "t", "step_id", "step_no", "step_number", "step_index")
CLOCKS = ("time", "timestamp", "time_stamp", "datetime", "date")
DOUBTFUL_STEPS = ("t", "time")  # These may hold something else, such as a temperature or a duration.

# For each role its usual headers, of which the first that a log has is taken.
USUAL_HEADERS = {
    "state": ("state", "obs", "observation", "observations", "states", "s", "current_state", "s_t", "state_t", "obs_t"),
    "next_state": (
        *("next_state", "next_obs", "new_obs", "next_observation", "next_observations", "next_states", "new_state"),
        *("sp", "s'", "s_", "s_prime", "sprime", "s_next", "next_s", "ns", "s2", "obs2", "state2", "state_"),
    ),
    "action": ("action", "actions", "act", "acts", "a", "action_t", "a_t", "action_id", "action_taken"),
    "reward": ("reward", "rewards", "rew", "rews", "r", "reward_t", "r_t"),
    "done": ("done", "dones", "is_done", "episode_done", "end_of_episode"),
    "not_done": ("not_done", "not_dones"),
    "terminated": ("terminated", "terminal", "terminals", "terminations", "terminateds", "termination", "is_terminal"),
    "truncated": ("truncated", "timeout", "timeouts", "truncations", "truncateds", "truncation", "episode_truncated"),
    "episode": (
        *("episode", "episode_id", "eps_id", "episode_no", "episode_number", "episode_index", "episodes", "ep"),
        *("ep_id", "trajectory", "trajectory_id", "traj", "traj_id", "game_id", "game", "trial"),
    ),
    "step": (*STEP_COUNTERS, *CLOCKS),
}
# Columns that number the rows, or that a learner wrote about itself. They are attributes only if the user keeps them.
ROW_NUMBERS = re.compile(r"unnamed|_?index|row(_no|_number)?$")
BOOKKEEPING = re.compile(
    r"(prev|action|cumulative|total|episode)_(action|reward|prob|logp|dist|return|length|start|mask)"
    r"|(infos?|returns?|q_values?|vf_preds|advantages|agent_index|unroll_id|propensity|pscore|epsilon|seed)$"
)
_LETTER = re.compile(r"[^\W\deE]|^[eE]$")  # but not the e of a number such as 1e5
_ROLES_THAT_SHOW_A_HEADER = ("state", "next_state", "action", "reward", "done", "terminated")


def named_by_user(role: str, reading: LogReading) -> str | None:
    """The plain name of the column that the user has given this role."""
    return next((plain_name(header) for name, header in reading.columns.items() if plain_name(name) == role), None)


def column_for(role: str, names: Collection[str], reading: LogReading) -> str | None:
    """Which of these plain `names` has a role: the one that the user gave it, or else the first of its usual ones."""
    if chosen := named_by_user(role, reading):
        return chosen if chosen in names else None
    usual = next((name for name in USUAL_HEADERS[role] if name in names), None)
    return None if usual == "a" and "b" in names else usual  # Beside b, a is just a letter, and not the action.


def count_roles(headers: Iterable[str], reading: LogReading) -> int:
    """How many of the main parts of a step these texts would name, if they were a header."""
    names = set(map(plain_name, headers))
    return sum(column_for(role, names, reading) is not None for role in _ROLES_THAT_SHOW_A_HEADER)


def could_be_header(cells: Sequence[str]) -> bool:
    """Whether a row has several names, all different. Only the first may be empty, as above a frame's index."""
    names = cells if cells and cells[0] else cells[1:]
    return len(set(names)) == len(names) > 1 and all(map(_LETTER.search, names))
